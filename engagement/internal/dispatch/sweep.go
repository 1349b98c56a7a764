package dispatch

import (
	"context"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// lostAfter is how long a worker may be silent before its runs are given up.
// By then its authority has run out, so they have stopped sending.
const lostAfter = wire.Authority + 15*time.Second

// Sweeper returns a task that gives up the work of workers that have fallen
// silent. ready says whether this server could hear them.
func (s *Dispatcher) Sweeper(ready func(context.Context) error) func(context.Context) error {
	// hearing is since when it could. A worker is not to blame for the time
	// that Postgres or NATS was away.
	var hearing time.Time
	return func(ctx context.Context) error {
		if err := ready(ctx); err != nil {
			hearing = time.Time{}
			return err
		}
		if hearing.IsZero() {
			hearing = time.Now()
		}
		if time.Since(hearing) < lostAfter {
			return nil
		}
		workers, err := s.db.SilentWorkers(ctx, txn.Now().Add(-lostAfter))
		for _, worker := range workers {
			err = errors.Join(err, s.GiveUp(ctx, worker))
		}
		return err
	}
}

// GiveUp ends a silent worker's runs. A kept VM may be adopted by the worker's
// next start, so it is given up only when its time is over.
func (s *Dispatcher) GiveUp(ctx context.Context, worker string) error {
	vms, err := s.db.ClaimedVMs(ctx, worker)
	reason := "worker " + worker + " fell silent"
	for _, v := range vms {
		err = errors.Join(err, s.db.Edit(ctx, txn.System, v.EngagementID, func(tx *txn.Tx) error {
			v, err := tx.VM(ctx, v.ID)
			switch {
			case err != nil || v.State.Final():
				return err
			case v.Kept && v.Ending == "" && v.Expires != nil && v.Expires.After(tx.Now):
				return control.AbandonRuns(ctx, tx, v, engagement.RunFailed, reason)
			}
			return control.EndVM(ctx, tx, v, engagement.VMLost, reason)
		}))
	}
	return err
}
