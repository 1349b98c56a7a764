package server

import (
	"context"
	"errors"
	"math"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/policies"
	"engage/scope"
)

// admitScope reads a scope file and puts it to the policies.
func (s *Server) admitScope(ctx context.Context, source string, start policies.Start) (*scope.Scope, []scope.Problem, error) {
	sc, err := parseScope(source)
	if err != nil {
		return nil, nil, err
	}
	start.Now = clock()
	if err := s.policies.AdmitStart(ctx, sc, start); err != nil {
		return nil, nil, scopeRefusal(err)
	}
	return sc, sc.Protect(s.config.Protected...).Notices, nil
}

func policyActor(a engagement.Actor, engagementID string) policies.Actor {
	return policies.Actor{Name: a.Name, Role: string(a.RoleIn(engagementID))}
}

// openScope returns the revision in force, if the engagement may send now.
func (ed *edit) openScope(ctx context.Context) (*scope.Scope, error) {
	if ed.e.State != engagement.Open {
		return nil, notOpen(ed.e)
	}
	sc, err := ed.scope(ctx)
	if err != nil {
		return nil, err
	}
	switch window := windowOf(sc, ed.e, ed.now); {
	case window.Open:
		return sc, nil
	case window.Changes.IsZero():
		return nil, engagement.Refuse(engagement.CodeOutsideWindow, "the window of %s has closed for good; only an amendment opens it again", ed.e.Name)
	default:
		refusal := engagement.Refuse(engagement.CodeOutsideWindow, "the window of %s is closed until %s", ed.e.Name, window.Changes.Format(time.RFC3339))
		return nil, later(refusal, window.Changes.Sub(ed.now))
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
func (ed *edit) admit(ctx context.Context, sc *scope.Scope, w work) error {
	budget := ed.actor.Budget
	metered := budget != engagement.Budget{}
	if metered {
		// A token may hold in several engagements, whose locks do not order its requests.
		if err := ed.LockActor(ctx, ed.actor.ID); err != nil {
			return err
		}
	}
	used, err := ed.Usage(ctx, ed.e.ID, ed.actor.ID, metered)
	if err != nil {
		return err
	}
	used.VMSeconds = math.Ceil(used.VMSeconds)
	if budget.VMSeconds > 0 {
		if w.longer > 0 && w.vm.ActorID != ed.actor.ID {
			return engagement.Refuse(engagement.CodeForbidden, "a token with a budget extends only its own VMs")
		}
		// A VM's keeper ends it when its time to live is over, so that is what is
		// set aside. The last of a budget need not cover a run's grace as well.
		if left := seconds(float64(budget.VMSeconds) - used.VMSeconds); w.vms > 0 && !w.vm.Kept {
			w.vm.TTL = min(w.vm.TTL, max(left, w.timeout))
		}
	}
	if w.vms == 0 {
		budget.VMs = 0
	}
	err = ed.server.policies.AdmitRun(ctx, sc, policies.Run{
		Actor: policyActor(ed.actor, ed.e.ID), Kind: w.kind, Command: w.argv, Toolkit: w.vm.Toolkit, Timeout: w.timeout, Reason: w.reason, Count: w.vms,
		VMTime: w.longer + time.Duration(w.vms)*w.vm.TTL,
		Budget: policies.Usage(budget), Used: policies.Usage{Runs: used.Runs, VMs: used.VMs, VMSeconds: int(used.VMSeconds)},
	})
	if denied, ok := errors.AsType[*policies.Refusal](err); ok {
		refusal := engagement.Refuse(engagement.Code(denied.Code), "%s", denied.Reason)
		if denied.Code == policies.CodeBudget && used.VMs > 0 && (budget.Runs == 0 || used.Runs < budget.Runs) {
			return later(refusal, 29*time.Second) // a VM that ends gives back its place, and the time that it did not use
		}
		return refusal
	}
	if err != nil || w.vms == 0 || w.kind == policies.KindPlan {
		return err
	}
	if used.Queued+w.vms > maxQueued {
		return later(engagement.Refuse(engagement.CodeBusy, "%s has %d VMs waiting for a worker, and the limit is %d", ed.e.Name, used.Queued, maxQueued), 29*time.Second)
	}
	d := demand{scope: sc, machine: w.vm.Machine}
	if w.snapshot != nil {
		d.holder = w.snapshot.Worker
	}
	_, err = ed.ableWorkers(ctx, d)
	return err
}

func (ed *edit) ableWorkers(ctx context.Context, d demand) (fleet, error) {
	f, err := loadFleet(ctx, ed.Queries)
	if err != nil {
		return nil, err
	}
	return f.able(d)
}
