package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/control"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/planner"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// Pause shuts an engagement's networks and freezes its VMs.
func (s *Lifecycle) Pause(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.moveTo(ctx, a, engagement.Agent, name, engagement.Paused, reason)
}

// Resume undoes Pause or Stop.
func (s *Lifecycle) Resume(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.moveTo(ctx, a, engagement.Operator, name, engagement.Open, reason)
}

// Stop ends an engagement's runs and VMs, and keeps its snapshots.
func (s *Lifecycle) Stop(ctx context.Context, a engagement.Actor, name, reason string) (engagement.Change, error) {
	return s.moveTo(ctx, a, engagement.Agent, name, engagement.Stopped, reason)
}

// States orders the states by how much they forbid.
var States = []engagement.State{engagement.Open, engagement.Paused, engagement.Stopped, engagement.Closed, engagement.Purged}

func (s *Lifecycle) moveTo(ctx context.Context, a engagement.Actor, role engagement.Role, name string, to engagement.State, reason string) (engagement.Change, error) {
	e, err := s.db.EngagementFor(ctx, a, role, name)
	if err != nil {
		return engagement.Change{}, err
	}
	if to == engagement.Open {
		// Or what has yet to be paused would be so after the resume.
		if err := s.watch.Attend(ctx); err != nil {
			return engagement.Change{}, err
		}
	}
	set := func(ctx context.Context, tx *txn.Tx) error { return SetState(ctx, tx, to, reason) }
	change, err := s.db.Change(ctx, a, e.ID, func(tx *txn.Tx) error { return set(ctx, tx) })
	if errors.Is(err, pg.ErrFull) && (to == engagement.Paused || to == engagement.Stopped) {
		change = engagement.Change{Engagement: e.Engagement, Unrecorded: txn.Unrecorded}
		change.Workers, err = s.db.Hold(ctx, txn.Brake{Actor: a, EngagementID: e.ID, State: to, Reason: reason, Write: set})
		s.db.AsHeld(&change.Engagement)
		return change, err
	}
	if err != nil || to == engagement.Open || to == engagement.Paused {
		return change, err
	}
	// The traffic has stopped. Give the workers that answer a moment more, so
	// that the caller finds the runs ended and the record sealed.
	return change, s.db.Poll(ctx, e.ID, 20*time.Second, func() (bool, error) {
		vms, err := s.db.LiveVMs(ctx, e.ID)
		return !slices.ContainsFunc(vms, func(v *store.VM) bool {
			return v.Ending != "" && slices.ContainsFunc(change.Workers, func(c engagement.Confirmation) bool { return c.Worker == v.Worker && c.Confirmed })
		}), err
	})
}

// SetState changes the engagement's state. Asking for restraint never fails, and
// never loosens: pausing what is stopped leaves it stopped.
func SetState(ctx context.Context, tx *txn.Tx, to engagement.State, reason string) error {
	switch {
	case to == engagement.Open:
		if err := mayResume(ctx, tx); err != nil || tx.Engagement.State == engagement.Open {
			return err
		}
	case slices.Index(States, to) <= slices.Index(States, tx.Engagement.State):
		return nil
	}
	if err := tx.Conceal(ctx, &reason); err != nil {
		return err
	}
	tx.Engagement.State, tx.Engagement.StateReason = to, reason
	kind := "engagement." + string(to)
	if to == engagement.Open {
		kind, tx.Engagement.StateReason = ledger.KindResumed, ""
	}
	if err := tx.Record(ctx, kind, tx.Engagement.ID, txn.Fields{"reason": reason}); err != nil || to == engagement.Open || to == engagement.Paused {
		return err
	}

	if err := planner.Interrupt(ctx, tx, "the engagement was "+string(to)+" by "+tx.Actor.Name); err != nil {
		return err
	}
	if err := approvals.RevokeAll(ctx, tx, "the engagement was "+string(to)); err != nil {
		return err
	}
	vms, err := tx.LiveVMs(ctx, tx.Engagement.ID)
	if err != nil {
		return err
	}
	for _, v := range vms {
		if err := control.OrderEnd(ctx, tx, v, "the engagement was "+string(to)+" by "+tx.Actor.Name); err != nil {
			return err
		}
	}
	if to.Final() {
		return cmp.Or(control.DestroySnapshots(ctx, tx), tx.DestroySecrets(ctx, tx.Engagement.ID))
	}
	return nil
}

func mayResume(ctx context.Context, tx *txn.Tx) error {
	if tx.Engagement.State.Final() {
		return txn.NotOpen(tx.Engagement)
	}
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	if NearlySpent(sc, tx.Engagement) {
		return engagement.Refuse(engagement.CodeBudget, "%s has sent all of its limits.total_egress; amend the scope to raise that first", tx.Engagement.Name)
	}
	return nil
}

// NearlySpent reports whether what is left of the byte total may be too little
// for one more packet.
func NearlySpent(sc *scope.Scope, e *store.Engagement) bool {
	total := sc.Limits.TotalEgressBytes
	return total > 0 && total-e.BytesSent <= min(64<<10, total/2)
}
