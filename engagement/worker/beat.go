package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
)

// kick asks for a beat now.
func (w *Worker) kick() { signal(w.beatNow) }

func (w *Worker) beatLoop() {
	failing := false
	for {
		ctx, cancel := context.WithTimeout(w.life, 5*time.Second)
		err := w.beat(ctx)
		cancel()
		switch {
		case err != nil && !failing && w.life.Err() == nil:
			w.log.Warn("the server does not answer; traffic stops when the authority runs out", "error", err, "nats", w.bus.Check())
		case err == nil && failing:
			w.log.Info("the server answers again")
		}
		failing = err != nil
		select {
		case <-w.life.Done():
			return
		case <-w.beatNow:
		case <-time.After(wire.BeatInterval):
		}
	}
}

// beat tells the server what the worker holds, and does as it is told.
func (w *Worker) beat(ctx context.Context) error {
	// The tick comes before the lists: whatever was claimed by then is in them.
	beat := wire.Beat{Tick: w.tick(), Offer: w.offer()}
	boxes := w.allBoxes()
	for _, b := range boxes {
		beat.VMs = append(beat.VMs, b.holding())
	}
	beat.Applied, beat.Leaving = w.applied()
	snapshots, err := w.host.Snapshots()
	if err != nil {
		w.log.Warn("cannot list the snapshots", "error", err)
	}
	for _, s := range snapshots {
		beat.Snapshots = append(beat.Snapshots, s.Info().ID)
	}
	orphans := w.orphans()
	beat.Orphans = slices.Collect(maps.Keys(orphans))

	asked := time.Now()
	orders, err := bus.Ask(ctx, w.bus, wire.Heartbeat, beat)
	if err != nil {
		return err
	}
	w.heard.Store(beat.Tick)
	for _, grant := range orders.Grants {
		w.accept(grant, asked)
	}
	for _, b := range boxes {
		if reason, ok := orders.EndVMs[b.id]; ok {
			b.end(engagement.RunCancelled, reason)
		}
		for _, r := range b.activeRuns() {
			if reason, ok := orders.EndRuns[r.Order.ID]; ok {
				r.stop(ending{engagement.RunCancelled, reason})
			}
		}
	}
	w.erase(orphans, orders.Purged)
	for _, id := range orders.DestroySnapshots {
		if err := w.removeSnapshot(id); err != nil {
			w.log.Error("cannot destroy a snapshot", "snapshot", id, "error", err)
		}
	}
	return nil
}
