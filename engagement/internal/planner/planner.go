// Package planner takes a scope's plan through its stages. It queues one stage
// at a time, from what the runs of the earlier ones have found.
//
// One order covers the whole plan, for as long as nothing interrupts it. Each
// stage passes the gate in the name of whoever gave that order.
package planner

import (
	"context"
	"errors"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/scope"
	"engage/scope/plan"
)

// A Planner takes callers' orders about plans.
type Planner struct {
	db      *txn.DB
	bus     *bus.Conn
	control *control.Control
}

// New returns a Planner that queues its runs with vms.
func New(db *txn.DB, conn *bus.Conn, vms *control.Control) *Planner { return &Planner{db, conn, vms} }

// RunPlan orders the plan of the revision in force. If the last plan has not come
// to its end, what that has done or still has queued is not repeated.
func (s *Planner) RunPlan(ctx context.Context, a engagement.Actor, name string) (engagement.Opening, error) {
	return s.order(ctx, a, name, true)
}

// RestartPlan is RunPlan from the beginning, whatever was done before.
func (s *Planner) RestartPlan(ctx context.Context, a engagement.Actor, name string) (engagement.Opening, error) {
	return s.order(ctx, a, name, false)
}

func (s *Planner) order(ctx context.Context, a engagement.Actor, name string, resume bool) (opening engagement.Opening, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return opening, err
	}
	found := reports{}
	if resume {
		if err := found.readAhead(ctx, s.db.Queries, e.ID); err != nil {
			return opening, err
		}
	}
	var sc *scope.Scope
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State != engagement.Open {
			return txn.NotOpen(tx.Engagement)
		}
		if sc, err = tx.Scope(ctx); err != nil {
			return err
		}
		if len(sc.Plan) == 0 {
			return engagement.Refuse(engagement.CodeConflict, "%s has no plan, so nothing was queued; amend its scope to add one", name)
		}
		w := &walk{Planner: s, tx: tx, found: found}
		if resume {
			if err := w.recall(ctx); err != nil {
				return err
			}
		}
		opening, err = w.begin(ctx)
		return err
	})
	if err == nil {
		fleet.FindRoutes(ctx, s.bus, sc, opening.Senders)
	}
	return opening, err
}

// BeginPlan queues the first stage of a new engagement's plan.
func (s *Planner) BeginPlan(ctx context.Context, tx *txn.Tx) (engagement.Opening, error) {
	return (&walk{Planner: s, tx: tx}).begin(ctx)
}

// Interrupt keeps a running plan from queueing any more, until it is ordered again.
func Interrupt(ctx context.Context, tx *txn.Tx, reason string) error {
	p, err := Latest(ctx, tx.Queries, tx.Engagement.ID)
	if err != nil || p.State != engagement.PlanRunning {
		return err
	}
	p.State, p.Reason = engagement.PlanInterrupted, reason
	if err := tx.SavePlan(ctx, p); err != nil {
		return err
	}
	return tx.Record(ctx, "plan.interrupted", tx.Engagement.ID, txn.Fields{"stage": p.Stage, "reason": reason})
}

// PlanProgress says how far an engagement's latest plan has come.
func (s *Planner) PlanProgress(ctx context.Context, a engagement.Actor, name string) (engagement.PlanProgress, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (progress engagement.PlanProgress, err error) {
		p, err := Latest(ctx, s.db.Queries, e.ID)
		if err != nil {
			return progress, err
		}
		progress = engagement.PlanProgress{State: p.State, Reason: p.Reason, Stages: []string{}, Runs: []engagement.PlannedRun{}, Untested: p.Untested}
		if p.State == engagement.PlanNone {
			return progress, nil
		}
		sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, p.Revision)
		if err != nil {
			return progress, err
		}
		progress.Stages = plan.StageNames(sc)
		runs, err := runsOf(ctx, s.db.Queries, p)
		if err != nil {
			return progress, err
		}
		states := map[string]engagement.RunState{}
		for _, r := range runs {
			states[r.ID] = r.State
		}
		for _, r := range p.Runs {
			r.State = states[r.ID]
			progress.Runs = append(progress.Runs, r.PlannedRun)
		}
		return progress, nil
	})
}

// Latest reads an engagement's latest plan, whose state is PlanNone if it has had none.
func Latest(ctx context.Context, q store.Queries, engagementID string) (*store.Plan, error) {
	p, err := q.Plan(ctx, engagementID)
	if errors.Is(err, pg.ErrNotFound) {
		return &store.Plan{State: engagement.PlanNone, Untested: []scope.Untested{}}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	return p, nil
}
