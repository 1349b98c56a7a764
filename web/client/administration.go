package client

import (
	"context"
	"net/http"

	"engage/engagement"
)

// Me returns the holder of the client's token.
func (c *Client) Me(ctx context.Context) (engagement.Actor, error) {
	return get[engagement.Actor](ctx, c, "/me", nil)
}

// CreateToken makes a bearer token. Its secret is in the answer, and nowhere else.
func (c *Client) CreateToken(ctx context.Context, req engagement.TokenRequest) (engagement.Token, error) {
	return post[engagement.Token](ctx, c, "/tokens", req)
}

// Tokens lists an engagement's tokens; every token if the name is empty.
func (c *Client) Tokens(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Token], error) {
	return get[engagement.Page[engagement.Token]](ctx, c, "/tokens", query{"engagement": name}.with(p))
}

// RevokeToken ends a token's validity.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, at("/tokens/%s", id), nil)
}

// Workers lists every enrolled worker.
func (c *Client) Workers(ctx context.Context) ([]engagement.Worker, error) {
	return items(get[engagement.Page[engagement.Worker]](ctx, c, "/workers", nil))
}

// EnrolWorker makes a worker's credentials, in place of any that it had.
func (c *Client) EnrolWorker(ctx context.Context, name string) (engagement.Enrolment, error) {
	return post[engagement.Enrolment](ctx, c, at("/workers/%s/enrol", name), nil)
}

// DrainWorker keeps new VMs from a worker, or lets it have them again.
func (c *Client) DrainWorker(ctx context.Context, name string, draining bool) error {
	method := http.MethodDelete
	if draining {
		method = http.MethodPut
	}
	return c.do(ctx, method, at("/workers/%s/drain", name), nil)
}

// RemoveWorker revokes a worker's credentials.
func (c *Client) RemoveWorker(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, at("/workers/%s", name), nil)
}

// Usage returns the caller's budget, and how much of it is used.
func (c *Client) Usage(ctx context.Context) (engagement.Usage, error) {
	return get[engagement.Usage](ctx, c, "/me/usage", nil)
}
