package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"engage/engagement"
)

// Report opens a draft of an engagement's report.
func (c *Client) Report(ctx context.Context, name string, req engagement.ReportRequest) (io.ReadCloser, error) {
	path, q := at("/engagements/%s/report", name), query{"format": req.Format, "min_severity": req.MinSeverity, "unmasked": req.Unmasked, "since": req.Since}
	if req.Template == nil {
		return c.download(ctx, path, q)
	}
	body, err := json.Marshal(map[string][]byte{"template": req.Template})
	if err != nil {
		return nil, err
	}
	resp, err := c.send(ctx, http.MethodPost, path, q, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// ReportTemplate opens the default Word template.
func (c *Client) ReportTemplate(ctx context.Context) (io.ReadCloser, error) {
	return c.download(ctx, "/report-template", nil)
}

// ReportTexts returns the parts of the report that a person writes.
func (c *Client) ReportTexts(ctx context.Context, name string) (engagement.ReportTexts, error) {
	return get[engagement.ReportTexts](ctx, c, at("/engagements/%s/report/texts", name), nil)
}

// EditReport changes the parts of the report that a person writes.
func (c *Client) EditReport(ctx context.Context, name string, edit engagement.ReportEdit) (engagement.ReportTexts, error) {
	return post[engagement.ReportTexts](ctx, c, at("/engagements/%s/report/texts", name), edit)
}

// IssueReport freezes the report as it is now, in every format, and hashes it into the log.
func (c *Client) IssueReport(ctx context.Context, name string, req engagement.IssueRequest) (engagement.IssuedReport, error) {
	return post[engagement.IssuedReport](ctx, c, at("/engagements/%s/reports", name), req)
}

// IssuedReports lists the issued reports, the oldest first.
func (c *Client) IssuedReports(ctx context.Context, name string) ([]engagement.IssuedReport, error) {
	page, err := get[engagement.Page[engagement.IssuedReport]](ctx, c, at("/engagements/%s/reports", name), nil)
	return page.Items, err
}

// IssuedFile opens an issued report in one format, unchanged.
func (c *Client) IssuedFile(ctx context.Context, name string, version int, format string) (io.ReadCloser, error) {
	return c.download(ctx, at("/engagements/%s/reports/", name)+strconv.Itoa(version), query{"format": format})
}
