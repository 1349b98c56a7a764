package client

import (
	"context"

	"engage/engagement"
)

// ReviewScope judges a scope file as Start or Amend would, and changes nothing.
func (c *Client) ReviewScope(ctx context.Context, req engagement.ReviewRequest) (engagement.Review, error) {
	return post[engagement.Review](ctx, c, "/reviews", req)
}

// ReviewRevision describes a revision, and how it differs from the one before;
// the revision in force if the number is 0.
func (c *Client) ReviewRevision(ctx context.Context, name string, number int) (engagement.Review, error) {
	return get[engagement.Review](ctx, c, at("/engagements/%s/review", name), query{"revision": number})
}

// ScopeSources says from which addresses the workers would reach a scope's targets. It sends nothing.
func (c *Client) ScopeSources(ctx context.Context, source string) ([]engagement.Sender, error) {
	return items(post[engagement.Page[engagement.Sender]](ctx, c, "/reviews/sources", engagement.ScopeFile{Scope: source}))
}
