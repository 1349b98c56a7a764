package control

import (
	"context"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// Cancel ends a run, and waits a while for its worker to say that it has.
func (s *Control) Cancel(ctx context.Context, a engagement.Actor, id string) (engagement.Run, error) {
	r, err := s.db.RunFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return engagement.Run{}, err
	}
	brake := txn.Brake{Actor: a, EngagementID: r.EngagementID, Run: id, Reason: "cancelled by " + a.Name}
	brake.Write = func(ctx context.Context, tx *txn.Tx) error { return CancelRun(ctx, tx, id, brake.Reason) }
	err = s.db.Edit(ctx, a, r.EngagementID, func(tx *txn.Tx) error { return brake.Write(ctx, tx) })
	if err == nil {
		err = s.db.Poll(ctx, r.VM, endWait, func() (bool, error) {
			latest, err := s.db.Run(ctx, id)
			if err != nil {
				return false, err
			}
			if r = latest; !r.State.Final() && s.db.Full() { // so the worker's word cannot be stored
				return false, pg.ErrFull
			}
			return r.State.Final(), nil
		})
	}
	if errors.Is(err, pg.ErrFull) {
		_, err = s.db.Hold(ctx, brake)
		r.State, r.StateReason = engagement.RunCancelled, brake.Reason+"; "+txn.Unrecorded
	}
	if err != nil {
		return engagement.Run{}, err
	}
	return s.withBlocks(ctx, r)
}

// CancelRun has a run ended, unless it is ending already.
func CancelRun(ctx context.Context, tx *txn.Tx, id, reason string) error {
	r, err := tx.Run(ctx, id)
	if err != nil || r.State.Final() || r.Ending != "" {
		return err
	}
	v, err := tx.VM(ctx, r.VM)
	if err != nil {
		return err
	}
	if err := tx.Record(ctx, "run.cancelled", id, nil); err != nil {
		return err
	}
	// A continuation is in the snapshot, and would go on if its VM started.
	if v.State == engagement.VMQueued && (!v.Kept || r.Continues != "") {
		return OrderEnd(ctx, tx, v, reason)
	}
	return orderCancel(ctx, tx, r, v, reason)
}
