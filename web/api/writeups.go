package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"engage/engagement"
	"engage/findings/library"
)

// An attachmentUpload names a finding's new file, and holds the request's body unread.
type attachmentUpload struct {
	ID string `path:"id" maxLength:"64"`
	engagement.AttachmentRequest
	body io.Reader
}

func (u *attachmentUpload) Resolve(c huma.Context) []error {
	u.body = c.BodyReader()
	return nil
}

type captionChange struct {
	Caption string `json:"caption" maxLength:"1000"`
}

type teamLibrary struct {
	Files []library.File `json:"files" maxItems:"2000"`
}

func (r *router) writeups() {
	s := r.server
	answer(r, route{pattern: "PATCH /findings/{id}", id: "edit-finding", summary: "Change a finding's words, rating or places"}, byIDWith(s.EditFinding))
	answer(r, route{pattern: "POST /findings/{id}/merge", id: "merge-findings", summary: "Merge other findings into this one"}, byIDWith(s.MergeFindings))
	answer(r, route{pattern: "POST /findings/{id}/split", id: "split-finding", summary: "Split places or merged findings off"},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[engagement.SplitRequest]) (engagement.Page[engagement.Finding], error) {
			return onePage(s.SplitFinding(ctx, a, in.ID, in.Body))
		})

	attaching := route{pattern: "POST /findings/{id}/attachments", id: "attach", summary: "Attach a screenshot or another file of at most 20 MiB", status: http.StatusCreated}
	answer(r, attaching, func(ctx context.Context, a engagement.Actor, in *attachmentUpload) (engagement.Attachment, error) {
		return s.Attach(ctx, a, in.ID, in.AttachmentRequest, in.body)
	})
	// Described after it is registered, or huma would read the file before the role is checked.
	r.huma.OpenAPI().Paths[attaching.operation().Path].Post.RequestBody = &huma.RequestBody{Content: content(binaryType)}
	download(r, route{pattern: "GET /attachments/{id}/file", id: "get-attachment-file", summary: "Download an attachment"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *identified) (io.ReadCloser, error) {
			_, body, err := s.AttachmentFile(ctx, a, in.ID)
			return io.NopCloser(body), err
		})
	answer(r, route{pattern: "PATCH /attachments/{id}", id: "caption-attachment", summary: "Change an attachment's caption"},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[captionChange]) (engagement.Attachment, error) {
			return s.Caption(ctx, a, in.ID, in.Body.Caption)
		})
	answer(r, route{pattern: "DELETE /attachments/{id}", id: "detach", summary: "Remove an attachment and erase its bytes"}, byID(s.Detach))

	answer(r, route{pattern: "GET /library", id: "list-library", summary: "List the standard write-ups"},
		func(ctx context.Context, a engagement.Actor, _ *struct{}) (engagement.Page[library.Writeup], error) {
			return onePage(s.Library(ctx, a))
		})
	answer(r, route{pattern: "PUT /library", id: "load-library", summary: "Replace the team's write-ups", limit: largeBody},
		byBody(func(ctx context.Context, a engagement.Actor, in teamLibrary) (engagement.Page[library.Writeup], error) {
			return onePage(s.LoadLibrary(ctx, a, in.Files))
		}))
	answer(r, route{pattern: "POST /engagements/{name}/library", id: "apply-library", summary: "Give scanners' findings the team's write-ups that cover them"},
		byName(func(ctx context.Context, a engagement.Actor, name string) (engagement.Page[engagement.Finding], error) {
			return onePage(s.ApplyLibrary(ctx, a, name))
		}))
}
