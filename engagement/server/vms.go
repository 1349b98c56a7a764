package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/images"
	"engage/policies"
	"engage/scope"
)

// endWait is how long a caller who ends something waits to see it ended.
const endWait = 20 * time.Second

// CreateVMs queues VMs that stay: fresh ones, or forks of a snapshot.
func (s *Server) CreateVMs(ctx context.Context, a engagement.Actor, name string, req engagement.VMRequest) (vms []engagement.VM, err error) {
	e, err := s.engagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return nil, err
	}
	err = s.edit(ctx, a, e.ID, func(ed *edit) error {
		sc, err := ed.openScope(ctx)
		if err != nil {
			return err
		}
		v, snap, err := ed.newVM(ctx, sc, req.Machine, req.Labels)
		if err != nil {
			return err
		}
		if err := ed.checkSecrets(ctx, req.Secrets, textsOf(engagement.ExecRequest{Labels: req.Labels, Reason: req.Reason})...); err != nil {
			return err
		}
		v.Kept, v.Secrets = true, req.Secrets
		if v.TTL, err = bounded(req.TTLSeconds, sc.Limits.VMTTL, "vm_ttl"); err != nil {
			return err
		}
		w := work{kind: policies.KindVM, vm: v, vms: max(req.Count, 1), snapshot: snap, timeout: v.TTL, reason: req.Reason}
		if snap != nil {
			w.kind = policies.KindFork
		}
		if err := ed.admit(ctx, sc, w); err != nil {
			return err
		}
		for range w.vms {
			v.ID = newID("vm")
			if err := ed.queueVM(ctx, v, snap, req.Reason); err != nil {
				return err
			}
			vms = append(vms, v.VM)
		}
		return nil
	})
	return vms, err
}

// newVM fills in the VM that a caller describes, and returns the snapshot that it forks, if any.
func (ed *edit) newVM(ctx context.Context, sc *scope.Scope, m engagement.Machine, labels map[string]string) (v *store.VM, snap *store.Snapshot, err error) {
	if err := checkLabels(labels); err != nil {
		return nil, nil, err
	}
	if err := spellOut(&m, sc); err != nil {
		return nil, nil, err
	}
	if m.Scope != "" {
		if err := checkNarrowing(m.Scope); err != nil {
			return nil, nil, err
		}
	}
	if m.Snapshot != "" {
		if snap, err = ed.forkable(ctx, &m); err != nil {
			return nil, nil, err
		}
	}
	if err := checkRecording(sc, m, snap); err != nil {
		return nil, nil, err
	}
	m.Toolkit = cmp.Or(m.Toolkit, sc.Toolkit, images.Default)
	m.MemoryMiB, m.CPUs, m.DiskMiB = cmp.Or(m.MemoryMiB, 512), cmp.Or(m.CPUs, 1), cmp.Or(m.DiskMiB, 2048)
	return &store.VM{EngagementID: ed.e.ID, ActorID: ed.actor.ID, VM: engagement.VM{
		ID: newID("vm"), Engagement: ed.e.Name, Machine: m, Labels: labels, Actor: ed.actor.Name, State: engagement.VMQueued, Created: ed.now,
	}}, snap, nil
}

// queueVM stores a VM, with a run for each command that its snapshot has running.
func (ed *edit) queueVM(ctx context.Context, v *store.VM, snap *store.Snapshot, reason string) error {
	if err := ed.AddVM(ctx, v); err != nil {
		return err
	}
	err := ed.record(ctx, ledger.KindVMQueued, v.ID, fields{"machine": v.Machine, "kept": v.Kept, "ttl_seconds": v.TTL.Seconds(), "reason": reason})
	if err != nil || snap == nil {
		return err
	}
	for _, id := range snap.Running {
		r, err := ed.Run(ctx, id)
		if err != nil {
			return err
		}
		req := engagement.ExecRequest{Command: r.Command, Labels: r.Labels, Reason: "continues " + id + " after a fork"}
		req.Secrets = nil // it has them already
		if _, err := ed.queueRun(ctx, v, req, origin{continues: cmp.Or(r.Continues, id)}); err != nil {
			return err
		}
	}
	return nil
}

// editVM runs f on a VM, for an agent, under its engagement's lock.
func (s *Server) editVM(ctx context.Context, a engagement.Actor, id string, f func(*edit, *store.VM) error) error {
	v, err := s.vmFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return s.edit(ctx, a, v.EngagementID, func(ed *edit) error {
		if v, err = ed.VM(ctx, id); err != nil {
			return err
		}
		return f(ed, v)
	})
}

// usable refuses a VM that takes no more commands.
func usable(v *store.VM) error {
	switch {
	case !v.Kept:
		return engagement.Refuse(engagement.CodeConflict, "%s belongs to a single run; make one that stays with `engage vm create`", v.ID)
	case v.State.Final() || v.Ending != "":
		return engagement.Refuse(engagement.CodeConflict, "%s has ended: %s", v.ID, cmp.Or(v.StateReason, v.Ending))
	}
	return nil
}

