package worker

import (
	"context"
	"crypto/rand"
	"regexp"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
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
	b, held := w.boxes[job.VM]
	if w.leaving {
		w.mu.Unlock()
		return
	}
	if !held {
		b = w.newBox(job.VM)
	}
	w.mu.Unlock()

	switch {
	case !held:
		w.loops.Go(func() { b.claimAndLive(job) })
	case job.Run != "":
		if r := b.reserve(job.Run); r != nil {
			w.loops.Go(func() { r.claimAndExecute(job) })
		}
	}
}

// claim asks for a job until the server says yes or no. If it never says, a
// claim that it did commit ends as lost.
func (w *Worker) claim(ctx context.Context, job wire.Job) (won wire.Assignment, asked time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	asked = time.Now()
	won, err = ask(ctx, w, wire.ClaimJob, wire.Claim{Job: job, Nonce: rand.Text(), Tick: w.tick()})
	if err != nil && engagement.CodeOf(err) != engagement.CodeConflict {
		w.log.Warn("cannot claim a job", "vm", job.VM, "run", job.Run, "error", err)
	}
	return won, asked, err
}

func (b *box) claimAndLive(job wire.Job) {
	var own *run
	if job.Run != "" {
		own = b.addRun(runRecord{Order: wire.RunOrder{ID: job.Run}})
	}
	won, asked, err := b.w.claim(b.w.life, job)
	if err != nil || won.VM == nil {
		b.forget()
		return
	}
	b.mu.Lock()
	b.record.Order = *won.VM
	if own != nil {
		own.Order, own.claimed = *won.Run, true
	}
	for _, order := range won.VM.Continued {
		b.addRunLocked(runRecord{Order: order}).claimed = true
	}
	b.mu.Unlock()
	b.belongTo(won.VM.Engagement)
	b.w.accept(won.Grant, asked)

	// With no spool not even a failure can be reported, so a full disk is waited
	// out. Meanwhile the VM holds its place, and other work stays queued.
	if b.persist("keep a record of the VM", b.open) != nil {
		b.warn("remove the VM's folder", b.remove())
		b.forget()
		return
	}
	b.live(b.activeRuns(), b.start)
}

func (r *run) claimAndExecute(job wire.Job) {
	b := r.box
	defer b.running.Done()
	won, asked, err := b.w.claim(b.w.life, job)
	if err != nil || won.Run == nil {
		b.dropRun(r)
		return
	}
	b.mu.Lock()
	r.Order, r.claimed = *won.Run, true
	b.mu.Unlock()
	b.w.accept(won.Grant, asked)
	r.execute()
}
