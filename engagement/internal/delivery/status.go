package delivery

import (
	"context"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/intake"
	"engage/engagement/internal/planner"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Status returns an engagement at a glance, with its verdict so far.
func (s *Delivery) Status(ctx context.Context, a engagement.Actor, name string) (engagement.Status, error) {
	return txn.ViewAtOneMoment(ctx, s.db, a, name, func(ctx context.Context, e *store.Engagement) (status engagement.Status, err error) {
		if e.State == engagement.Purged {
			return purgedStatus(ctx, s.db, e)
		}
		sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
		if err != nil {
			return status, err
		}
		tally, err := s.db.Tally(ctx, e.ID)
		if err != nil {
			return status, err
		}
		plan, err := planner.Latest(ctx, s.db.Queries, e.ID)
		if err != nil {
			return status, err
		}
		shut, err := s.db.ShutHosts(ctx, e.ID)
		if err != nil {
			return status, err
		}
		verdict, err := intake.Verdict(ctx, s.db.Queries, e.ID)
		return engagement.Status{
			Engagement: e.Engagement,
			Client:     sc.Authorization.Client, Reference: sc.Authorization.Reference, Objective: sc.Objective,
			Uplink: fleet.UplinkOf(sc), Window: txn.WindowOf(sc, e, txn.Now()), Limits: sc.Limits, Verdict: verdict,
			ShutHosts: shut, Plan: plan.State, Runs: tally.Runs, VMs: tally.VMs, Services: tally.Services, Findings: tally.Findings,
		}, err
	})
}

// purgedStatus is the status of an engagement that has no scope any more.
func purgedStatus(ctx context.Context, db *txn.DB, e *store.Engagement) (engagement.Status, error) {
	purge, err := db.Purge(ctx, e.ID)
	return engagement.Status{Engagement: e.Engagement, Verdict: purge.Verdict, ShutHosts: []health.Shutdown{}, Runs: map[engagement.RunState]int{}, Findings: map[string]int{}}, err
}
