package api

import (
	"context"

	"engage/engagement"
)

func (r *router) secrets() {
	s := r.server
	answer(r, route{pattern: "PUT /engagements/{name}/secrets/{key}", id: "set-secret", summary: "Store a secret, which can never be read back"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			Key  string `path:"key" maxLength:"128"`
			Body engagement.SecretRequest
		}) (engagement.Secret, error) {
			return s.SetSecret(ctx, a, in.Name, in.Key, in.Body)
		})
	search(r, route{pattern: "GET /engagements/{name}/secrets", id: "list-secrets", summary: "List the secrets, without their values"}, s.Secrets)
	perform(r, route{pattern: "DELETE /engagements/{name}/secrets/{key}", id: "remove-secret", summary: "Remove a secret"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			Key  string `path:"key" maxLength:"128"`
		}) error {
			return s.RemoveSecret(ctx, a, in.Name, in.Key)
		})
	answer(r, route{pattern: "GET /engagements/{name}/requests", id: "list-requests", summary: "Search the VMs' HTTP requests"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.RequestFilter
		}) (engagement.Page[engagement.Request], error) {
			return s.Requests(ctx, a, in.Name, in.RequestFilter)
		})
	answer(r, route{pattern: "GET /engagements/{name}/requests/{id}", id: "get-request", summary: "Read a request and its answer"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			ID   int64  `path:"id" minimum:"0"`
		}) (engagement.Request, error) {
			return s.Request(ctx, a, in.Name, in.ID)
		})
}
