package dispatch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// Beat compares what a worker holds with what the database says, and tells it
// what should be.
func (s *Dispatcher) Beat(ctx context.Context, worker string, b wire.Beat) (wire.Orders, error) {
	ctx, cancel := context.WithTimeout(ctx, wire.BeatPatience)
	defer cancel()
	orders := wire.Orders{Now: txn.Now(), EndVMs: map[string]string{}, EndRuns: map[string]string{}}
	outdated := b.Level < wire.Level
	if outdated {
		b.Offer.Unfit = "it is of an older release, which cannot enforce all that a scope says; upgrade it"
	}
	err := s.seeWorker(ctx, worker, b)
	if err == nil {
		err = s.watch.Attend(ctx)
	}
	if errors.Is(err, pg.ErrFull) {
		return orders, s.endsOnly(ctx, worker, &orders)
	} else if err != nil {
		return orders, err
	}
	if orders.Images, err = s.db.ImageDigests(ctx); err != nil {
		return orders, err
	}
	claimed, err := s.db.HoldingsOf(worker).Brief(ctx, "")
	if err != nil {
		return orders, err
	}
	held := map[string]wire.Holding{}
	for _, h := range b.VMs {
		held[h.VM] = h
	}
	s.noteBacklogs(ctx, claimed, held)
	engagements, unknown := map[string]bool{}, maps.Clone(held)
	for _, v := range claimed {
		engagements[v.EngagementID] = true
		delete(unknown, v.ID)
	}

	for id := range engagements {
		var applied wire.Applied
		if i := slices.IndexFunc(b.Applied, func(a wire.Applied) bool { return a.Engagement == id }); i >= 0 {
			applied = b.Applied[i]
		}
		var renewed *wire.Grant
		err := s.db.Edit(ctx, txn.System, id, func(tx *txn.Tx) error {
			if alive, err := reconcile(ctx, tx, worker, b.Tick, held, &orders); err != nil || !alive {
				return err
			}
			g, err := grant(ctx, tx, worker, applied)
			if outdated && g.State == engagement.Open {
				g.State, g.For = engagement.Paused, 0 // so that its runs wait, frozen, for the upgrade
			}
			renewed = &g
			return err
		})
		// One engagement's trouble must not cost the others their grants.
		if err != nil {
			s.log.Warn("cannot renew a grant", "worker", worker, "engagement", id, "error", err)
		} else if renewed != nil {
			orders.Grants = append(orders.Grants, *renewed)
		}
	}

	if len(unknown) > 0 {
		unwanted, err := s.db.EndedAmong(ctx, slices.Collect(maps.Keys(unknown)))
		if err != nil {
			return orders, err
		}
		for _, id := range unwanted {
			orders.EndVMs[id] = "the server had given it up"
		}
	}
	if len(b.Orphans) > 0 {
		if orders.Purged, err = s.db.PurgedAmong(ctx, b.Orphans); err != nil {
			return orders, err
		}
	}
	if len(b.Snapshots) == 0 {
		return orders, nil
	}
	if orders.DestroySnapshots, err = s.db.UnwantedSnapshots(ctx, b.Snapshots); err != nil {
		return orders, err
	}
	orders.StoreSnapshots, err = s.depot.Wanted(ctx, worker, b.Snapshots)
	return orders, err
}

// noteBacklogs keeps which VMs have evidence on its way, so that nobody takes their record for whole.
func (s *Dispatcher) noteBacklogs(ctx context.Context, claimed []store.Held, held map[string]wire.Holding) {
	var (
		behind  []string
		spooled []int64
	)
	for _, v := range claimed {
		if last := held[v.ID].Spooled; last > v.Batch {
			behind, spooled = append(behind, v.ID), append(spooled, last)
		}
	}
	if len(behind) == 0 {
		return
	}
	if err := s.db.NoteBacklogs(ctx, behind, spooled, txn.Now()); err != nil {
		s.log.Warn("cannot note which evidence is yet to be stored", "error", err)
	}
}

func (s *Dispatcher) seeWorker(ctx context.Context, worker string, b wire.Beat) error {
	// The queue comes first: once the worker counts as online, it gets jobs.
	if checked, ok := s.queues.Load(worker); !ok || time.Since(checked.(time.Time)) > 5*time.Second {
		s.queues.Store(worker, time.Now())
		ensure, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if err := s.bus.EnsureQueue(ensure, worker); err != nil {
			s.log.Warn("cannot make a worker's job queue", "worker", worker, "error", err)
		}
	}
	before, err := s.db.SeeWorker(ctx, worker, b.Offer, b.Leaving, txn.Now())
	if errors.Is(err, pg.ErrNotFound) {
		return engagement.Refuse(engagement.CodeUnauthenticated, "the worker %s is not enrolled; see `engage worker add`", worker)
	}
	if err == nil && !fleet.Online(before) {
		s.db.Wake(pg.QueueTopic)
	}
	return err
}

// reconcile gives up what the worker claimed and no longer has, and adds to
// the orders what it has and must end. It reports whether the worker has a VM
// of the engagement left.
func reconcile(ctx context.Context, tx *txn.Tx, worker string, tick int64, held map[string]wire.Holding, orders *wire.Orders) (alive bool, err error) {
	claimed, err := tx.HoldingsOf(worker).Brief(ctx, tx.Engagement.ID)
	if err != nil {
		return false, err
	}
	for _, v := range claimed {
		h, ok := held[v.ID]
		if !ok && v.Tick < tick {
			if err := loseVM(ctx, tx, v.ID); err != nil {
				return false, err
			}
			continue
		}
		if alive = true; v.Ending != "" {
			orders.EndVMs[v.ID] = v.Ending
		}
		for _, run := range h.Runs {
			if !slices.ContainsFunc(v.Runs, func(r store.HeldRun) bool { return r.ID == run }) {
				orders.EndRuns[run] = "the server had given it up"
			}
		}
		for _, r := range v.Runs {
			switch {
			case r.State == engagement.RunQueued:
			// A run's end may be on its way in the spool, so it is missing only
			// once all that was spooled has been stored.
			case !slices.Contains(h.Runs, r.ID) && r.Tick < tick && v.Batch >= h.Spooled:
				err = errors.Join(err, loseRun(ctx, tx, r.ID))
			case r.Ending != "":
				orders.EndRuns[r.ID] = r.Ending
			}
		}
	}
	return alive, err
}

const noRecord = "its worker has no record of it"

func loseVM(ctx context.Context, tx *txn.Tx, id string) error {
	v, err := tx.VM(ctx, id)
	if err != nil {
		return err
	}
	return control.EndVM(ctx, tx, v, engagement.VMLost, noRecord)
}

func loseRun(ctx context.Context, tx *txn.Tx, id string) error {
	r, err := tx.Run(ctx, id)
	if err != nil {
		return err
	}
	return control.EndRun(ctx, tx, r, engagement.RunLost, noRecord)
}
