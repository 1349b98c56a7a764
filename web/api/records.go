package api

import (
	"context"

	"engage/engagement"
)

func (r *router) records() {
	s := r.server
	answer(r, route{pattern: "GET /engagements/{name}/flows", id: "list-flows", summary: "List what the VMs sent, or tried to"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.FlowFilter
		}) (engagement.Page[engagement.Flow], error) {
			return s.Flows(ctx, a, in.Name, in.FlowFilter)
		})
	answer(r, route{pattern: "GET /engagements/{name}/blocked", id: "list-blocked", summary: "List the flows, lookups and proxy requests that the scope refused"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.BlockedFilter
		}) (engagement.Page[engagement.BlockedAttempt], error) {
			return s.Blocked(ctx, a, in.Name, in.BlockedFilter)
		})
	answer(r, route{pattern: "GET /engagements/{name}/queries", id: "list-queries", summary: "List what the VMs asked their resolvers"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.QueryFilter
		}) (engagement.Page[engagement.Query], error) {
			return s.Queries(ctx, a, in.Name, in.QueryFilter)
		})

	answer(r, route{pattern: "GET /engagements/{name}/events", id: "list-events", summary: "Read an engagement's audit log"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Name string `path:"name" maxLength:"200"`
			engagement.EventFilter
		}) (engagement.Page[engagement.Event], error) {
			return s.Events(ctx, a, in.Name, in.EventFilter, 0)
		})
	answer(r, route{pattern: "GET /events", id: "list-server-events", summary: "Read the server's own audit log"},
		func(ctx context.Context, a engagement.Actor, in *engagement.EventFilter) (engagement.Page[engagement.Event], error) {
			return s.Events(ctx, a, "", *in, 0)
		})
}
