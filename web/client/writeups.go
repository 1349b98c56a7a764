package client

import (
	"context"
	"io"
	"net/http"

	"engage/engagement"
	"engage/findings/library"
)

// EditFinding changes a finding's words, rating or places.
func (c *Client) EditFinding(ctx context.Context, id string, edit engagement.FindingEdit) (engagement.FindingDetail, error) {
	return call[engagement.FindingDetail](ctx, c, http.MethodPatch, at("/findings/%s", id), nil, edit)
}

// MergeFindings has one finding stand for others too.
func (c *Client) MergeFindings(ctx context.Context, id string, others ...string) (engagement.FindingDetail, error) {
	return post[engagement.FindingDetail](ctx, c, at("/findings/%s/merge", id), engagement.MergeRequest{Findings: others})
}

// SplitFinding takes places or merged findings out of a finding, and returns what they became.
func (c *Client) SplitFinding(ctx context.Context, id string, parts ...string) ([]engagement.Finding, error) {
	return items(post[engagement.Page[engagement.Finding]](ctx, c, at("/findings/%s/split", id), engagement.SplitRequest{Parts: parts}))
}

// Attach adds a file to a finding. The same file again changes only its caption.
func (c *Client) Attach(ctx context.Context, id string, req engagement.AttachmentRequest, file io.Reader) (engagement.Attachment, error) {
	data, err := io.ReadAll(io.LimitReader(file, engagement.MaxAttachmentBytes+1))
	if err != nil {
		return engagement.Attachment{}, err
	}
	if len(data) > engagement.MaxAttachmentBytes {
		return engagement.Attachment{}, engagement.AttachmentTooLarge(req.Name)
	}
	header := http.Header{"Content-Type": {"application/octet-stream"}, "Expect": {"100-continue"}}
	return retry(ctx, func() (engagement.Attachment, error) {
		return exchange[engagement.Attachment](ctx, c, http.MethodPost, at("/findings/%s/attachments", id), query{"name": req.Name, "caption": req.Caption}, header, data)
	})
}

// AttachmentFile opens an attachment.
func (c *Client) AttachmentFile(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, at("/attachments/%s/file", id), nil)
}

// Caption gives an attachment another caption.
func (c *Client) Caption(ctx context.Context, id, caption string) (engagement.Attachment, error) {
	return call[engagement.Attachment](ctx, c, http.MethodPatch, at("/attachments/%s", id), nil, map[string]string{"caption": caption})
}

// Detach removes an attachment and erases its bytes.
func (c *Client) Detach(ctx context.Context, id string) (engagement.Attachment, error) {
	return call[engagement.Attachment](ctx, c, http.MethodDelete, at("/attachments/%s", id), nil, nil)
}

// Library lists the standard write-ups: the team's and engage's own.
func (c *Client) Library(ctx context.Context) ([]library.Writeup, error) {
	return items(get[engagement.Page[library.Writeup]](ctx, c, "/library", nil))
}

// LoadLibrary replaces all of the team's write-ups, or none.
func (c *Client) LoadLibrary(ctx context.Context, files []library.File) ([]library.Writeup, error) {
	return items(call[engagement.Page[library.Writeup]](ctx, c, http.MethodPut, "/library", nil, map[string]any{"files": append([]library.File{}, files...)}))
}

// ApplyLibrary gives scanners' findings the team's write-ups that cover them, and returns those that changed.
func (c *Client) ApplyLibrary(ctx context.Context, name string) ([]engagement.Finding, error) {
	return items(post[engagement.Page[engagement.Finding]](ctx, c, at("/engagements/%s/library", name), nil))
}
