package worker

import (
	"context"
	"time"

	"engage/engagement"
)

// While an engagement is paused, the timeouts of its runs stand still. The time
// to live of a VM that stays does not: it is the hard bound. A single run's VM
// has a time to live only to back up the timeout, so that moves with it.

// maxPause is for how long a single run's VM waits for a resume.
const maxPause = 24 * time.Hour

// freeze stops the guest's CPUs, and the clocks of its runs.
func (b *box) freeze() {
	if b.machine.Info().Paused {
		return
	}
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
	defer cancel()
	if err := b.machine.Pause(ctx); err != nil {
		b.warn("freeze the VM", err)
		return
	}
	b.befall(engagement.WasPaused)
	first := false
	b.note(func(r *record) {
		if first = r.Frozen.IsZero(); first {
			r.Frozen = time.Now()
		}
	})
	if first {
		b.moveDeadline(maxPause)
	}
}

// thaw undoes freeze.
func (b *box) thaw() {
	if b.machine.Info().Paused {
		// The guest must answer for this, so it must not take as long as the lease.
		ctx, cancel := context.WithTimeout(b.ctx, 3*time.Second)
		defer cancel()
		if err := b.machine.Resume(ctx); err != nil {
			b.warn("thaw the VM", err)
			return
		}
	}
	b.mu.Lock()
	frozen := b.record.Frozen
	b.mu.Unlock()
	if frozen.IsZero() {
		return
	}
	pause := time.Since(frozen)
	b.note(func(r *record) {
		r.Frozen = time.Time{}
		for _, run := range b.runs {
			if !run.Deadline.IsZero() {
				run.Deadline = run.Deadline.Add(pause)
			}
		}
	})
	b.moveDeadline(pause - maxPause)
}

func (b *box) moveDeadline(by time.Duration) {
	if !b.record.Order.Kept {
		b.warn("move the VM's deadline", b.machine.Extend(b.machine.Info().Deadline.Add(by)))
	}
}

// timeLeft returns how long it is at least until the run's timeout.
func (r *run) timeLeft() time.Duration {
	r.box.mu.Lock()
	defer r.box.mu.Unlock()
	if frozen := r.box.record.Frozen; !frozen.IsZero() {
		return max(r.Deadline.Sub(frozen), 100*time.Millisecond)
	}
	return time.Until(r.Deadline)
}
