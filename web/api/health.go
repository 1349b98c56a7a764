package api

import (
	"context"
	"net/http"

	"engage/engagement"
	"engage/engagement/health"
)

func (r *router) health() {
	s := r.server
	answer(r, route{pattern: "GET /engagements/{name}/health", id: "get-health", summary: "How the watched services answer, and which hosts were shut"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			health.Filter
		}) (health.Overview, error) {
			return s.Health(ctx, a, in.Name, in.Filter)
		})
	answer(r, route{pattern: "POST /engagements/{name}/health/check", id: "check-health", summary: "Queue a run that probes every watched service once", status: http.StatusAccepted}, byName(s.CheckHealth))
	answer(r, route{pattern: "POST /engagements/{name}/health/open", id: "open-host", summary: "Open a host that was shut because a service of it failed"}, byNameWith(s.OpenHost))

	answer(r, route{pattern: "POST /engagements/{name}/stop-links", id: "create-stop-link", summary: "Make a link with which the client's staff can look, ask and pause", status: http.StatusCreated}, byNameWith(s.CreateStopLink))
	list(r, route{pattern: "GET /engagements/{name}/stop-links", id: "list-stop-links", summary: "List the stop links, without their secrets"}, s.StopLinks)
	perform(r, route{pattern: "DELETE /stop-links/{id}", id: "revoke-stop-link", summary: "Revoke a stop link"},
		func(ctx context.Context, a engagement.Actor, in *identified) error {
			return s.RevokeStopLink(ctx, a, in.ID)
		})
}
