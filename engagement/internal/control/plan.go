package control

import (
	"context"
	"maps"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/txn"
	"engage/policies"
	"engage/scope"
	"engage/scope/plan"
)

// RunPlan queues the plan of the revision in force, as Start does.
func (s *Control) RunPlan(ctx context.Context, a engagement.Actor, name string) (opening engagement.Opening, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return opening, err
	}
	var sc *scope.Scope
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State != engagement.Open {
			return txn.NotOpen(tx.Engagement)
		}
		if sc, err = tx.Scope(ctx); err == nil {
			opening, err = s.QueuePlan(ctx, tx, sc)
		}
		return err
	})
	if err == nil {
		fleet.FindRoutes(ctx, s.bus, sc, opening.Senders)
	}
	return opening, err
}

// QueuePlan queues a run for each batch of the plan. They start one after
// another, while the window is open. If no worker could run one, none is queued.
func (s *Control) QueuePlan(ctx context.Context, tx *txn.Tx, sc *scope.Scope) (engagement.Opening, error) {
	sc, err := txn.Resolved(ctx, tx.Queries, tx.Engagement, sc)
	if err != nil {
		return engagement.Opening{}, err
	}
	schedule := plan.Of(sc.Protect(s.db.Protected...))
	opening := engagement.Opening{
		Engagement: tx.Engagement.Engagement, Window: txn.WindowOf(sc, tx.Engagement, tx.Now), Notices: []scope.Problem{}, Senders: []engagement.Sender{},
		Runs: []string{}, EstimatedSeconds: schedule.Estimate.Seconds(), Untested: schedule.Untested,
	}
	workers, err := fleet.Load(ctx, tx.Queries)
	if err != nil {
		return opening, err
	}
	for _, batch := range schedule.Batches {
		v, _, err := newVM(ctx, tx, sc, engagement.Machine{Toolkit: batch.Toolkit}, nil)
		if err != nil {
			return opening, err
		}
		v.Planned, v.TTL = true, batch.Timeout+runGrace
		if _, err := workers.Able(fleet.Demand{Scope: sc, Machine: v.Machine}); err != nil {
			return opening, err
		}
		if err := s.admit(ctx, tx, sc, work{kind: policies.KindPlan, vm: v, vms: 1, argv: batch.Argv, timeout: batch.Timeout}); err != nil {
			return opening, err
		}
		if err := queueVM(ctx, tx, v, ""); err != nil {
			return opening, err
		}
		req := engagement.ExecRequest{Command: engagement.Command{Argv: batch.Argv, TimeoutSeconds: batch.Timeout.Seconds()}}
		for _, path := range slices.Sorted(maps.Keys(batch.Files)) {
			req.Files = append(req.Files, engagement.File{Path: path, Data: []byte(batch.Files[path])})
		}
		run, err := queueRun(ctx, tx, v, req, origin{step: batch.Name})
		if err != nil {
			return opening, err
		}
		opening.Runs = append(opening.Runs, run.ID)
	}

	v, _, err := newVM(ctx, tx, sc, engagement.Machine{}, nil)
	if err != nil {
		return opening, err
	}
	able, _ := workers.Able(fleet.Demand{Scope: sc, Machine: v.Machine}) // with no plan, the engagement may open before its worker comes
	for _, c := range able {
		opening.Senders = append(opening.Senders, engagement.Sender{Worker: c.Name, Isolation: c.Offer.Platform.Isolation, Uplink: fleet.UplinkOf(sc)})
	}
	return opening, nil
}
