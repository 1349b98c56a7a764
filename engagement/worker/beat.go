package worker

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/metrics"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/wait"
)

// kick asks for a beat now.
func (w *Worker) kick() { wait.Signal(w.beatNow) }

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
	instances := w.allInstances()
	for _, v := range instances {
		beat.VMs = append(beat.VMs, v.holding())
	}
	beat.Applied, beat.Leaving = w.authority.Applied(), w.leaving.Load()
	snapshots, err := w.host.Snapshots()
	if err != nil {
		w.log.Warn("cannot list the snapshots", "error", err)
	}
	for _, s := range snapshots {
		beat.Snapshots = append(beat.Snapshots, s.Info().ID)
	}
	orphans := w.orphans()
	beat.Orphans = slices.Collect(maps.Keys(orphans))

	accept := w.authority.Asking()
	orders, err := bus.Ask(ctx, w.bus, wire.Heartbeat, beat)
	if err != nil {
		return err
	}
	w.heard.Store(beat.Tick)
	for _, grant := range orders.Grants {
		accept(grant)
	}
	for _, v := range instances {
		if reason, ok := orders.EndVMs[v.id]; ok {
			v.end(engagement.RunCancelled, reason)
		}
		for _, r := range v.commands.active() {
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

// removeSnapshot removes the recording first, since only the snapshot would be missed.
func (w *Worker) removeSnapshot(id string) error {
	if err := os.RemoveAll(w.networks.RecordingOf(id)); err != nil {
		return err
	}
	return w.host.RemoveSnapshot(id)
}

// silence returns for how long the server has not answered a beat.
func (w *Worker) silence() time.Duration {
	return time.Duration(w.tick() - max(w.heard.Load(), w.started.UnixNano()))
}

// Ready returns why the worker cannot take work, if it cannot.
func (w *Worker) Ready(context.Context) error {
	if w.heard.Load() == 0 || w.silence() > 10*wire.BeatInterval {
		return errors.New("the server does not answer")
	}
	if unfit := w.offer().Unfit; unfit != "" {
		return errors.New(unfit)
	}
	return nil
}

// Metrics returns a handler for Prometheus, with what only the worker knows.
func (w *Worker) Metrics() http.Handler {
	return metrics.Handler(func(report metrics.Report) {
		report("worker_vms", "VMs that are alive, or whose evidence is still on its way.", float64(len(w.allInstances())))
		report("worker_spool_bytes", "Evidence that waits for the server.", float64(w.spool.Used.Load()))
		report("worker_spool_limit_bytes", "The size of the spool at which traffic stops.", float64(w.spool.Limit))
		report("worker_silence_seconds", "Since the server last answered. Traffic stops by 30.", w.silence().Seconds())
	})
}
