package worker

import (
	"context"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/worker/internal/network"
)

// startPatience is how long a command waits for a guard that will not open.
const startPatience = 15 * time.Second

// enforce brings the network, the guest and its commands into line with the newest terms.
func (v *instance) enforce() {
	t := v.authority.Bind()
	// A command that was ended while the way out was shut lives until its guest
	// has killed it. The way stays shut until then.
	live, dying := v.commands.count()
	if v.ctx.Err() != nil || dying > 0 && v.leased.Left() == 0 {
		t = t.Withheld()
	}
	open, err := v.network.Enforce(v.ctx, t)
	if v.leased = t; !open {
		v.leased = t.Withheld()
	}
	if err == nil {
		v.trouble = ""
	} else if err.Error() != v.trouble {
		v.trouble = err.Error()
		v.warn("open the network", err)
	}
	if v.w.reserve.DiskFull() {
		v.commands.addCondition(engagement.DiskWasFull)
	}
	if !t.Known() || errors.Is(err, network.ErrNotShut) {
		return // there is nothing to confirm
	}

	// To a scanner that ran on while the server is silent, every port would look filtered.
	waitsForServer := t.State == engagement.Open && t.Stale() && live > 0 && dying == 0
	if t.State == engagement.Paused {
		v.freeze()
	} else if waitsForServer && !v.guest.Paused() {
		v.commands.addCondition(engagement.ServerWasSilent)
		v.freeze()
	}
	v.authority.Follow(t)
	if t.State == engagement.Open && !waitsForServer { // in any other state the VM is about to end, which thaws it
		v.thaw()
	}
	v.commands.ready.Store(open)
	for _, r := range v.commands.active() {
		if !t.WindowOpen {
			r.stop(ending{engagement.RunCutShort, "the window closed"})
		} else if err != nil && v.commands.waiting(r) > startPatience {
			r.stop(ending{engagement.RunFailed, "the way out could not be opened: " + err.Error()})
		}
	}
	if open {
		go v.pace(false)
	}
	if open && v.briefed != t.Revision {
		v.briefed = t.Revision
		go func() {
			if err := v.guest.Brief(v.ctx, v.network.Scope); v.ctx.Err() == nil {
				v.warn("tell the guest of the new scope", err)
			}
		}()
	}
}

// While a VM is frozen, the timeouts of its runs stand still. The time
// to live of a VM that stays does not: it is the hard bound. A single run's VM
// has a time to live only to back up the timeout, so that moves with it.

// maxPause is for how long a single run's VM waits for a resume.
const maxPause = 24 * time.Hour

// freeze stops the guest's CPUs, and the clocks of its runs.
func (v *instance) freeze() {
	if v.guest.Paused() {
		return
	}
	ctx, cancel := context.WithTimeout(v.ctx, 10*time.Second)
	defer cancel()
	if err := v.guest.Pause(ctx); err != nil {
		v.warn("freeze the VM", err)
		return
	}
	v.commands.addCondition(engagement.WasPaused)
	if v.commands.stopClocks() {
		v.moveDeadline(maxPause)
	}
}

// thaw undoes freeze.
func (v *instance) thaw() {
	if v.guest.Paused() {
		// The guest must answer for this, so it must not take as long as the lease.
		ctx, cancel := context.WithTimeout(v.ctx, 3*time.Second)
		defer cancel()
		if err := v.guest.Resume(ctx); err != nil {
			v.warn("thaw the VM", err)
			return
		}
	}
	if pause := v.commands.startClocks(); pause != 0 {
		v.moveDeadline(pause - maxPause)
	}
}

func (v *instance) moveDeadline(by time.Duration) {
	if !v.order.Kept {
		v.warn("move the VM's deadline", v.guest.Extend(v.guest.Info().Deadline.Add(by)))
	}
}
