package control

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/policies"
	"engage/policies/impact"
	"engage/scope"
)

// A work is something that an actor asks to have done in a VM, or with new ones.
type work struct {
	kind policies.Kind
	// vm is where it is done, and vms is how many such are to be made.
	vm       *store.VM
	vms      int
	snapshot *store.Snapshot
	argv     []string
	timeout  time.Duration
	reason   string
	// judged is what says which impact it has.
	judged impact.Command
	// longer is the time that is to be added to vm's life.
	longer time.Duration
	// continued is set for a command that a fork takes over from its snapshot.
	continued bool
	// shell is set for a command that lasts as long as vm, whatever timeout says.
	shell bool
	// claimed is set when a worker takes work that passed the gate as it was queued.
	claimed bool
	// entry goes into the log, for work that leaves no run or VM behind.
	entry *entry
}

type entry struct {
	kind, subject string
	data          any
}

// admit is the gate. Whatever touches a VM passes it, under the engagement's
// lock, so that nothing it has checked can change before the work is stored.
// What only ends things (cancel, remove, prune, pause, stop) needs no gate.
func (s *Control) admit(ctx context.Context, tx *txn.Tx, sc *scope.Scope, w work) error {
	// The caller's token may have been revoked while it waited for the lock.
	if err := identity.Confirm(ctx, tx, engagement.Agent); err != nil {
		return err
	}
	if tx.Engagement.State != engagement.Open {
		return txn.NotOpen(tx.Engagement)
	}
	// A plan may be queued ahead of its window, and waits for it.
	if w.kind != policies.KindPlan || w.claimed {
		if err := txn.MaySend(sc, tx.Engagement, tx.Now); err != nil {
			return err
		}
	}
	if err := mayEnter(ctx, tx, w); err != nil {
		return err
	}
	used, err := s.withinPolicy(ctx, tx, sc, w)
	if err != nil {
		return err
	}
	if err := hasWorker(ctx, tx, sc, w, used.Queued); err != nil {
		return err
	}
	if w.entry == nil {
		return nil
	}
	return tx.Record(ctx, w.entry.kind, w.entry.subject, w.entry.data)
}

// mayEnter refuses a VM that cannot take the work, and keeps an agent out of a
// person's VM and its snapshots, which hold that person's logins and secrets.
func mayEnter(ctx context.Context, tx *txn.Tx, w work) (err error) {
	v := w.vm
	if w.snapshot != nil {
		if v, err = tx.VM(ctx, w.snapshot.VM); err != nil {
			return fmt.Errorf("reading the VM of %s: %w", w.snapshot.ID, err)
		}
	}
	if !v.Shared && v.ActorID != tx.Actor.ID && isAgent(tx) {
		return engagement.Refuse(engagement.CodeForbidden, "%s belongs to %s, who has not shared it; an agent can use neither it nor its snapshots", v.ID, v.Actor)
	}
	switch {
	case w.vms > 0, w.continued, w.claimed, w.kind == policies.KindInput:
		return nil
	case w.kind == policies.KindExec:
		return txn.Usable(v)
	}
	return txn.Running(v)
}

func isAgent(tx *txn.Tx) bool { return !tx.Actor.RoleIn(tx.Engagement.ID).Covers(engagement.Operator) }

// PolicyActor is an actor as the policies see it.
func PolicyActor(a engagement.Actor, engagementID string) policies.Actor {
	return policies.Actor{Name: a.Name, Role: string(a.RoleIn(engagementID))}
}

// withinPolicy puts the work to the policies, with the actor's budget and what it has used.
func (s *Control) withinPolicy(ctx context.Context, tx *txn.Tx, sc *scope.Scope, w work) (*store.Usage, error) {
	budget, used, err := budgetFor(ctx, tx, w)
	if err != nil {
		return nil, err
	}
	if w.shell {
		w.timeout = w.vm.TTL
	}
	assessed := assess(sc, w)
	err = s.policies.AdmitRun(ctx, sc, policies.Run{
		Actor: PolicyActor(tx.Actor, tx.Engagement.ID), Kind: w.kind, Command: w.argv, Toolkit: w.vm.Toolkit, Timeout: w.timeout, Reason: w.reason, Count: w.vms, Shell: w.shell,
		VMTime: w.longer + time.Duration(w.vms)*w.vm.TTL, Impact: assessed.Class, Critical: assessed.critical,
		Budget: policies.Usage(budget), Used: policies.Usage{Runs: used.Runs, VMs: used.VMs, VMSeconds: int(used.VMSeconds)},
	})
	denied, ok := errors.AsType[*policies.Refusal](err)
	if !ok {
		return used, err
	}
	if denied.Code == policies.CodeApproval {
		return used, needsPerson(ctx, tx, w, assessed, denied.Reason)
	}
	refusal := engagement.Refuse(engagement.Code(denied.Code), "%s", denied.Reason)
	if denied.Code == policies.CodeBudget && used.VMs > 0 && (budget.Runs == 0 || used.Runs < budget.Runs) {
		return nil, txn.Later(refusal, 29*time.Second) // a VM that ends gives back its place, and the time that it did not use
	}
	return nil, refusal
}

// budgetFor returns the part of the actor's budget that bears on the work, and what is used of it.
func budgetFor(ctx context.Context, tx *txn.Tx, w work) (budget engagement.Budget, used *store.Usage, err error) {
	if w.claimed {
		return budget, &store.Usage{}, nil // its part was set aside as it was queued
	}
	budget = tx.Actor.Budget
	metered := budget != engagement.Budget{}
	if metered {
		// A token may hold in several engagements, whose locks do not order its requests.
		if err := tx.LockActor(ctx, tx.Actor.ID); err != nil {
			return budget, nil, err
		}
	}
	if used, err = tx.Usage(ctx, tx.Engagement.ID, tx.Actor.ID, metered); err != nil {
		return budget, nil, fmt.Errorf("reading what %s has used: %w", tx.Actor.Name, err)
	}
	used.VMSeconds = math.Ceil(used.VMSeconds)
	if budget.VMSeconds > 0 {
		if w.longer > 0 && w.vm.ActorID != tx.Actor.ID {
			return budget, nil, engagement.Refuse(engagement.CodeForbidden, "a token with a budget extends only its own VMs")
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
	return budget, used, nil
}

// Usage returns the actor's budget, and what it has used as the gate counts that.
func (s *Reader) Usage(ctx context.Context, a engagement.Actor) (u engagement.Usage, err error) {
	used, err := s.db.Usage(ctx, "", a.ID, true)
	if err != nil {
		return u, fmt.Errorf("reading what %s has used: %w", a.Name, err)
	}
	u.Budget, u.Used.Runs, u.Used.VMs, u.Used.VMSeconds = a.Budget, used.Runs, used.VMs, int(math.Ceil(used.VMSeconds))
	return u, nil
}

// hasWorker checks that new VMs have somewhere to go.
func hasWorker(ctx context.Context, tx *txn.Tx, sc *scope.Scope, w work, queued int) error {
	if w.vms == 0 || w.claimed || w.kind == policies.KindPlan {
		return nil
	}
	if queued+w.vms > maxQueued {
		return txn.Later(engagement.Refuse(engagement.CodeBusy, "%s has %d VMs waiting for a worker, and the limit is %d", tx.Engagement.Name, queued, maxQueued), 29*time.Second)
	}
	workers, err := fleet.Load(ctx, tx.Queries)
	if err != nil {
		return err
	}
	_, err = workers.Able(fleet.Demand{Scope: sc, Machine: w.vm.Machine, Snapshot: w.snapshot})
	return err
}
