package client

import (
	"context"
	"net/http"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/stoplink"
)

// Health says how each watched service answers beside its baseline, and which hosts were shut.
func (c *Client) Health(ctx context.Context, name string, f health.Filter) (health.Overview, error) {
	return get[health.Overview](ctx, c, at("/engagements/%s/health", name), query{"host": f.Host})
}

// CheckHealth queues a run in which every watched service is probed once.
func (c *Client) CheckHealth(ctx context.Context, name string) (engagement.Run, error) {
	return post[engagement.Run](ctx, c, at("/engagements/%s/health/check", name), nil)
}

// OpenHost opens a host that was shut because a service of it failed.
func (c *Client) OpenHost(ctx context.Context, name string, req health.Reopening) (engagement.Change, error) {
	return post[engagement.Change](ctx, c, at("/engagements/%s/health/open", name), req)
}

// CreateStopLink makes a link for the client's staff. Its URL is where this client
// reaches the server, unless the server knows better.
func (c *Client) CreateStopLink(ctx context.Context, name string, req stoplink.Request) (stoplink.Link, error) {
	link, err := post[stoplink.Link](ctx, c, at("/engagements/%s/stop-links", name), req)
	if err == nil && link.URL == "" {
		link.URL = c.URL() + link.Path
	}
	return link, err
}

// StopLinks lists an engagement's stop links, without their secrets.
func (c *Client) StopLinks(ctx context.Context, name string, p engagement.Paging) (engagement.Page[stoplink.Link], error) {
	return get[engagement.Page[stoplink.Link]](ctx, c, at("/engagements/%s/stop-links", name), query{}.with(p))
}

// RevokeStopLink ends a stop link.
func (c *Client) RevokeStopLink(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, at("/stop-links/%s", id), nil)
}
