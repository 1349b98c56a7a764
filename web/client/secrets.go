package client

import (
	"context"
	"net/http"

	"engage/engagement"
)

// SetSecret stores a secret, in place of any with that key.
func (c *Client) SetSecret(ctx context.Context, name, key string, req engagement.SecretRequest) (engagement.Secret, error) {
	return call[engagement.Secret](ctx, c, http.MethodPut, at("/engagements/%s/secrets/%s", name, key), nil, req)
}

// Secrets lists an engagement's secrets, without their values.
func (c *Client) Secrets(ctx context.Context, name string, p engagement.Paging) (engagement.Page[engagement.Secret], error) {
	return get[engagement.Page[engagement.Secret]](ctx, c, at("/engagements/%s/secrets", name), query{}.with(p))
}

// RemoveSecret removes a secret.
func (c *Client) RemoveSecret(ctx context.Context, name, key string) error {
	return c.do(ctx, http.MethodDelete, at("/engagements/%s/secrets/%s", name, key), nil)
}
