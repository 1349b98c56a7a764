package api

import (
	"context"
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"engage/engagement"
)

// An upload names a scanner's report, and holds the request's body unread.
type upload struct {
	Name string `path:"name" maxLength:"200"`
	engagement.ImportRequest
	Length int64 `header:"Content-Length" hidden:"true"`
	body   io.Reader
}

func (u *upload) Resolve(c huma.Context) []error {
	u.body = c.BodyReader()
	return nil
}

type assetQuery struct {
	Name string `path:"name" maxLength:"200"`
	engagement.AssetFilter
}

func (r *router) findings() {
	s := r.server
	answer(r, route{pattern: "GET /engagements/{name}/hosts", id: "list-hosts", summary: "List the hosts that answered"},
		func(ctx context.Context, a engagement.Actor, in *assetQuery) (engagement.Page[engagement.Host], error) {
			return s.Hosts(ctx, a, in.Name, in.AssetFilter)
		})
	answer(r, route{pattern: "GET /engagements/{name}/services", id: "list-services", summary: "List the open ports found"},
		func(ctx context.Context, a engagement.Actor, in *assetQuery) (engagement.Page[engagement.Service], error) {
			return s.Services(ctx, a, in.Name, in.AssetFilter)
		})
	answer(r, route{pattern: "GET /engagements/{name}/findings", id: "list-findings", summary: "List the findings"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.FindingFilter
		}) (engagement.Page[engagement.Finding], error) {
			return s.Findings(ctx, a, in.Name, in.FindingFilter)
		})
	answer(r, route{pattern: "POST /engagements/{name}/findings", id: "add-finding", summary: "Add a finding", status: http.StatusCreated}, byNameWith(s.AddFinding))
	answer(r, route{pattern: "GET /findings/{id}", id: "get-finding", summary: "Read a finding, its history and the commands that led to it"}, byID(s.Finding))
	answer(r, route{pattern: "POST /findings/{id}/triage", id: "triage-finding", summary: "Change a finding's status or severity, confirm a draft, or add a note or citations"}, byIDWith(s.Triage))
}

func (r *router) sources() {
	s := r.server
	search(r, route{pattern: "GET /engagements/{name}/sources", id: "list-sources", summary: "List the scanners' reports that were read"}, s.Sources)
	download(r, route{pattern: "GET /sources/{id}/file", id: "get-source-file", summary: "Download a scanner's report, as it came"}, binaryType,
		func(ctx context.Context, a engagement.Actor, in *identified) (io.ReadCloser, error) {
			body, err := s.SourceFile(ctx, a, in.ID)
			return io.NopCloser(body), err
		})

	importing := route{pattern: "POST /engagements/{name}/sources", id: "import-source", summary: "Import a scanner's report of at most 512 MiB"}
	answer(r, importing, func(ctx context.Context, a engagement.Actor, in *upload) (engagement.Import, error) {
		if in.Length > engagement.MaxImportBytes {
			return engagement.Import{}, engagement.Refuse(engagement.CodeTooLarge, "a report is at most %d MiB; split it", engagement.MaxImportBytes>>20)
		}
		return s.ImportScan(ctx, a, in.Name, in.ImportRequest, in.body)
	})
	// Described after it is registered, or huma would read the report into memory.
	r.huma.OpenAPI().Paths[importing.operation().Path].Post.RequestBody = &huma.RequestBody{Content: content(binaryType)}
}

type cleanupNote struct {
	Note string `json:"note,omitempty" maxLength:"2000"`
}

func (r *router) cleanups() {
	s := r.server
	answer(r, route{pattern: "GET /engagements/{name}/cleanups", id: "list-cleanups", summary: "List the changes made on targets"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.CleanupFilter
		}) (engagement.Page[engagement.Cleanup], error) {
			return s.Cleanups(ctx, a, in.Name, in.CleanupFilter)
		})
	answer(r, route{pattern: "POST /engagements/{name}/cleanups", id: "add-cleanup", summary: "Note a change made on a target", status: http.StatusCreated}, byNameWith(s.AddCleanup))
	answer(r, route{pattern: "POST /cleanups/{id}/done", id: "finish-cleanup", summary: "Mark a change as undone"},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[cleanupNote]) (engagement.Cleanup, error) {
			return s.FinishCleanup(ctx, a, in.ID, in.Body.Note)
		})
}
