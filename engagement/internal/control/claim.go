package control

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/policies"
)

// AdmitClaim passes queued work through the gate again as a worker takes it, in
// the name of whoever ordered it: r, or with no run the VM itself. Work that
// must wait stays queued. Work that is no longer allowed is ended.
func (s *Control) AdmitClaim(ctx context.Context, tx *txn.Tx, v *store.VM, r *store.Run) (admitted bool, err error) {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return false, err
	}
	orderer := *tx
	orderer.Actor = engagement.Actor{ID: v.ActorID}
	w := work{kind: policies.KindVM, vm: v, vms: 1, timeout: v.TTL, reason: v.Reason, claimed: true}
	switch {
	case r == nil && v.Snapshot != "":
		w.kind = policies.KindFork
	case r == nil:
	case v.Planned:
		w.kind = policies.KindPlan
	case v.Kept:
		w.kind, w.vms = policies.KindExec, 0
	default:
		w.kind = policies.KindRun
	}
	if r != nil {
		orderer.Actor.ID, w.argv, w.timeout, w.reason = r.ActorID, r.Argv, txn.Seconds(r.TimeoutSeconds), r.Reason
		w.shell = r.Shell
		if w.judged, err = toJudgeAgain(ctx, tx, r); err != nil {
			return false, err
		}
	}

	err = s.admit(ctx, &orderer, sc, w)
	switch engagement.CodeOf(err) {
	case engagement.CodeUnauthenticated, engagement.CodeForbidden, engagement.CodePolicy, engagement.CodeNeedsApproval:
	case engagement.CodePaused, engagement.CodeStopped, engagement.CodeClosed, engagement.CodeOutsideWindow:
		return false, nil
	default:
		return err == nil, err
	}
	reason := "it was no longer allowed when its turn came: " + err.Error()
	if w.kind == policies.KindExec {
		return false, orderCancel(ctx, tx, r, v, reason)
	}
	return false, OrderEnd(ctx, tx, v, reason)
}
