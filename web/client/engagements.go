package client

import (
	"context"

	"engage/engagement"
	"engage/scope"
)

// Start admits a scope, opens its engagement and queues its plan.
func (c *Client) Start(ctx context.Context, file engagement.ScopeFile) (engagement.Opening, error) {
	return post[engagement.Opening](ctx, c, "/engagements", file)
}

// RunPlan queues the plan of the revision in force. If the last plan has not
// come to its end, what that has done is not repeated.
func (c *Client) RunPlan(ctx context.Context, name string) (engagement.Opening, error) {
	return post[engagement.Opening](ctx, c, at("/engagements/%s/plan", name), nil)
}

// RestartPlan is RunPlan from the first stage, whatever was done before.
func (c *Client) RestartPlan(ctx context.Context, name string) (engagement.Opening, error) {
	return post[engagement.Opening](ctx, c, at("/engagements/%s/plan/restart", name), nil)
}

// PlanProgress says how far the latest plan has come.
func (c *Client) PlanProgress(ctx context.Context, name string) (engagement.PlanProgress, error) {
	return get[engagement.PlanProgress](ctx, c, at("/engagements/%s/plan", name), nil)
}

// Engagements lists the engagements that the token may see.
func (c *Client) Engagements(ctx context.Context, p engagement.Paging) (engagement.Page[engagement.Engagement], error) {
	return get[engagement.Page[engagement.Engagement]](ctx, c, "/engagements", query{}.with(p))
}

// Status returns an engagement at a glance, with its verdict so far.
func (c *Client) Status(ctx context.Context, name string) (engagement.Status, error) {
	return get[engagement.Status](ctx, c, at("/engagements/%s", name), nil)
}

// Amend puts a new scope in force. Like Pause, Resume, Stop and Close, it
// returns once every worker has confirmed or its authority has run out.
func (c *Client) Amend(ctx context.Context, name string, file engagement.ScopeFile) (engagement.Change, error) {
	return post[engagement.Change](ctx, c, at("/engagements/%s/revisions", name), file)
}

// Pause shuts an engagement's networks and freezes its VMs.
func (c *Client) Pause(ctx context.Context, name, reason string) (engagement.Change, error) {
	return c.shift(ctx, name, "pause", reason)
}

// Resume undoes Pause or Stop.
func (c *Client) Resume(ctx context.Context, name, reason string) (engagement.Change, error) {
	return c.shift(ctx, name, "resume", reason)
}

// Stop ends an engagement's runs and VMs, and keeps its snapshots.
func (c *Client) Stop(ctx context.Context, name, reason string) (engagement.Change, error) {
	return c.shift(ctx, name, "stop", reason)
}

// Close stops an engagement for good, and destroys its snapshots and secrets.
func (c *Client) Close(ctx context.Context, name, reason string) (engagement.Change, error) {
	return c.shift(ctx, name, "close", reason)
}

func (c *Client) shift(ctx context.Context, name, verb, reason string) (engagement.Change, error) {
	return post[engagement.Change](ctx, c, at("/engagements/%s/%s", name, verb), map[string]string{"reason": reason})
}

// Revisions lists an engagement's revisions.
func (c *Client) Revisions(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Revision], error) {
	return get[engagement.Page[engagement.Revision]](ctx, c, at("/engagements/%s/revisions", name), query{}.with(p))
}

// Scope returns the scope file of a revision; of the one in force if the number is 0.
func (c *Client) Scope(ctx context.Context, name string, revision int) (engagement.RevisedScope, error) {
	return get[engagement.RevisedScope](ctx, c, at("/engagements/%s/scope", name), query{"revision": revision})
}

// Explain asks whether a destination such as 203.0.113.7:443/tcp is allowed.
func (c *Client) Explain(ctx context.Context, name, destination string) (scope.Decision, error) {
	return get[scope.Decision](ctx, c, at("/engagements/%s/decision", name), query{"destination": destination})
}
