package api

import (
	"cmp"
	"context"
	"net/http"

	"engage/engagement"
	"engage/scope"
)

// A reason says why a caller changes an engagement's state.
type reason struct {
	Reason string `json:"reason,omitempty" maxLength:"2000" doc:"Why, for the audit log."`
}

func (r *router) engagements() {
	s := r.server
	answer(r, route{pattern: "POST /engagements", id: "start", summary: "Admit a scope, open its engagement and queue its plan", status: http.StatusCreated, limit: largeBody}, byBody(s.Start))
	answer(r, route{pattern: "GET /engagements", id: "list-engagements", summary: "List the engagements that the caller may see"},
		func(ctx context.Context, a engagement.Actor, in *engagement.Paging) (engagement.Page[engagement.Engagement], error) {
			return s.Engagements(ctx, a, *in)
		})
	answer(r, route{pattern: "GET /engagements/{name}", id: "status", summary: "An engagement at a glance, with its verdict so far"}, byName(s.Status))
	answer(r, route{pattern: "POST /engagements/{name}/plan", id: "run-plan", summary: "Queue the plan of the revision in force, or go on with one that has not ended", status: http.StatusAccepted}, byName(s.RunPlan))
	answer(r, route{pattern: "POST /engagements/{name}/plan/restart", id: "restart-plan", summary: "Queue the plan from its first stage", status: http.StatusAccepted}, byName(s.RestartPlan))
	answer(r, route{pattern: "GET /engagements/{name}/plan", id: "plan-progress", summary: "Say how far the latest plan has come"}, byName(s.PlanProgress))

	answer(r, route{pattern: "POST /engagements/{name}/revisions", id: "amend", summary: "Put a new scope in force, and wait until every worker obeys it", limit: largeBody}, byNameWith(s.Amend))
	list(r, route{pattern: "GET /engagements/{name}/revisions", id: "list-revisions", summary: "List an engagement's revisions"}, s.Revisions)
	answer(r, route{pattern: "GET /engagements/{name}/scope", id: "get-scope", summary: "Read the scope file"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name     string `path:"name" maxLength:"200"`
			Revision int    `query:"revision" minimum:"0" doc:"The one in force by default."`
		}) (engagement.RevisedScope, error) {
			return s.ScopeFile(ctx, a, in.Name, in.Revision)
		})
	answer(r, route{pattern: "GET /engagements/{name}/decision", id: "explain", summary: "Ask whether a destination is allowed, and by which line"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name        string `path:"name" maxLength:"200"`
			Destination string `query:"destination" required:"true" maxLength:"300" example:"203.0.113.7:443/tcp"`
		}) (scope.Decision, error) {
			return s.Explain(ctx, a, in.Name, in.Destination)
		})

	for _, shift := range []struct {
		verb, summary string
		do            func(context.Context, engagement.Actor, string, string) (engagement.Change, error)
	}{
		{"pause", "Shut the networks and freeze the VMs", s.Pause},
		{"resume", "Undo a pause or a stop", s.Resume},
		{"stop", "End every run and VM, and keep the snapshots", s.Stop},
		{"close", "Stop for good, and destroy the snapshots and secrets", s.CloseEngagement},
	} {
		answer(r, route{pattern: "POST /engagements/{name}/" + shift.verb, id: shift.verb, summary: shift.summary, restraint: shift.verb == "pause" || shift.verb == "stop"},
			func(ctx context.Context, a engagement.Actor, in *namedWith[*reason]) (engagement.Change, error) {
				return shift.do(ctx, a, in.Name, cmp.Or(in.Body, &reason{}).Reason)
			})
	}
}
