package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/record"
	"engage/vm"
)

// validID keeps a job from choosing a path.
var validID = regexp.MustCompile(`^[a-z]+-[a-z0-9]{1,40}$`)

// take claims a job and starts it. The job is listed in every beat from before
// its claim, so the server cannot take it for lost while the answer is on its way.
func (w *Worker) take(job wire.Job) {
	if !validID.MatchString(job.VM) {
		return
	}
	w.mu.Lock()
	v, held := w.instances[job.VM]
	if w.leaving.Load() {
		w.mu.Unlock()
		return
	}
	if !held {
		v = w.newInstance(job.VM, record.VM{Stage: record.Claimed})
	}
	w.mu.Unlock()

	switch {
	case !held:
		w.loops.Go(func() { v.claimAndLive(job) })
	case job.Run != "":
		if r := v.commands.reserve(job.Run); r != nil {
			w.loops.Go(func() { r.claimAndExecute(job) })
		}
	}
}

// claim asks for a job until the server says yes or no, or for a minute.
func (v *instance) claim(job wire.Job, nonce string) (wire.Assignment, error) {
	ctx, cancel := context.WithTimeout(v.w.life, time.Minute)
	defer cancel()
	question := v.w.authority.Ask()
	won, err := bus.Insist(ctx, v.w.bus, wire.ClaimJob, wire.Claim{Job: job, Nonce: nonce, Tick: v.w.tick(), Level: wire.Level})
	if err == nil {
		question.AcceptClaim(won.Grant)
		v.authority.Belong(won.Grant.Engagement)
	} else if engagement.CodeOf(err) != engagement.CodeConflict {
		v.warn("claim a job", err)
	}
	return won, err
}

func (r *run) claimAndExecute(job wire.Job) {
	c := &r.vm.commands
	defer c.running.Done()
	won, err := r.vm.claim(job, rand.Text())
	if err != nil || won.Run == nil {
		c.drop(r)
		return
	}
	c.win(r, *won.Run)
	r.execute()
}

// claimAndLive records the claim before it makes it. If no answer comes, this
// worker or the next can so vouch that the VM never had a network.
func (v *instance) claimAndLive(job wire.Job) {
	var own *run
	if job.Run != "" {
		own = v.commands.add(record.Run{Order: wire.RunOrder{ID: job.Run}}, false)
	}
	nonce := rand.Text()
	if err := v.record.Create(nonce); err != nil {
		v.warn("record a claim", err)
		v.forget()
		return
	}
	won, err := v.claim(job, nonce)
	switch {
	case engagement.CodeOf(err) == engagement.CodeConflict, err == nil && won.VM == nil:
		v.warn("remove the VM's folder", removeFolder(v.dir))
		v.forget()
		return
	case err != nil:
		v.end(engagement.RunFailed, "its worker got no answer to its claim")
	default:
		v.win(won, own)
	}

	// With no spool not even a failure can be reported, so a full disk is waited
	// out. Meanwhile the VM holds its place, and other work stays queued.
	if v.evidence.Persist("keep a record of the VM", v.open) != nil {
		v.forget()
		return
	}
	runs := v.commands.active() // before another can be reserved
	v.sendEvidence(func() {
		if err == nil {
			v.failToStart(v.start())
		}
		v.live(runs)
	})
}

// win gives the VM, and its own run if it has one, the orders that its claim brought.
func (v *instance) win(won wire.Assignment, own *run) {
	v.order = *won.VM
	if own != nil {
		v.commands.win(own, *won.Run)
	}
	for _, order := range won.VM.Continued {
		v.commands.add(record.Run{Order: order}, true)
	}
}

func (v *instance) failToStart(err error) {
	if err != nil {
		v.end(engagement.RunFailed, "the VM could not be started: "+err.Error())
	}
}

// start takes a spare or makes a network, and then readies the guest while the
// rules are put in force. A network begins shut, with rules that have been read
// back, and gets its first lease only when both are done.
func (v *instance) start() error {
	defer v.w.courier.Urgent()()
	from, err := v.origin()
	if err != nil {
		return err
	}
	if err := v.network.InheritRecording(); err != nil {
		return fmt.Errorf("take over the snapshot's recording: %w", err)
	}
	name := ""
	if s := v.w.pool.Take(v.order, from.Info(), v.takeTraffic); s != nil {
		name, v.network.Network, v.guest.Machine = s.Name, s.Network, s.Machine
	} else if v.network.Network, err = v.w.guard.Create(v.id, v.takeTraffic); err != nil {
		return err
	}
	if err := v.record.Save(func(r *record.VM) { r.Stage, r.Spare = record.Networked, name }); err != nil {
		return err
	}

	t := v.authority.Bind()
	if err := v.network.Load(v.ctx, t.Revision); err != nil {
		return err
	}
	restored := make(chan error, 1)
	go func() { restored <- v.startGuest(from) }()
	err = v.network.Install(v.ctx, t)
	v.failToStart(err) // so that the guest is not waited for
	// There is no lease yet, so no change need wait for the guest to start.
	v.authority.Unbind()
	if err := errors.Join(err, <-restored); err != nil {
		return err
	}
	v.briefed = t.Revision
	if err := v.guest.GiveSecrets(v.ctx, "", v.order.Secrets); err != nil {
		return err
	}

	info := v.guest.Info()
	platform := platformOf(info.Backend)
	platform.Toolkit, platform.ToolkitDigest = v.order.Toolkit, info.Image
	v.record.Reach(record.Started)
	v.evidence.Emit(wire.Batch{VMStarted: &wire.VMStarted{Platform: platform, Uplink: v.network.Rules.Uplink.Name, Expires: info.Deadline}})
	v.enforce()
	return nil
}

// origin returns the snapshot to fork, or the toolkit's template.
func (v *instance) origin() (*vm.Snapshot, error) {
	order := v.order
	if order.Snapshot != "" {
		return v.w.courier.Snapshot(v.ctx, order.Snapshot, v.id)
	}
	image, err := v.w.toolkits.Image(v.ctx, order.Toolkit)
	if err != nil {
		return nil, err
	}
	return v.w.host.Template(v.ctx, image, vm.Size{MemoryMiB: order.MemoryMiB, CPUs: order.CPUs, DiskMiB: order.DiskMiB})
}

// startGuest restores the VM, unless it was a spare, and gives it its scope.
func (v *instance) startGuest(from *vm.Snapshot) (err error) {
	if v.guest.Machine == nil {
		spec := vm.Spec{ID: v.id, From: from, Namespace: v.network.Namespace(), Tap: v.network.Tap(), TTL: v.order.TTL}
		if spec.Key, err = v.guest.Secrets.SnapshotKey(v.ctx, from.Info().Encrypted); err != nil {
			return err
		}
		if v.guest.Machine, err = v.w.host.Restore(v.ctx, spec); err != nil {
			return err
		}
	}
	return v.guest.Brief(v.ctx, v.network.Scope)
}
