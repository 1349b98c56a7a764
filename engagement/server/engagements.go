package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/policies"
	"engage/scope"
)

// Start admits a scope, opens its engagement and queues its plan.
func (s *Server) Start(ctx context.Context, a engagement.Actor, file engagement.ScopeFile) (opening engagement.Opening, err error) {
	if err := needs(a, engagement.Operator); err != nil {
		return opening, err
	}
	sc, notices, err := s.admitScope(ctx, file.Scope, policies.Start{Actor: policyActor(a, "")})
	if err != nil {
		return opening, err
	}
	second, err := s.seconded(ctx, a, proposal{kind: engagement.ForStart, name: sc.Name, file: file})
	if err != nil {
		return opening, err
	}
	err = s.transact(ctx, a, func(ed *edit) error {
		ed.e = &store.Engagement{Epoch: 1, Engagement: engagement.Engagement{
			ID: newID("eng"), Name: sc.Name, State: engagement.Open, Started: ed.now, StartedBy: a.Name,
		}}
		if err := ed.AddEngagement(ctx, ed.e); errors.Is(err, store.ErrExists) {
			return engagement.Refuse(engagement.CodeExists, "the engagement %s exists, and nothing was sent; change its scope with `engage amend %[1]s FILE`, or choose another name", sc.Name)
		} else if err != nil {
			return err
		}
		if err := ed.record(ctx, ledger.KindStarted, ed.e.ID, fields{"name": sc.Name}); err != nil {
			return err
		}
		if err := ed.spend(ctx, second); err != nil {
			return err
		}
		if err := ed.addRevision(ctx, file, sc); err != nil {
			return err
		}
		if err := ed.SaveEngagement(ctx, ed.e); err != nil {
			return err
		}
		opening, err = ed.queuePlan(ctx, sc)
		return err
	})
	if err == nil {
		opening.Notices = append(opening.Notices, notices...)
		s.findRoutes(ctx, sc, opening.Senders)
	}
	return opening, err
}

// Engagements lists the engagements in which the actor has a role.
func (s *Server) Engagements(ctx context.Context, a engagement.Actor, p engagement.Paging) (engagement.Page[engagement.Engagement], error) {
	return s.db.Engagements(ctx, a.Role != "", slices.Collect(maps.Keys(a.Roles)), p)
}

// Status returns an engagement at a glance, with its verdict so far.
func (s *Server) Status(ctx context.Context, a engagement.Actor, name string) (engagement.Status, error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (status engagement.Status, err error) {
		if e.State == engagement.Purged {
			return s.purgedStatus(ctx, e)
		}
		sc, err := s.scopeAt(ctx, s.db.Queries, e.ID, e.Revision)
		if err != nil {
			return status, err
		}
		tally, err := s.db.Tally(ctx, e.ID)
		if err != nil {
			return status, err
		}
		verdict, err := verdictOf(ctx, s.db.Queries, e.ID)
		return engagement.Status{
			Engagement: e.Engagement,
			Client:     sc.Authorization.Client, Reference: sc.Authorization.Reference, Objective: sc.Objective,
			Uplink: uplinkOf(sc), Window: windowOf(sc, e, clock()), Limits: sc.Limits, Verdict: verdict,
			Runs: tally.Runs, VMs: tally.VMs, Services: tally.Services, Findings: tally.Findings,
		}, err
	})
}

func uplinkOf(sc *scope.Scope) string { return cmp.Or(sc.Uplink, scope.HostUplink) }

func windowOf(sc *scope.Scope, e *store.Engagement, now time.Time) (w engagement.Window) {
	w.Open, w.Changes = sc.Window.At(now, e.Started)
	return w
}
