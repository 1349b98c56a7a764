package api

import (
	"context"
	"net/http"

	"engage/engagement"
)

type workerNamed struct {
	Worker string `path:"worker" maxLength:"64"`
}

func (r *router) administration() {
	s := r.server
	answer(r, route{pattern: "GET /me", id: "whoami", summary: "Who the caller is, with roles and budget"},
		func(_ context.Context, a engagement.Actor, _ *struct{}) (engagement.Actor, error) { return a, nil })
	answer(r, route{pattern: "GET /me/usage", id: "get-usage", summary: "The caller's budget, and how much of it is used"},
		func(ctx context.Context, a engagement.Actor, _ *struct{}) (engagement.Usage, error) {
			return s.Usage(ctx, a)
		})

	answer(r, route{pattern: "POST /tokens", id: "create-token", summary: "Make a bearer token", status: http.StatusCreated}, byBody(s.CreateToken))
	answer(r, route{pattern: "GET /tokens", id: "list-tokens", summary: "List tokens"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Engagement string `query:"engagement" maxLength:"200" doc:"Only this engagement's."`
			engagement.TextFilter
		}) (engagement.Page[engagement.Token], error) {
			return s.Tokens(ctx, a, in.Engagement, in.TextFilter)
		})
	perform(r, route{pattern: "DELETE /tokens/{id}", id: "revoke-token", summary: "Revoke a token"},
		func(ctx context.Context, a engagement.Actor, in *identified) error {
			return s.RevokeToken(ctx, a, in.ID)
		})

	answer(r, route{pattern: "GET /workers", id: "list-workers", summary: "List the workers"},
		func(ctx context.Context, a engagement.Actor, _ *struct{}) (engagement.Page[engagement.Worker], error) {
			return onePage(s.Workers(ctx, a))
		})
	answer(r, route{pattern: "POST /workers/{worker}/enrol", id: "enrol-worker", summary: "Make a worker's credentials, in place of any that it had"},
		func(ctx context.Context, a engagement.Actor, in *workerNamed) (engagement.Enrolment, error) {
			return s.EnrolWorker(ctx, a, in.Worker)
		})
	perform(r, route{pattern: "PUT /workers/{worker}/drain", id: "drain-worker", summary: "Keep new VMs from a worker"},
		func(ctx context.Context, a engagement.Actor, in *workerNamed) error {
			return s.DrainWorker(ctx, a, in.Worker, true)
		})
	perform(r, route{pattern: "DELETE /workers/{worker}/drain", id: "undrain-worker", summary: "Let a worker have new VMs again"},
		func(ctx context.Context, a engagement.Actor, in *workerNamed) error {
			return s.DrainWorker(ctx, a, in.Worker, false)
		})
	perform(r, route{pattern: "DELETE /workers/{worker}", id: "remove-worker", summary: "Revoke a worker's credentials"},
		func(ctx context.Context, a engagement.Actor, in *workerNamed) error {
			return s.RemoveWorker(ctx, a, in.Worker)
		})
}
