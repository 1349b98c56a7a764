package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// lostAfter is how long a worker may be silent before its runs are given up.
// They have been frozen for most of it, so a short outage costs only time.
const lostAfter = 45 * time.Second

// Sweeper returns a task that gives up the work of workers that have fallen
// silent. ready says whether this server could hear them.
func (s *Dispatcher) Sweeper(ready func(context.Context) error) func(context.Context) error {
	// hearing is since when it could. A worker is not to blame for the time
	// that Postgres or NATS was away, or the disk was full.
	var hearing time.Time
	return func(ctx context.Context) error {
		if err := ready(ctx); err != nil || s.db.Full() {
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
// next start, so it is given up only when its time is over. If work is left that
// the worker's return would set going, the engagement is paused.
func (s *Dispatcher) GiveUp(ctx context.Context, worker string) error {
	vms, err := s.db.HoldingsOf(worker).VMs(ctx)
	reason := "worker " + worker + " fell silent"
	for _, v := range vms {
		err = errors.Join(err, s.db.Edit(ctx, txn.System, v.EngagementID, func(tx *txn.Tx) error {
			v, err := tx.VM(ctx, v.ID)
			if err != nil || v.State.Final() {
				return err
			}
			if v.Kept && v.Ending == "" && v.Expires != nil && v.Expires.After(tx.Now) {
				err = control.AbandonRuns(ctx, tx, v, engagement.RunFailed, reason)
			} else {
				err = control.EndVM(ctx, tx, v, engagement.VMLost, reason)
			}
			if err != nil {
				return err
			}
			return pauseIfWaiting(ctx, tx, v, reason)
		}))
	}
	return err
}

// pauseIfWaiting pauses an engagement whose silent VM lives on, or whose queue no other worker can take.
func pauseIfWaiting(ctx context.Context, tx *txn.Tx, silent *store.VM, reason string) error {
	if tx.Engagement.State != engagement.Open {
		return nil
	}
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	workers, err := fleet.Load(ctx, tx.Queries)
	if err != nil {
		return err
	}
	live, err := tx.LiveVMs(ctx, tx.Engagement.ID)
	if err != nil {
		return err
	}
	snapshots, err := tx.LiveSnapshots(ctx, tx.Engagement.ID)
	if err != nil {
		return err
	}
	stranded := func(v *store.VM) bool {
		d := fleet.Demand{Scope: sc, Machine: v.Machine}
		if i := slices.IndexFunc(snapshots, func(s *store.Snapshot) bool { return s.ID == v.Snapshot }); i >= 0 {
			d.Snapshot = snapshots[i]
		}
		_, err := workers.Able(d)
		return v.State == engagement.VMQueued && err != nil
	}
	if silent.State.Final() && !slices.ContainsFunc(live, stranded) {
		return nil
	}
	if err := lifecycle.SetState(ctx, tx, engagement.Paused, reason); err != nil {
		return err
	}
	_, err = tx.NewEpoch(ctx)
	return err
}
