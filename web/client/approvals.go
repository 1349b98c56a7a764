package client

import (
	"context"
	"time"

	"engage/engagement"
)

// RequestApproval asks a person to open a gated target, or a listener.
func (c *Client) RequestApproval(ctx context.Context, name string, req engagement.ApprovalRequest) (engagement.Approval, error) {
	return post[engagement.Approval](ctx, c, at("/engagements/%s/approvals", name), req)
}

// Approvals lists an engagement's approvals; with no name, all that the token may see.
func (c *Client) Approvals(ctx context.Context, name string, f engagement.ApprovalFilter) (engagement.Page[engagement.Approval], error) {
	return get[engagement.Page[engagement.Approval]](ctx, c, "/approvals", query{"engagement": name, "all": f.All}.with(f.Paging))
}

// Approval returns one approval. It waits up to the given time, which is at
// most a minute, for an answer and for a grant to be in force.
func (c *Client) Approval(ctx context.Context, id string, wait time.Duration) (engagement.Approval, error) {
	return get[engagement.Approval](ctx, c, at("/approvals/%s", id), query{"wait": wait})
}

// Approve grants a request for a limited time.
func (c *Client) Approve(ctx context.Context, id string, answer engagement.Answer) (engagement.Approval, error) {
	return post[engagement.Approval](ctx, c, at("/approvals/%s/approve", id), answer)
}

// Deny refuses a request, or ends a grant early.
func (c *Client) Deny(ctx context.Context, id string, answer engagement.Answer) (engagement.Approval, error) {
	return post[engagement.Approval](ctx, c, at("/approvals/%s/deny", id), answer)
}
