package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/engagement/internal/wire"
	"engage/images"
	"engage/policies"
	"engage/scope"
)

// endWait is how long a caller who ends something waits to see it ended.
const endWait = 20 * time.Second

// CreateVMs queues VMs that stay: fresh ones, or forks of a snapshot.
func (s *Control) CreateVMs(ctx context.Context, a engagement.Actor, name string, req engagement.VMRequest) (vms []engagement.VM, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return nil, err
	}
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		v, snap, err := newVM(ctx, tx, sc, req.Machine, req.Labels)
		if err != nil {
			return err
		}
		if err := s.vault.CheckSecrets(ctx, tx, req.Secrets, vault.TextsOf(engagement.ExecRequest{Labels: req.Labels, Reason: req.Reason})...); err != nil {
			return err
		}
		v.Kept, v.Secrets, v.Shared = true, req.Secrets, v.Shared || req.Shared
		if v.TTL, err = bounded(req.TTLSeconds, sc.Limits.VMTTL, "vm_ttl"); err != nil {
			return err
		}
		w := work{kind: policies.KindVM, vm: v, vms: max(req.Count, 1), snapshot: snap, timeout: v.TTL, reason: req.Reason}
		if snap != nil {
			w.kind = policies.KindFork
		}
		if err := s.admit(ctx, tx, sc, w); err != nil {
			return err
		}
		names, err := nameVMs(ctx, tx, req.Name, w.vms)
		if err != nil {
			return err
		}
		for _, name := range names {
			v.ID, v.Name = txn.NewID("vm"), name
			if err := queueVM(ctx, tx, v, req.Reason); err != nil {
				return err
			}
			if err := s.continueRuns(ctx, tx, sc, v, snap); err != nil {
				return err
			}
			vms = append(vms, v.VM)
		}
		return nil
	})
	return vms, err
}

// nameVMs returns the names of so many new VMs. Several that share one are numbered.
func nameVMs(ctx context.Context, tx *txn.Tx, name string, count int) ([]string, error) {
	names := make([]string, count)
	if name == "" {
		return names, nil
	}
	living, err := tx.LiveVMs(ctx, tx.Engagement.ID)
	if err != nil {
		return nil, fmt.Errorf("reading the VMs' names: %w", err)
	}
	for i := range names {
		if names[i] = name; count > 1 {
			names[i] = fmt.Sprintf("%s-%d", name, i+1)
		}
		if err := txn.CheckVMName(names[i]); err != nil {
			return nil, err
		}
		if j := slices.IndexFunc(living, func(v *store.VM) bool { return v.Name == names[i] }); j >= 0 {
			return nil, engagement.Refuse(engagement.CodeExists, "%s is the name of %s; choose another, or remove that VM", names[i], living[j].ID)
		}
	}
	return names, nil
}

// newVM fills in the VM that a caller describes, and returns the snapshot that it forks, if any.
func newVM(ctx context.Context, tx *txn.Tx, sc *scope.Scope, m engagement.Machine, labels map[string]string) (v *store.VM, snap *store.Snapshot, err error) {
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
		if m.Snapshot, err = txn.ExpandIn(ctx, tx.Queries, tx.Engagement.ID, m.Snapshot); err != nil {
			return nil, nil, err
		}
		if snap, err = forkable(ctx, tx, &m); err != nil {
			return nil, nil, err
		}
	}
	if err := checkRecording(sc, m, snap); err != nil {
		return nil, nil, err
	}
	m.Toolkit = cmp.Or(m.Toolkit, sc.Toolkit, images.Default)
	m.MemoryMiB, m.CPUs, m.DiskMiB = cmp.Or(m.MemoryMiB, 512), cmp.Or(m.CPUs, 1), cmp.Or(m.DiskMiB, 2048)
	return &store.VM{EngagementID: tx.Engagement.ID, ActorID: tx.Actor.ID, VM: engagement.VM{
		ID: txn.NewID("vm"), Engagement: tx.Engagement.Name, Machine: m, Labels: labels, Actor: tx.Actor.Name, Shared: isAgent(tx), State: engagement.VMQueued, Created: tx.Now,
	}}, snap, nil
}

func queueVM(ctx context.Context, tx *txn.Tx, v *store.VM, reason string) error {
	v.Reason = reason
	if err := tx.AddVM(ctx, v); err != nil {
		return err
	}
	return tx.Record(ctx, ledger.KindVMQueued, v.ID, txn.Fields{"name": v.Name, "machine": v.Machine, "kept": v.Kept, "shared": v.Shared, "ttl_seconds": v.TTL.Seconds(), "reason": reason})
}

// continueRuns queues a run in a fork for each command that its snapshot has running.
func (s *Control) continueRuns(ctx context.Context, tx *txn.Tx, sc *scope.Scope, v *store.VM, snap *store.Snapshot) error {
	if snap == nil {
		return nil
	}
	for _, id := range snap.Running {
		r, err := tx.Run(ctx, id)
		if err != nil {
			return fmt.Errorf("reading %s, which the snapshot has running: %w", id, err)
		}
		req := engagement.ExecRequest{Command: r.Command, Labels: r.Labels, Reason: "continues " + id + " after a fork"}
		req.Secrets = nil // it has them already
		req.TimeoutSeconds = min(req.TimeoutSeconds, sc.Limits.RunTimeout.Seconds())
		if err := s.admit(ctx, tx, sc, work{kind: policies.KindExec, vm: v, argv: req.Argv, judged: toJudge(req), timeout: txn.Seconds(req.TimeoutSeconds), reason: req.Reason, continued: true, shell: r.Shell}); err != nil {
			return err
		}
		if _, err := queueRun(ctx, tx, v, req, origin{continues: cmp.Or(r.Continues, id), shell: r.Shell}); err != nil {
			return err
		}
	}
	return nil
}

