package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
)

// orderEnd has a VM ended, with its runs. One that no worker has claimed ends at once.
func (ed *edit) orderEnd(ctx context.Context, v *store.VM, reason string) error {
	if v.State.Final() || v.Ending != "" {
		return nil
	}
	runs, err := ed.ActiveRuns(ctx, v.ID)
	if err != nil {
		return err
	}
	for _, r := range runs {
		if err := ed.orderCancel(ctx, r, v, reason); err != nil {
			return err
		}
	}
	if v.State == engagement.VMQueued {
		return ed.endVM(ctx, v, engagement.VMEnded, reason)
	}
	v.Ending, ed.nudges[v.Worker] = reason, true
	return ed.SaveVM(ctx, v)
}

// orderCancel has a run ended. One that no worker has claimed ends at once.
func (ed *edit) orderCancel(ctx context.Context, r *store.Run, v *store.VM, reason string) error {
	switch {
	case r.State == engagement.RunQueued:
		return ed.endRun(ctx, r, engagement.RunCancelled, reason)
	case r.State.Final() || r.Ending != "":
		return nil
	}
	r.Ending, ed.nudges[v.Worker] = reason, true
	return ed.SaveRun(ctx, r)
}

// endVM records the end of a VM. A run of it that is not over will never report.
func (ed *edit) endVM(ctx context.Context, v *store.VM, state engagement.VMState, reason string) error {
	if err := ed.abandonRuns(ctx, v, engagement.RunCutShort, reason); err != nil {
		return err
	}
	if v.State == engagement.VMQueued {
		v.Sealed, v.Worker = true, "" // it never had a network
	}
	v.State, v.StateReason, v.Ended = state, reason, &ed.now
	if err := ed.SaveVM(ctx, v); err != nil {
		return err
	}
	if err := ed.ReleaseGrant(ctx, ed.e.ID, v.Worker); err != nil {
		return err
	}
	ed.Notify(store.QueueTopic)
	return ed.record(ctx, "vm."+string(state), v.ID, fields{"reason": reason, "sealed": v.Sealed})
}

// abandonRuns ends the runs of a VM from which nothing more will be heard:
// those that were claimed as lost, and the rest as unclaimed says.
func (ed *edit) abandonRuns(ctx context.Context, v *store.VM, unclaimed engagement.RunState, reason string) error {
	runs, err := ed.ActiveRuns(ctx, v.ID)
	if err != nil {
		return err
	}
	for _, r := range runs {
		state := engagement.RunLost
		if r.State == engagement.RunQueued {
			state = unclaimed
		}
		if err := ed.endRun(ctx, r, state, reason); err != nil {
			return err
		}
	}
	return nil
}

// endRun records the end of a run.
func (ed *edit) endRun(ctx context.Context, r *store.Run, state engagement.RunState, reason string) error {
	r.State, r.StateReason = state, reason
	if r.Ended == nil {
		r.Ended = &ed.now
	}
	if err := ed.SaveRun(ctx, r); err != nil {
		return err
	}
	attached, err := results(r)
	if err != nil {
		return err
	}
	return ed.record(ctx, "run.ended", r.ID, fields{
		"state": state, "reason": reason, "exit_code": r.ExitCode, "conditions": r.Conditions, "artifacts": r.Artifacts,
	}, attached...)
}
