package planner

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/scope"
	"engage/scope/plan"
)

// A walk goes through a plan's stages, under the engagement's lock, up to the
// first that has something to run.
type walk struct {
	*Planner
	tx    *txn.Tx
	found reports

	plan  *store.Plan
	known plan.Known
	// inForce is what the gate judges by. The batches come from planned, which
	// allows no more than it, and no more than the scope of the order.
	inForce, planned *scope.Scope
	// earlier has, by their batch's digest, the runs that need not be repeated.
	earlier map[string]*store.Run
	// waiting are the runs that the walk has stopped at, and done counts those that it passed.
	waiting []store.PlannedRun
	done    int
}

// recall finds what the last plan has done or is doing, unless it came to its end.
func (w *walk) recall(ctx context.Context) error {
	last, err := Latest(ctx, w.tx.Queries, w.tx.Engagement.ID)
	if err != nil || last.State == engagement.PlanDone {
		return err
	}
	runs, err := runsOf(ctx, w.tx.Queries, last)
	w.earlier = map[string]*store.Run{}
	for _, r := range runs {
		if isActive := !r.State.Final() && r.Ending == ""; isActive || r.shortfall() == "" {
			w.earlier[r.planned.Digest] = r.Run
		}
	}
	return err
}

// begin carries out an order.
func (w *walk) begin(ctx context.Context) (opening engagement.Opening, err error) {
	e := w.tx.Engagement
	w.plan = &store.Plan{EngagementID: e.ID, Revision: e.Revision, ActorID: w.tx.Actor.ID, Runs: []store.PlannedRun{}, Untested: []scope.Untested{}}
	if err := w.readScopes(ctx); err != nil {
		return opening, err
	}
	foreseen := plan.Of(w.planned)
	opening = engagement.Opening{
		Engagement: e.Engagement, Window: txn.WindowOf(w.inForce, e, w.tx.Now), Notices: []scope.Problem{}, Runs: []string{},
		Stages: plan.StageNames(w.planned), EstimatedSeconds: foreseen.Estimate.Seconds(), Untested: foreseen.Untested,
	}
	if opening.Senders, err = w.senders(ctx); err != nil {
		return opening, err
	}
	if err := w.next(ctx); err != nil {
		return opening, err
	}
	left := 0.0
	for _, r := range w.waiting {
		opening.Runs, left = append(opening.Runs, r.ID), left+r.EstimatedSeconds
	}
	if opening.Done = w.done; w.done > 0 {
		opening.EstimatedSeconds = left
	}
	return opening, nil
}

func (w *walk) readScopes(ctx context.Context) (err error) {
	if w.inForce, err = w.tx.Scope(ctx); err != nil {
		return err
	}
	w.planned = w.inForce
	// An amendment is no order: the plan keeps its steps, and gains no target.
	if w.plan.Revision != w.tx.Engagement.Revision {
		ordered, err := w.db.ScopeAt(ctx, w.tx.Queries, w.tx.Engagement.ID, w.plan.Revision)
		if err != nil {
			return err
		}
		w.planned = ordered.Narrow(w.inForce)
	}
	w.planned, err = txn.Resolved(ctx, w.tx.Queries, w.tx.Engagement, w.planned.Protect(w.db.Protected...))
	return err
}

// senders lists the workers that can run the engagement. It refuses a plan with
// a step, in whichever stage, that none could run.
func (w *walk) senders(ctx context.Context) ([]engagement.Sender, error) {
	workers, err := fleet.Load(ctx, w.tx.Queries)
	if err != nil {
		return nil, err
	}
	for _, step := range w.planned.Plan {
		m, err := control.DefaultMachine(ctx, w.tx, w.inForce, step.Toolkit)
		if err != nil {
			return nil, err
		}
		if _, err := workers.Able(fleet.Demand{Scope: w.inForce, Machine: m}); err != nil {
			return nil, err
		}
	}
	m, err := control.DefaultMachine(ctx, w.tx, w.inForce, "")
	if err != nil {
		return nil, err
	}
	senders := []engagement.Sender{}
	able, _ := workers.Able(fleet.Demand{Scope: w.inForce, Machine: m}) // with no plan, the engagement may open before its worker comes
	for _, c := range able {
		senders = append(senders, engagement.Sender{Worker: c.Name, Isolation: c.Offer.Platform.Isolation, Uplink: fleet.UplinkOf(w.inForce)})
	}
	return senders, nil
}

// next queues the first stage after the plan's own that has something to run,
// or else ends the plan.
func (w *walk) next(ctx context.Context) error {
	for _, stage := range plan.Stages(w.planned)[w.plan.Stage:] {
		w.plan.Stage++
		schedule := stage.Schedule(w.planned, &w.known)
		w.plan.Untested = append(w.plan.Untested, schedule.Untested...)
		if err := w.queue(ctx, schedule.Batches); err != nil {
			return err
		}
		if len(w.waiting) > 0 {
			w.plan.State, w.plan.Runs = engagement.PlanRunning, append(w.plan.Runs, w.waiting...)
			return w.tx.SavePlan(ctx, w.plan)
		}
	}
	w.plan.State = engagement.PlanDone
	return w.tx.SavePlan(ctx, w.plan)
}

// queue gives each batch a run: an earlier one that did the same, or a new one.
func (w *walk) queue(ctx context.Context, batches []plan.Batch) error {
	var added []store.PlannedRun
	for _, b := range batches {
		planned := store.PlannedRun{Digest: b.Digest(), Finds: b.Finds, Probed: b.Probed}
		planned.Stage, planned.EstimatedSeconds = w.plan.Stage, b.Estimate.Seconds()
		earlier := w.earlier[planned.Digest]
		if earlier == nil {
			r, err := w.control.QueueBatch(ctx, w.tx, w.inForce, b)
			if err != nil {
				return err
			}
			planned.ID = r.ID
			added = append(added, planned)
			continue
		}
		if planned.ID = earlier.ID; !earlier.State.Final() {
			// Whoever takes a plan over must be allowed to order it.
			if _, err := w.control.AdmitBatch(ctx, w.tx, w.inForce, b); err != nil {
				return err
			}
			w.waiting = append(w.waiting, planned)
			continue
		}
		if err := w.learn(ctx, run{earlier, planned}); err != nil {
			return err
		}
		w.plan.Runs, w.done = append(w.plan.Runs, planned), w.done+1
	}
	w.waiting = slices.Concat(w.waiting, added)
	return nil
}

func (w *walk) learn(ctx context.Context, r run) error {
	more, err := w.found.of(ctx, w.tx.Queries, r)
	if err == nil {
		w.known.Add(more)
	}
	return err
}
