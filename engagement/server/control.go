package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/policies"
)

// Amend puts a new scope file in force, for running VMs too.
func (s *Server) Amend(ctx context.Context, a engagement.Actor, name string, file engagement.ScopeFile) (engagement.Change, error) {
	e, err := s.engagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return engagement.Change{}, err
	}
	sc, notices, err := s.admitScope(ctx, file.Scope, policies.Start{Actor: policyActor(a, e.ID), Amend: true})
	if err != nil {
		return engagement.Change{}, err
	}
	if sc.Name != name {
		return engagement.Change{}, engagement.Refuse(engagement.CodeInvalid, "this scope is for %s, not for %s; an amendment keeps the name", sc.Name, name)
	}
	second, err := s.seconded(ctx, a, proposal{kind: engagement.ForAmendment, realm: e.ID, name: name, file: file})
	if err != nil {
		return engagement.Change{}, err
	}
	change, err := s.change(ctx, a, e.ID, func(ed *edit) error {
		if ed.e.State.Final() {
			return notOpen(ed.e)
		}
		if err := ed.spend(ctx, second); err != nil {
			return err
		}
		if err := ed.addRevision(ctx, file, sc); err != nil {
			return err
		}
		return ed.endUnfit(ctx, sc)
	})
	change.Notices = notices
	return change, err
}

// Pause shuts an engagement's networks and freezes its VMs.
func (s *Server) Pause(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.shift(ctx, a, engagement.Agent, name, engagement.Paused, reason)
}

// Resume undoes Pause or Stop.
func (s *Server) Resume(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.shift(ctx, a, engagement.Operator, name, engagement.Open, reason)
}

// Stop ends an engagement's runs and VMs, and keeps its snapshots.
func (s *Server) Stop(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.shift(ctx, a, engagement.Agent, name, engagement.Stopped, reason)
}

// CloseEngagement stops an engagement for good, and destroys its snapshots and secrets.
func (s *Server) CloseEngagement(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.shift(ctx, a, engagement.Operator, name, engagement.Closed, reason)
}

// restraint orders the states by how much they forbid.
var restraint = []engagement.State{engagement.Open, engagement.Paused, engagement.Stopped, engagement.Closed, engagement.Purged}

func (s *Server) shift(ctx context.Context, a engagement.Actor, role engagement.Role, name string, to engagement.State, reason string) (engagement.Change, error) {
	e, err := s.engagementFor(ctx, a, role, name)
	if err != nil {
		return engagement.Change{}, err
	}
	change, err := s.change(ctx, a, e.ID, func(ed *edit) error { return ed.shift(ctx, to, reason) })
	if err != nil || to == engagement.Open || to == engagement.Paused {
		return change, err
	}
	// The traffic has stopped. Give the workers that answer a moment more, so
	// that the caller finds the runs ended and the record sealed.
	return change, s.hub.poll(ctx, e.ID, 20*time.Second, func() (bool, error) {
		vms, err := s.db.LiveVMs(ctx, e.ID)
		return !slices.ContainsFunc(vms, func(v *store.VM) bool {
			return v.Ending != "" && slices.ContainsFunc(change.Workers, func(c engagement.Confirmation) bool { return c.Worker == v.Worker && c.Confirmed })
		}), err
	})
}

// shift changes the engagement's state. Asking for restraint never fails, and
// never loosens: pausing what is stopped leaves it stopped.
func (ed *edit) shift(ctx context.Context, to engagement.State, reason string) error {
	switch {
	case to == engagement.Open:
		if err := ed.mayResume(ctx); err != nil || ed.e.State == engagement.Open {
			return err
		}
	case slices.Index(restraint, to) <= slices.Index(restraint, ed.e.State):
		return nil
	}
	ed.e.State, ed.e.StateReason = to, reason
	kind := "engagement." + string(to)
	if to == engagement.Open {
		kind, ed.e.StateReason = ledger.KindResumed, ""
	}
	if err := ed.record(ctx, kind, ed.e.ID, fields{"reason": reason}); err != nil || to == engagement.Open || to == engagement.Paused {
		return err
	}

	if err := ed.revokeAll(ctx); err != nil {
		return err
	}
	vms, err := ed.LiveVMs(ctx, ed.e.ID)
	if err != nil {
		return err
	}
	for _, v := range vms {
		if err := ed.orderEnd(ctx, v, "the engagement was "+string(to)+" by "+ed.actor.Name); err != nil {
			return err
		}
	}
	if to.Final() {
		return cmp.Or(ed.destroySnapshots(ctx), ed.DestroySecrets(ctx, ed.e.ID))
	}
	return nil
}

func (ed *edit) mayResume(ctx context.Context) error {
	if ed.e.State.Final() {
		return notOpen(ed.e)
	}
	sc, err := ed.scope(ctx)
	if err != nil {
		return err
	}
	if nearlySpent(sc, ed.e) {
		return engagement.Refuse(engagement.CodeBudget, "%s has sent all of its limits.total_egress; raise that with `engage amend` first", ed.e.Name)
	}
	return nil
}

// notOpen is the refusal of work by an engagement that is not open.
func notOpen(e *store.Engagement) error {
	why := ""
	if e.StateReason != "" {
		why = " (" + e.StateReason + ")"
	}
	if e.State.Final() {
		return engagement.Refuse(engagement.CodeClosed, "%s is %s, which is final", e.Name, e.State)
	}
	code := engagement.CodePaused
	if e.State == engagement.Stopped {
		code = engagement.CodeStopped
	}
	return later(engagement.Refuse(code, "%s is %s%s; an operator can resume it", e.Name, e.State, why), 59*time.Second)
}
