package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"engage/engagement"
)

// Hosts lists the hosts that have answered.
func (c *Client) Hosts(ctx context.Context, name string, f engagement.AssetFilter) (engagement.Page[engagement.Host], error) {
	return get[engagement.Page[engagement.Host]](ctx, c, at("/engagements/%s/hosts", name), query{"host": f.Host, "run": f.Run}.with(f.Paging))
}

// Services lists the open ports that an engagement has found.
func (c *Client) Services(ctx context.Context, name string, f engagement.AssetFilter) (engagement.Page[engagement.Service], error) {
	return get[engagement.Page[engagement.Service]](ctx, c, at("/engagements/%s/services", name), query{"host": f.Host, "run": f.Run}.with(f.Paging))
}

func findingQuery(f engagement.FindingFilter) query {
	return query{"severity": f.Severity, "status": f.Status, "host": f.Host, "text": f.Text, "run": f.Run, "drafts": f.Drafts, "by_severity": f.BySeverity}
}

// Findings lists an engagement's findings.
func (c *Client) Findings(ctx context.Context, name string, f engagement.FindingFilter) (engagement.Page[engagement.Finding], error) {
	return get[engagement.Page[engagement.Finding]](ctx, c, at("/engagements/%s/findings", name), findingQuery(f).with(f.Paging))
}

// Finding returns a finding with its sources, its history and the commands that led to it.
func (c *Client) Finding(ctx context.Context, id string) (engagement.FindingDetail, error) {
	return get[engagement.FindingDetail](ctx, c, at("/findings/%s", id), nil)
}

// AddFinding stores a finding that came from no scanner.
func (c *Client) AddFinding(ctx context.Context, name string, req engagement.FindingRequest) (engagement.Finding, error) {
	return post[engagement.Finding](ctx, c, at("/engagements/%s/findings", name), req)
}

// Triage changes a finding's status or severity, or adds a note or citations.
func (c *Client) Triage(ctx context.Context, id string, t engagement.Triage) (engagement.FindingDetail, error) {
	return post[engagement.FindingDetail](ctx, c, at("/findings/%s/triage", id), t)
}

// Import is ImportScan for a report that says all about itself.
func (c *Client) Import(ctx context.Context, name, fileName string, report io.Reader) (engagement.Import, error) {
	return c.ImportScan(ctx, name, engagement.ImportRequest{File: fileName}, report)
}

// ImportScan streams a scanner's report to the server, and returns once it has been read.
func (c *Client) ImportScan(ctx context.Context, name string, req engagement.ImportRequest, report io.Reader) (result engagement.Import, err error) {
	header := http.Header{"Content-Type": {"application/octet-stream"}, "Expect": {"100-continue"}}
	resp, err := c.send(ctx, http.MethodPost, at("/engagements/%s/sources", name), query{"file": req.File, "target": req.Target, "scanned_at": req.ScannedAt}, header, report)
	if err != nil {
		return result, err
	}
	defer resp.Body.Close()
	return result, json.NewDecoder(resp.Body).Decode(&result)
}

// Sources lists the scanners' reports that an engagement has read.
func (c *Client) Sources(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Source], error) {
	return get[engagement.Page[engagement.Source]](ctx, c, at("/engagements/%s/sources", name), query{}.with(p))
}

// SourceFile opens a scanner's report, as it came.
func (c *Client) SourceFile(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.download(ctx, at("/sources/%s/file", id), nil)
}

// AddCleanup notes a change made on a target that will have to be undone.
func (c *Client) AddCleanup(ctx context.Context, name string, req engagement.CleanupRequest) (engagement.Cleanup, error) {
	return post[engagement.Cleanup](ctx, c, at("/engagements/%s/cleanups", name), req)
}

// FinishCleanup marks a change as undone.
func (c *Client) FinishCleanup(ctx context.Context, id, note string) (engagement.Cleanup, error) {
	return post[engagement.Cleanup](ctx, c, at("/cleanups/%s/done", id), map[string]string{"note": note})
}

// Cleanups lists the changes made on an engagement's targets.
func (c *Client) Cleanups(ctx context.Context, name string, f engagement.CleanupFilter) (engagement.Page[engagement.Cleanup], error) {
	return get[engagement.Page[engagement.Cleanup]](ctx, c, at("/engagements/%s/cleanups", name), query{"pending": f.Pending}.with(f.Paging))
}
