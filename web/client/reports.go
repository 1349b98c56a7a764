package client

import (
	"context"
	"io"

	"engage/engagement"
)

// Retest judges findings by the reports of later runs, and marks those that are fixed.
func (c *Client) Retest(ctx context.Context, name string, req engagement.RetestRequest) ([]engagement.Retested, error) {
	page, err := post[engagement.Page[engagement.Retested]](ctx, c, at("/engagements/%s/retests", name), req)
	return page.Items, err
}

// Compare returns what is new, gone and the same between two runs or engagements.
func (c *Client) Compare(ctx context.Context, earlier, later string) (engagement.Comparison, error) {
	return get[engagement.Comparison](ctx, c, "/comparison", query{"earlier": earlier, "later": later})
}

// Coverage says what of the scope was tested, cut short, blocked or never touched.
func (c *Client) Coverage(ctx context.Context, name string) (engagement.Coverage, error) {
	return get[engagement.Coverage](ctx, c, at("/engagements/%s/coverage", name), nil)
}

// Export returns the findings that a filter lets through, or the runs, in one of
// the formats of package export.
func (c *Client) Export(ctx context.Context, name, format string, f engagement.FindingFilter) (io.ReadCloser, error) {
	return c.export(ctx, name, format, f, false)
}

// ExportUnmasked is Export with cookies, tokens and passwords. It takes the role operator, and is logged.
func (c *Client) ExportUnmasked(ctx context.Context, name, format string, f engagement.FindingFilter) (io.ReadCloser, error) {
	return c.export(ctx, name, format, f, true)
}

func (c *Client) export(ctx context.Context, name, format string, f engagement.FindingFilter, unmasked bool) (io.ReadCloser, error) {
	q := findingQuery(f)
	q["format"], q["unmasked"] = format, unmasked
	return c.download(ctx, at("/engagements/%s/findings/export", name), q)
}
