package dispatch

import (
	"context"
	"errors"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/scope"
)

type offer struct {
	worker string
	job    wire.Job
}

// Schedule offers each job that can start to a worker that can take it.
func (s *Dispatcher) Schedule(ctx context.Context) error {
	var (
		offers  []offer
		overdue []*store.Waiting
	)
	err := s.db.Transact(ctx, func(tx *store.Tx) error {
		if err := tx.LockQueue(ctx); err != nil {
			return err
		}
		now := txn.Now()
		execs, err := tx.OfferExecs(ctx, now, now.Add(-fleet.OfferTime))
		if err != nil {
			return err
		}
		for _, x := range execs {
			offers = append(offers, offer{x.Worker, wire.Job{VM: x.VM, Run: x.Run}})
		}
		waiting, err := tx.WaitingVMs(ctx, now.Add(-fleet.OfferTime))
		if err != nil || len(waiting) == 0 {
			return err
		}
		workers, err := fleet.Load(ctx, tx.Queries)
		if err != nil {
			return err
		}

		type terms struct {
			scope  *scope.Scope
			window engagement.Window
		}
		known, snapshots := map[string]terms{}, map[string]*store.Snapshot{}
		for _, v := range waiting {
			t, ok := known[v.EngagementID]
			if !ok {
				e, err := tx.Engagement(ctx, v.EngagementID)
				if err != nil {
					return err
				}
				if t.scope, err = s.db.ScopeAt(ctx, tx.Queries, e.ID, e.Revision); err != nil {
					return err
				}
				t.window = txn.WindowOf(t.scope, e, now)
				known[e.ID] = t
			}
			if !t.window.Open {
				if t.window.Changes.IsZero() {
					overdue = append(overdue, v)
				}
				continue
			}
			if v.Snapshot != "" && snapshots[v.Snapshot] == nil {
				if snapshots[v.Snapshot], err = tx.Snapshot(ctx, v.Snapshot); err != nil {
					return err
				}
			}
			if w := workers.Place(v.EngagementID, fleet.Demand{Scope: t.scope, Machine: v.Machine, Snapshot: snapshots[v.Snapshot]}); w != nil {
				if err := tx.OfferVM(ctx, v.ID, w.Name, now); err != nil {
					return err
				}
				offers = append(offers, offer{w.Name, wire.Job{VM: v.ID, Run: v.Run}})
			}
		}
		return nil
	})
	if err != nil {
		return err
	}

	publish, cancel := context.WithTimeout(ctx, fleet.OfferTime)
	defer cancel()
	for _, o := range offers {
		if failed := s.bus.Offer(publish, o.worker, o.job); failed != nil && err == nil { // the others are still offered
			err = fmt.Errorf("offering %s to worker %s: %w", o.job.VM, o.worker, failed)
		}
	}
	for _, w := range overdue {
		err = errors.Join(err, s.db.Edit(ctx, txn.System, w.EngagementID, func(tx *txn.Tx) error {
			v, err := tx.VM(ctx, w.ID)
			if err != nil || v.State != engagement.VMQueued {
				return err
			}
			return control.EndVM(ctx, tx, v, engagement.VMEnded, "the window closed for good before it could start")
		}))
	}
	return err
}
