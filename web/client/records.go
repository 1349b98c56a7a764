package client

import (
	"context"

	"engage/engagement"
)

// Flows lists what an engagement's VMs sent, or tried to.
func (c *Client) Flows(ctx context.Context, name string, f engagement.FlowFilter) (engagement.Page[engagement.Flow], error) {
	q := query{"verdict": f.Verdict, "address": f.Address, "port": f.Port, "vm": f.VM, "run": f.Run, "since": f.Since, "until": f.Until}
	return get[engagement.Page[engagement.Flow]](ctx, c, at("/engagements/%s/flows", name), q.with(f.Paging))
}

// Blocked lists the flows, lookups and requests that an engagement's scope refused.
func (c *Client) Blocked(ctx context.Context, name string, f engagement.BlockedFilter) (engagement.Page[engagement.BlockedAttempt], error) {
	return get[engagement.Page[engagement.BlockedAttempt]](ctx, c, at("/engagements/%s/blocked", name), query{"host": f.Host, "vm": f.VM, "run": f.Run}.with(f.Paging))
}

// Queries lists what an engagement's VMs asked their resolvers.
func (c *Client) Queries(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Query], error) {
	return get[engagement.Page[engagement.Query]](ctx, c, at("/engagements/%s/queries", name), query{}.with(p))
}

// Events lists an engagement's audit log; the server's own if the name is empty.
func (c *Client) Events(ctx context.Context, name string, f engagement.EventFilter) (engagement.Page[engagement.Event], error) {
	path := "/events"
	if name != "" {
		path = at("/engagements/%s/events", name)
	}
	return get[engagement.Page[engagement.Event]](ctx, c, path, query{"traffic": f.Traffic, "text": f.Text}.with(f.Paging))
}