// editVM runs f on a VM, for an agent, under its engagement's lock.
func (s *Control) editVM(ctx context.Context, a engagement.Actor, id string, f func(*txn.Tx, *store.VM) error) error {
	v, err := s.db.VMFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return s.db.Edit(ctx, a, v.EngagementID, func(tx *txn.Tx) error {
		if v, err = tx.VM(ctx, id); err != nil {
			return err
		}
		return f(tx, v)
	})
}

// enter passes work in a VM that exists through the gate, and returns that VM.
func (s *Control) enter(ctx context.Context, a engagement.Actor, vmID string, w work) (*store.VM, error) {
	err := s.editVM(ctx, a, vmID, func(tx *txn.Tx, v *store.VM) error {
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		w.vm, w.reason = v, cmp.Or(w.reason, v.Reason)
		return s.admit(ctx, tx, sc, w)
	})
	return w.vm, err
}

// VM returns a VM. If it has not started, it waits up to the given time for that.
func (s *Reader) VM(ctx context.Context, a engagement.Actor, id string, wait time.Duration) (engagement.VM, error) {
	if _, err := s.db.VMFor(ctx, a, engagement.Viewer, id); err != nil {
		return engagement.VM{}, err
	}
	return s.awaitVM(ctx, id, wait, func(state engagement.VMState) bool { return state == engagement.VMRunning || state.Final() })
}

func (s *Reader) awaitVM(ctx context.Context, id string, wait time.Duration, done func(engagement.VMState) bool) (vm engagement.VM, err error) {
	err = s.db.Poll(ctx, id, wait, func() (bool, error) {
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
func (s *Reader) VMs(ctx context.Context, a engagement.Actor, name string, f engagement.VMFilter) (engagement.Page[engagement.VM], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.VM], err error) {
		labels, err := parseLabels(f.Labels)
		if err != nil {
			return page, err
		}
		return s.db.VMs(ctx, e.ID, f, labels)
	})
}

// RemoveVM ends a VM, and waits a while for its worker to say that it has.
// Its runs and flows stay.
func (s *Control) RemoveVM(ctx context.Context, a engagement.Actor, id string) (engagement.VM, error) {
	err := s.editVM(ctx, a, id, func(tx *txn.Tx, v *store.VM) error {
		if v.State.Final() || v.Ending != "" {
			return nil
		}
		if err := tx.Record(ctx, "vm.removed", id, nil); err != nil {
			return err
		}
		return OrderEnd(ctx, tx, v, "removed by "+a.Name)
	})
	if err != nil {
		return engagement.VM{}, err
	}
	return s.awaitVM(ctx, id, endWait, engagement.VMState.Final)
}

// ExtendVM gives a VM a new time to live, counted from now.
func (s *Control) ExtendVM(ctx context.Context, a engagement.Actor, id string, req engagement.Extension) (vm engagement.VM, err error) {
	// The new time is counted against the budget before the worker hears of it.
	var ttl time.Duration
	err = s.editVM(ctx, a, id, func(tx *txn.Tx, v *store.VM) error {
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		if ttl, err = bounded(req.TTLSeconds, sc.Limits.VMTTL, "vm_ttl"); err != nil {
			return err
		}
		total := tx.Now.Sub(*cmp.Or(v.Started, &tx.Now)) + ttl
		w := work{kind: policies.KindExtend, vm: v, timeout: total, longer: max(0, total-v.TTL), reason: v.Reason}
		w.entry = &entry{"vm.extend", id, txn.Fields{"ttl_seconds": ttl.Seconds()}}
		if err := s.admit(ctx, tx, sc, w); err != nil {
			return err
		}
		if v.Expires != nil && tx.Now.Add(ttl).Before(*v.Expires) && !req.Shorten {
			left := v.Expires.Sub(tx.Now).Round(time.Second)
			return engagement.Refuse(engagement.CodeConflict, "%s has %v left, so %v from now would end it sooner; give a longer time, or ask to shorten it", id, left, ttl)
		}
		v.TTL, vm = max(v.TTL, total), v.VM
		return tx.SaveVM(ctx, v)
	})
	if err != nil {
		return vm, err
	}
	expires, err := bus.Call(ctx, s.bus, vm.Worker, wire.ExtendVM, wire.Extension{VM: id, TTL: ttl})
	if err != nil {
		return vm, err
	}
	ctx = context.WithoutCancel(ctx)
	err = s.editVM(ctx, a, id, func(tx *txn.Tx, v *store.VM) error {
		v.Expires, v.TTL = &expires, max(v.TTL, expires.Sub(*v.Started)) // the worker may have heard another extension last
		vm = v.VM
		return errors.Join(tx.SaveVM(ctx, v), tx.Record(ctx, "vm.extended", id, txn.Fields{"expires": expires}))
	})
	return vm, err
}
