package console

import (
	"context"

	"engage/engagement"
	"engage/internal/textfile"
)

func approvalsPage(r *request) (view, error) {
	approvals, err := r.server.Approvals(r.ctx, r.actor, r.name(), engagement.ApprovalFilter{Paging: r.newest(), All: true, Text: r.text("text")})
	return view{"Approvals": approvals}, err
}

func approvalPage(r *request) (view, error) {
	a, err := r.server.Approval(r.ctx, r.actor, r.id(), 0)
	if err != nil {
		return nil, err
	}
	req := engagement.ReviewRequest{Scope: a.Scope}
	if a.Kind != engagement.ForStart { // which has no engagement yet
		req.Engagement = a.Engagement
	}
	a.Scope, _ = textfile.Decode([]byte(a.Scope)) // it was admitted
	v := view{"Approval": a}
	if err = r.enter(req.Engagement); err == nil && a.Scope != "" && a.State == engagement.ApprovalPending && r.role().Covers(engagement.Operator) {
		v["Review"], err = r.server.ReviewScope(r.ctx, r.actor, req)
	}
	return v, err
}

func requestApproval(r *request) (outcome, error) {
	req := engagement.ApprovalRequest{Target: r.text("target"), TTLSeconds: r.seconds("ttl"), Reason: r.text("reason")}
	if r.problem != nil {
		return outcome{}, r.problem
	}
	a, err := r.server.RequestApproval(r.ctx, r.actor, r.name(), req)
	return outcome{To: "/approvals/" + a.ID}, err
}

func answerApproval(answer func(context.Context, engagement.Actor, string, engagement.Answer) (engagement.Approval, error)) action {
	return func(r *request) (outcome, error) {
		word := engagement.Answer{TTLSeconds: r.seconds("ttl"), Note: r.text("note")}
		if r.problem != nil {
			return outcome{}, r.problem
		}
		a, err := answer(r.ctx, r.actor, r.id(), word)
		out := outcome{Title: "The request is " + string(a.State)}
		if a.State == engagement.ApprovalGranted {
			out.Title += " until " + stamp(a.Expires)
		}
		return out, err
	}
}
