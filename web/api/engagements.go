package api

import (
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
	answer(r, route{pattern: "POST /engagements", id: "start", summary: "Admit a scope, open its engagement and queue its plan", status: http.StatusCreated, limit: largeBody},
		func(ctx context.Context, a engagement.Actor, in *struct{ Body engagement.ScopeFile }) (engagement.Opening, error) {
			return s.Start(ctx, a, in.Body)
		})
	answer(r, route{pattern: "GET /engagements", id: "list-engagements", summary: "List the engagements that the caller may see"},
		func(ctx context.Context, a engagement.Actor, in *engagement.Paging) (engagement.Page[engagement.Engagement], error) {
			return s.Engagements(ctx, a, *in)
		})
	answer(r, route{pattern: "GET /engagements/{name}", id: "status", summary: "An engagement at a glance, with its verdict so far"},
		func(ctx context.Context, a engagement.Actor, in *named) (engagement.Status, error) {
			return s.Status(ctx, a, in.Name)
		})
	answer(r, route{pattern: "POST /engagements/{name}/plan", id: "run-plan", summary: "Queue the plan of the revision in force", status: http.StatusAccepted},
		func(ctx context.Context, a engagement.Actor, in *named) (engagement.Opening, error) {
			return s.RunPlan(ctx, a, in.Name)
		})

	answer(r, route{pattern: "POST /engagements/{name}/revisions", id: "amend", summary: "Put a new scope in force, and wait until every worker obeys it", limit: largeBody},
		func(ctx context.Context, a engagement.Actor, in *namedWith[engagement.ScopeFile]) (engagement.Change, error) {
			return s.Amend(ctx, a, in.Name, in.Body)
		})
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
				if in.Body == nil {
					in.Body = &reason{}
				}
				return shift.do(ctx, a, in.Name, in.Body.Reason)
			})
	}
}
