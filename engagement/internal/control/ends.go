package control

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// OrderEnd has a VM ended, with its runs. One that no worker has claimed ends at once.
func OrderEnd(ctx context.Context, tx *txn.Tx, v *store.VM, reason string) error {
	if v.State.Final() || v.Ending != "" {
		return nil
	}
	runs, err := tx.ActiveRuns(ctx, v.ID)
	if err != nil {
		return err
	}
	for _, r := range runs {
		if err := orderCancel(ctx, tx, r, v, reason); err != nil {
			return err
		}
	}
	if v.State == engagement.VMQueued {
		return EndVM(ctx, tx, v, engagement.VMEnded, reason)
	}
	v.Ending = reason
	tx.Nudge(v.Worker)
	return tx.SaveVM(ctx, v)
}

// orderCancel has a run ended. One that no worker has claimed ends at once.
func orderCancel(ctx context.Context, tx *txn.Tx, r *store.Run, v *store.VM, reason string) error {
	switch {
	case r.State == engagement.RunQueued:
		return EndRun(ctx, tx, r, engagement.RunCancelled, reason)
	case r.State.Final() || r.Ending != "":
		return nil
	}
	r.Ending = reason
	tx.Nudge(v.Worker)
	return tx.SaveRun(ctx, r)
}

// EndVM records the end of a VM. A run of it that is not over will never report.
func EndVM(ctx context.Context, tx *txn.Tx, v *store.VM, state engagement.VMState, reason string) error {
	if err := AbandonRuns(ctx, tx, v, engagement.RunCutShort, reason); err != nil {
		return err
	}
	if v.State == engagement.VMQueued {
		v.Sealed, v.Worker = true, "" // it never had a network
	}
	v.State, v.StateReason, v.Ended = state, reason, &tx.Now
	if err := tx.SaveVM(ctx, v); err != nil {
		return err
	}
	if err := tx.ReleaseGrant(ctx, tx.Engagement.ID, v.Worker); err != nil {
		return err
	}
	tx.Notify(pg.QueueTopic)
	return tx.Record(ctx, "vm."+string(state), v.ID, txn.Fields{"reason": reason, "sealed": v.Sealed})
}

// AbandonRuns ends the runs of a VM from which nothing more will be heard:
// those that were claimed as lost, and the rest as unclaimed says.
func AbandonRuns(ctx context.Context, tx *txn.Tx, v *store.VM, unclaimed engagement.RunState, reason string) error {
	runs, err := tx.ActiveRuns(ctx, v.ID)
	if err != nil {
		return err
	}
	for _, r := range runs {
		state := engagement.RunLost
		if r.State == engagement.RunQueued {
			state = unclaimed
		}
		if err := EndRun(ctx, tx, r, state, reason); err != nil {
			return err
		}
	}
	return nil
}

// EndRun records the end of a run.
func EndRun(ctx context.Context, tx *txn.Tx, r *store.Run, state engagement.RunState, reason string) error {
	r.State, r.StateReason = state, reason
	if r.Ended == nil {
		r.Ended = &tx.Now
	}
	if err := tx.SaveRun(ctx, r); err != nil {
		return err
	}
	attached, err := runAttachments(r)
	if err != nil {
		return err
	}
	return tx.Record(ctx, "run.ended", r.ID, txn.Fields{
		"state": state, "reason": reason, "exit_code": r.ExitCode, "conditions": r.Conditions, "artifacts": r.Artifacts, "left_out": r.LeftOut,
	}, attached...)
}
