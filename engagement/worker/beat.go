package worker

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/metrics"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/record"
	"engage/engagement/worker/internal/wait"
)

// kick asks for a beat now.
func (w *Worker) kick() { wait.Signal(w.beatNow) }

// maxBeats is how many beats may be unanswered. A beat does not wait for the one
// before, so that authority lasts through answers that take seconds each.
const maxBeats = 4

func (w *Worker) beatLoop() {
	answers, open, failing := make(chan error, maxBeats), 0, false
	due := time.NewTimer(0)
	for {
		kicked := w.beatNow
		if open > 0 {
			kicked = nil // until the answer, so that kicks add nothing to a slow server's load
		}
		select {
		case <-w.life.Done():
			return
		case err := <-answers:
			if err != nil && !failing && w.silence() > wire.Authority {
				failing = true
				w.log.Warn("the server does not answer, so traffic is paused", "error", err, "nats", w.bus.Check())
			} else if err == nil && failing {
				failing = false
				w.log.Info("the server answers again")
			}
			open--
			continue
		case <-kicked:
		case <-due.C:
		}
		if due.Reset(wire.BeatInterval); open < maxBeats {
			open++
			w.loops.Go(func() { answers <- w.beat(w.life) })
		}
	}
}

// beat tells the server what the worker holds, and does as it is told.
func (w *Worker) beat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, wire.BeatPatience)
	defer cancel()
	// The tick comes before the lists: whatever was claimed by then is in them.
	beat := wire.Beat{Level: wire.Level, Tick: w.tick(), Offer: w.offer()}
	instances := w.allInstances()
	for _, v := range instances {
		beat.VMs = append(beat.VMs, v.holding())
	}
	beat.Applied, beat.Leaving = w.authority.Applied(), w.leaving.Load()
	markIdle(beat.Applied, instances)
	beat.Snapshots = w.courier.Held()
	orphans := w.orphans()
	beat.Orphans = slices.Collect(maps.Keys(orphans))

	question, asked := w.authority.Ask(), time.Now()
	orders, err := bus.Ask(ctx, w.bus, wire.Heartbeat, beat)
	if err != nil {
		return err
	}
	w.clock.Note(asked, orders.Now, time.Now())
	w.toolkits.Learn(orders.Images)
	w.heard.Store(beat.Tick)
	// What is to end hears of it first, so that it gets no lease on these grants.
	for _, v := range instances {
		if reason, ok := orders.EndVMs[v.id]; ok {
			v.closing.Store(slices.ContainsFunc(orders.Grants, func(g wire.Grant) bool {
				return g.State == engagement.Closed && v.record.Stage() == record.Started && g.Engagement == v.order.Engagement
			}))
			v.end(engagement.RunCancelled, reason)
		}
		for _, r := range v.commands.active() {
			if reason, ok := orders.EndRuns[r.Order.ID]; ok {
				r.stop(ending{engagement.RunCancelled, reason})
			}
		}
	}
	for _, grant := range orders.Grants {
		question.Accept(grant)
	}
	w.erase(orphans, orders.Purged)
	w.courier.Follow(orders)
	return nil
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
		report("worker_silence_seconds", "Since the server last answered. Traffic stops by 5.", w.silence().Seconds())
	})
}