// running refuses a VM whose guest cannot be reached now.
func running(v *store.VM) error {
	if err := usable(v); err != nil || v.State == engagement.VMRunning {
		return err
	}
	return later(engagement.Refuse(engagement.CodeBusy, "%s has not started yet", v.ID), time.Second)
}

// VM returns a VM. If it has not started, it waits up to the given time for that.
func (s *Server) VM(ctx context.Context, a engagement.Actor, id string, wait time.Duration) (engagement.VM, error) {
	if _, err := s.vmFor(ctx, a, engagement.Viewer, id); err != nil {
		return engagement.VM{}, err
	}
	return s.awaitVM(ctx, id, wait, func(state engagement.VMState) bool { return state == engagement.VMRunning || state.Final() })
}

func (s *Server) awaitVM(ctx context.Context, id string, wait time.Duration, done func(engagement.VMState) bool) (vm engagement.VM, err error) {
	err = s.hub.poll(ctx, id, wait, func() (bool, error) {
		v, err := s.db.VM(ctx, id)
		if err != nil {
			return false, err
		}
		vm = v.VM
		return done(v.State), nil
	})
	return vm, err
}

// VMs lists an engagement's VMs.
func (s *Server) VMs(ctx context.Context, a engagement.Actor, name string, f engagement.VMFilter) (engagement.Page[engagement.VM], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (page engagement.Page[engagement.VM], err error) {
		labels, err := parseLabels(f.Labels)
		if err != nil {
			return page, err
		}
		return s.db.VMs(ctx, e.ID, f, labels)
	})
}

// RemoveVM ends a VM, and waits a while for its worker to say that it has.
// Its runs and flows stay.
func (s *Server) RemoveVM(ctx context.Context, a engagement.Actor, id string) (engagement.VM, error) {
	err := s.editVM(ctx, a, id, func(ed *edit, v *store.VM) error {
		if v.State.Final() || v.Ending != "" {
			return nil
		}
		if err := ed.record(ctx, "vm.removed", id, nil); err != nil {
			return err
		}
		return ed.orderEnd(ctx, v, "removed by "+a.Name)
	})
	if err != nil {
		return engagement.VM{}, err
	}
	return s.awaitVM(ctx, id, endWait, engagement.VMState.Final)
}

// ExtendVM gives a VM a new time to live, counted from now.
func (s *Server) ExtendVM(ctx context.Context, a engagement.Actor, id string, req engagement.Extension) (vm engagement.VM, err error) {
	// The new time is counted against the budget before the worker hears of it.
	var ttl time.Duration
	err = s.editVM(ctx, a, id, func(ed *edit, v *store.VM) error {
		sc, err := ed.scope(ctx)
		if err = cmp.Or(err, running(v)); err != nil {
			return err
		}
		if ttl, err = bounded(req.TTLSeconds, sc.Limits.VMTTL, "vm_ttl"); err != nil {
			return err
		}
		total := ed.now.Sub(*v.Started) + ttl
		if err := ed.admit(ctx, sc, work{kind: policies.KindVM, vm: v, timeout: ttl, longer: max(0, total-v.TTL)}); err != nil {
			return err
		}
		v.TTL, vm = max(v.TTL, total), v.VM
		return ed.SaveVM(ctx, v)
	})
	if err != nil {
		return vm, err
	}
	expires, err := bus.Call(ctx, s.bus, vm.Worker, wire.ExtendVM, wire.Extension{VM: id, TTL: ttl})
	if err != nil {
		return vm, err
	}
	ctx = context.WithoutCancel(ctx)
	err = s.editVM(ctx, a, id, func(ed *edit, v *store.VM) error {
		v.Expires, v.TTL = &expires, max(v.TTL, expires.Sub(*v.Started)) // the worker may have heard another extension last
		vm = v.VM
		return errors.Join(ed.SaveVM(ctx, v), ed.record(ctx, "vm.extended", id, fields{"expires": expires}))
	})
	return vm, err
}

// endUnfit ends the VMs that an amended scope would not have started.
func (ed *edit) endUnfit(ctx context.Context, sc *scope.Scope) error {
	if sc.Isolation != scope.IsolationHardware {
		return nil
	}
	vms, err := ed.LiveVMs(ctx, ed.e.ID)
	for _, v := range vms {
		platform := v.Platform
		if platform == nil && v.Worker != "" { // it is offered or starting, and will be what its worker is
			platform = &engagement.Platform{}
			if w, err := ed.Worker(ctx, v.Worker); err == nil {
				platform = &w.Offer.Platform
			}
		}
		if platform != nil && platform.Isolation != engagement.Hardware {
			err = errors.Join(err, ed.orderEnd(ctx, v, "the scope now demands hardware isolation"))
		}
	}
	return err
}
