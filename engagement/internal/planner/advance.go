package planner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/txn"
	"engage/scope/plan"
)

// Advancer returns a task that takes each plan whose stage has ended to its next.
// attend must pause whatever people have lost sight of, and is called first.
func Advancer(s *Planner, attend func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		due, err := s.db.DuePlans(ctx)
		if err != nil || len(due) == 0 {
			return err
		}
		if err := attend(ctx); err != nil {
			return err
		}
		for _, id := range due {
			err = errors.Join(err, s.advance(ctx, id))
		}
		return err
	}
}

// A halt is why a plan cannot go on without an order. Any other error is the server's own, and may pass.
type halt struct{ error }

func (s *Planner) advance(ctx context.Context, engagementID string) error {
	found := reports{}
	if err := found.readAhead(ctx, s.db.Queries, engagementID); err != nil {
		return err
	}
	// A halt undoes what the stage has queued so far, and so is recorded apart.
	var halted []string
	err := s.whileDue(ctx, engagementID, func(w *walk, runs []run) error {
		w.found, halted = found, idsOf(runs)
		return w.goOn(ctx, runs)
	})
	reason, isHalt := errors.AsType[halt](err)
	if !isHalt {
		return err
	}
	return s.whileDue(ctx, engagementID, func(w *walk, runs []run) error {
		if !slices.Equal(idsOf(runs), halted) { // it was ordered again meanwhile
			return nil
		}
		return Interrupt(ctx, w.tx, reason.Error())
	})
}

// whileDue calls f under the engagement's lock, if its plan is then still between two stages.
func (s *Planner) whileDue(ctx context.Context, engagementID string, f func(*walk, []run) error) error {
	return s.db.Edit(ctx, txn.System, engagementID, func(tx *txn.Tx) error {
		p, err := Latest(ctx, tx.Queries, engagementID)
		if err != nil || p.State != engagement.PlanRunning || tx.Engagement.State != engagement.Open {
			return err
		}
		runs, err := runsOf(ctx, tx.Queries, p)
		if err != nil || slices.ContainsFunc(runs, func(r run) bool { return !r.State.Final() }) {
			return err
		}
		return f(&walk{Planner: s, tx: tx, plan: p}, runs)
	})
}

// goOn queues the next stage, in the name of whoever ordered the plan.
func (w *walk) goOn(ctx context.Context, runs []run) error {
	for _, r := range runs {
		if why := r.shortfall(); why != "" {
			return halt{fmt.Errorf("%s (%s) %s", r.Step, r.ID, why)}
		}
		if err := w.learn(ctx, r); err != nil {
			return err
		}
	}
	if err := w.readScopes(ctx); err != nil {
		return err
	}
	err := w.goOnAsOrderer(ctx)
	if code := engagement.CodeOf(err); code != "" && code != engagement.CodeUnavailable {
		return halt{fmt.Errorf("its next stage was refused: %s", err.Error())}
	}
	return err
}

func (w *walk) goOnAsOrderer(ctx context.Context) error {
	if w.plan.Stage < len(plan.Stages(w.planned)) {
		w.tx.Actor = engagement.Actor{ID: w.plan.ActorID}
		if err := identity.Confirm(ctx, w.tx, engagement.Operator); err != nil {
			return err
		}
		// A stage that waited for a worker would be set going by its return.
		if _, err := w.senders(ctx); err != nil {
			return err
		}
	}
	return w.next(ctx)
}
