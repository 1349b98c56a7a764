package client

import (
	"context"
	"net/http"

	"engage/engagement"
)

// CreateLink makes a link that signs one browser in to the console, with the
// rights of the client's token. Its path follows the client's URL.
func (c *Client) CreateLink(ctx context.Context, req engagement.LinkRequest) (engagement.Link, error) {
	return post[engagement.Link](ctx, c, "/links", req)
}

// CreateUser makes an account for the console.
func (c *Client) CreateUser(ctx context.Context, req engagement.UserRequest) (engagement.User, error) {
	return post[engagement.User](ctx, c, "/users", req)
}

// Users lists the accounts.
func (c *Client) Users(ctx context.Context, p engagement.Paging) (engagement.Page[engagement.User], error) {
	return get[engagement.Page[engagement.User]](ctx, c, "/users", query{}.with(p))
}

// ChangeUser sets an account's password, removes its second factor, or disables or enables it. Its sessions end.
func (c *Client) ChangeUser(ctx context.Context, name string, change engagement.UserChange) (engagement.User, error) {
	return call[engagement.User](ctx, c, http.MethodPatch, at("/users/%s", name), nil, change)
}

// SetRole gives a user a role on the server or in one engagement, or takes it away.
func (c *Client) SetRole(ctx context.Context, name string, change engagement.RoleChange) (engagement.RoleResult, error) {
	return post[engagement.RoleResult](ctx, c, at("/users/%s/roles", name), change)
}
