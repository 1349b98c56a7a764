package client

import (
	"context"
	"strconv"

	"engage/engagement"
)

// Requests searches the HTTP requests of an engagement's VMs.
func (c *Client) Requests(ctx context.Context, name string, f engagement.RequestFilter) (engagement.Page[engagement.Request], error) {
	return get[engagement.Page[engagement.Request]](ctx, c, at("/engagements/%s/requests", name), query{
		"host": f.Host, "port": f.Port, "method": f.Method, "path": f.Path, "status": f.Status, "unread": f.Unread, "service": f.Service,
		"vm": f.VM, "run": f.Run, "since": f.Since, "until": f.Until,
	}.with(f.Paging))
}

// Request returns one request, with what was kept of it and of its answer.
func (c *Client) Request(ctx context.Context, name string, id int64) (engagement.Request, error) {
	return get[engagement.Request](ctx, c, at("/engagements/%s/requests/%s", name, strconv.FormatInt(id, 10)), nil)
}
