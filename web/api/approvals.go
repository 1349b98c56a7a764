package api

import (
	"cmp"
	"context"
	"net/http"

	"engage/engagement"
)

func (r *router) approvals() {
	s := r.server
	answer(r, route{pattern: "POST /engagements/{name}/approvals", id: "request-approval", summary: "Ask a person to open a gated target, or a listener", status: http.StatusAccepted}, byNameWith(s.RequestApproval))
	answer(r, route{pattern: "GET /approvals", id: "list-approvals", summary: "List the approvals that are pending or in force"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			Engagement string `query:"engagement" maxLength:"200" doc:"Only this engagement's."`
			engagement.ApprovalFilter
		}) (engagement.Page[engagement.Approval], error) {
			return s.Approvals(ctx, a, in.Engagement, in.ApprovalFilter)
		})
	answer(r, route{pattern: "GET /approvals/{id}", id: "get-approval", summary: "An approval"},
		func(ctx context.Context, a engagement.Actor, in *struct {
			ID   string  `path:"id" maxLength:"64"`
			Wait float64 `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for an answer, and for a grant to be in force."`
		}) (engagement.Approval, error) {
			return s.Approval(ctx, a, in.ID, seconds(in.Wait))
		})
	answer(r, route{pattern: "POST /approvals/{id}/approve", id: "approve", summary: "Grant a request for a limited time"},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[*engagement.Answer]) (engagement.Approval, error) {
			return s.Approve(ctx, a, in.ID, *cmp.Or(in.Body, &engagement.Answer{}))
		})
	answer(r, route{pattern: "POST /approvals/{id}/deny", id: "deny", summary: "Refuse a request, or end a grant early", restraint: true},
		func(ctx context.Context, a engagement.Actor, in *identifiedWith[*engagement.Answer]) (engagement.Approval, error) {
			return s.Deny(ctx, a, in.ID, *cmp.Or(in.Body, &engagement.Answer{}))
		})
}
