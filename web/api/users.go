package api

import (
	"context"
	"net/http"

	"engage/engagement"
)

type userWith[T any] struct {
	User string `path:"user" maxLength:"254" doc:"The user's name."`
	Body T
}

func (r *router) users() {
	s := r.server
	answer(r, route{pattern: "POST /links", id: "create-link", summary: "Make a link that signs one browser in to the console, as the caller", status: http.StatusCreated}, byBody(s.CreateLink))
	answer(r, route{pattern: "POST /users", id: "create-user", summary: "Make an account for the console", status: http.StatusCreated}, byBody(s.CreateUser))
	answer(r, route{pattern: "GET /users", id: "list-users", summary: "List the accounts"},
		func(ctx context.Context, a engagement.Actor, in *struct{ engagement.TextFilter }) (engagement.Page[engagement.User], error) {
			return s.Users(ctx, a, in.TextFilter)
		})
	search(r, route{pattern: "GET /engagements/{name}/members", id: "list-members", summary: "List the accounts that can see an engagement"}, s.Members)
	answer(r, route{pattern: "PATCH /users/{user}", id: "change-user", summary: "Set an account's password, remove its second factor, or disable or enable it"},
		func(ctx context.Context, a engagement.Actor, in *userWith[engagement.UserChange]) (engagement.User, error) {
			return s.ChangeUser(ctx, a, in.User, in.Body)
		})
	answer(r, route{pattern: "POST /users/{user}/roles", id: "set-role", summary: "Give a user a role on the server or in an engagement, or take it away"},
		func(ctx context.Context, a engagement.Actor, in *userWith[engagement.RoleChange]) (engagement.RoleResult, error) {
			return s.SetRole(ctx, a, in.User, in.Body)
		})
}
