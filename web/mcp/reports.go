package mcp

import (
	"context"
	"io"
	"strings"

	"engage/engagement"
	"engage/web/client"
)

func (t tools) reports() {
	addWithin(t, "get_report", reads, "Read the client's report as Markdown, a part at a time, and count its issued versions.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		Version int `json:"version,omitempty" jsonschema:"An issued version. By default, the draft as it is now."`
		Offset  int `json:"offset,omitempty" jsonschema:"The next_offset of the result before."`
	}) (any, error) {
		issued, err := c.IssuedReports(ctx, name)
		if err != nil {
			return nil, err
		}
		text, err := readReport(ctx, c, name, in.Version)
		if err != nil {
			return nil, err
		}
		start := min(max(in.Offset, 0), len(text))
		part, used := visible(text[start:], 3*maxText)
		out := result{"untrusted_report": part, "issued_versions": len(issued)}
		if start+used < len(text) {
			out["next_offset"] = start + used
		}
		return out, nil
	})
	addWithin(t, "edit_report", destroys, "Replace parts of the report that a person answers for, in Markdown. It takes the role operator.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		Summary   *string `json:"summary,omitempty"`
		Method    *string `json:"method,omitempty"`
		NotTested *string `json:"not_tested,omitempty"`
	}) (any, error) {
		texts, err := c.EditReport(ctx, name, engagement.ReportEdit{Summary: in.Summary, Method: in.Method, NotTested: in.NotTested})
		return result{"version": texts.Version}, err
	})
	addWithin(t, "issue_report", adds, "Freeze the report in every format and hash it into the log, when a person has asked for that. It takes the role operator.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		Since int `json:"since,omitempty" jsonschema:"The issued version that this is a retest of."`
	}) (any, error) {
		issued, err := c.IssueReport(ctx, name, engagement.IssueRequest{Since: in.Since})
		return result{"version": issued.Version, "files": issued.Files}, err
	})
}

func readReport(ctx context.Context, c *client.Client, name string, version int) (_ string, err error) {
	var body io.ReadCloser
	if version == 0 {
		body, err = c.Report(ctx, name, engagement.ReportRequest{Format: "markdown"})
	} else {
		body, err = c.IssuedFile(ctx, name, version, "markdown")
	}
	if err != nil {
		return "", err
	}
	defer body.Close()
	var text strings.Builder
	_, err = io.Copy(&text, body)
	return text.String(), err
}
