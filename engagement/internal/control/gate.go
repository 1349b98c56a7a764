package control

import (
	"context"
	"errors"
	"math"
	"time"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/policies"
	"engage/scope"
)

// PolicyActor is an actor as the policies see it.
func PolicyActor(a engagement.Actor, engagementID string) policies.Actor {
	return policies.Actor{Name: a.Name, Role: string(a.RoleIn(engagementID))}
}

// openScope returns the revision in force, if the engagement may send now.
func openScope(ctx context.Context, tx *txn.Tx) (*scope.Scope, error) {
	if tx.Engagement.State != engagement.Open {
		return nil, txn.NotOpen(tx.Engagement)
	}
	sc, err := tx.Scope(ctx)
	if err != nil {
		return nil, err
	}
	switch window := txn.WindowOf(sc, tx.Engagement, tx.Now); {
	case window.Open:
		return sc, nil
	case window.Changes.IsZero():
		return nil, engagement.Refuse(engagement.CodeOutsideWindow, "the window of %s has closed for good; only an amendment opens it again", tx.Engagement.Name)
	default:
		refusal := engagement.Refuse(engagement.CodeOutsideWindow, "the window of %s is closed until %s", tx.Engagement.Name, window.Changes.Format(time.RFC3339))
		return nil, txn.Later(refusal, window.Changes.Sub(tx.Now))
	}
}

// A work is something that an actor asks to have done.
type work struct {
	kind policies.Kind
	// vm is where it is done, and vms is how many such are to be made.
	vm       *store.VM
	vms      int
	snapshot *store.Snapshot
	argv     []string
	timeout  time.Duration
	reason   string
	// longer is the time that is to be added to vm's life.
	longer time.Duration
}

// admit puts work to the policies, and checks that new VMs have somewhere to go.
func (s *Control) admit(ctx context.Context, tx *txn.Tx, sc *scope.Scope, w work) error {
	budget := tx.Actor.Budget
	metered := budget != engagement.Budget{}
	if metered {
		// A token may hold in several engagements, whose locks do not order its requests.
		if err := tx.LockActor(ctx, tx.Actor.ID); err != nil {
			return err
		}
	}
	used, err := tx.Usage(ctx, tx.Engagement.ID, tx.Actor.ID, metered)
	if err != nil {
		return err
	}
	used.VMSeconds = math.Ceil(used.VMSeconds)
	if budget.VMSeconds > 0 {
		if w.longer > 0 && w.vm.ActorID != tx.Actor.ID {
			return engagement.Refuse(engagement.CodeForbidden, "a token with a budget extends only its own VMs")
		}
		// A VM's keeper ends it when its time to live is over, so that is what is
		// set aside. The last of a budget need not cover a run's grace as well.
		if left := txn.Seconds(float64(budget.VMSeconds) - used.VMSeconds); w.vms > 0 && !w.vm.Kept {
			w.vm.TTL = min(w.vm.TTL, max(left, w.timeout))
		}
	}
	if w.vms == 0 {
		budget.VMs = 0
	}
	err = s.policies.AdmitRun(ctx, sc, policies.Run{
		Actor: PolicyActor(tx.Actor, tx.Engagement.ID), Kind: w.kind, Command: w.argv, Toolkit: w.vm.Toolkit, Timeout: w.timeout, Reason: w.reason, Count: w.vms,
		VMTime: w.longer + time.Duration(w.vms)*w.vm.TTL,
		Budget: policies.Usage(budget), Used: policies.Usage{Runs: used.Runs, VMs: used.VMs, VMSeconds: int(used.VMSeconds)},
	})
	if denied, ok := errors.AsType[*policies.Refusal](err); ok {
		refusal := engagement.Refuse(engagement.Code(denied.Code), "%s", denied.Reason)
		if denied.Code == policies.CodeBudget && used.VMs > 0 && (budget.Runs == 0 || used.Runs < budget.Runs) {
			return txn.Later(refusal, 29*time.Second) // a VM that ends gives back its place, and the time that it did not use
		}
		return refusal
	}
	if err != nil || w.vms == 0 || w.kind == policies.KindPlan {
		return err
	}
	if used.Queued+w.vms > maxQueued {
		return txn.Later(engagement.Refuse(engagement.CodeBusy, "%s has %d VMs waiting for a worker, and the limit is %d", tx.Engagement.Name, used.Queued, maxQueued), 29*time.Second)
	}
	d := fleet.Demand{Scope: sc, Machine: w.vm.Machine}
	if w.snapshot != nil {
		d.Holder = w.snapshot.Worker
	}
	workers, err := fleet.Load(ctx, tx.Queries)
	if err != nil {
		return err
	}
	_, err = workers.Able(d)
	return err
}
