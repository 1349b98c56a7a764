package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/wait"
	"engage/internal/sleep"
	"engage/vm"
)

// killPatience is how long a guest has to end a command. After that the host
// ends the guest, so a timeout does not rest on its good will.
const killPatience = 10 * time.Second

// follow passes on a command's output until it ends or is ended, and then
// collects its files. It fills in what it learns of the end.
func (r *run) follow(exec *vm.Exec, end *wire.RunEnded) error {
	v := r.vm
	attached, detach := context.WithCancel(v.w.life)
	defer detach()
	var watching sync.WaitGroup
	watching.Go(func() { r.watch(attached, detach, exec) })

	// An adopted run's output is sent again from its start; the server keeps what it lacks.
	stdout, stderr := &output{ctx: attached, run: r, stream: engagement.Stdout}, &output{ctx: attached, run: r, stream: engagement.Stderr}
	exit, err := exec.Attach(attached, vm.Offsets{}, stdout, stderr)
	if slices.Contains([]bool{stdout.finish(err == nil), stderr.finish(err == nil)}, false) || exit.Cut {
		end.Conditions = append(end.Conditions, engagement.OutputWasCut)
	}
	detach()
	if watching.Wait(); err == nil {
		r.exit()
	}
	_, stopped := endingOf(r.ctx)
	switch {
	case stopped && (err != nil || exit.Signal != 0):
		end.State, end.Reason = r.stateWithoutExit(err)
	case errors.Is(err, fs.ErrNotExist):
		end.State, end.Reason = engagement.RunLost, "the guest has no record of the command"
	case err == nil && exit.Limit != "":
		end.State, end.Reason = engagement.RunCutShort, fmt.Sprintf("it ran into the VM's limit on %s", exit.Limit)
	case err == nil:
		end.State = engagement.RunFinished
	}
	if err == nil {
		end.ExitCode = &exit.Code
	}
	if end.State == engagement.RunTimedOut {
		end.ExitCode = new(124)
	}
	if err != nil {
		if !stopped && end.State == "" && !errors.Is(err, vm.ErrEnded) && v.w.life.Err() == nil {
			v.end(engagement.RunCutShort, "the guest's agent failed: "+err.Error()) // or the command would go on unwatched
		}
		return err
	}
	if r.single() {
		// A run that is ended must not keep its lease by being slow with its files.
		defer context.AfterFunc(r.ctx, func() {
			if why, ok := endingOf(r.ctx); ok {
				v.end(why.state, why.reason)
			}
		})()
	}
	// A VM that stays, or a fork, holds older runs' files too.
	files := collection{vm: v, end: end}
	if v.order.Kept || v.order.Snapshot != "" {
		files.since = r.execID()
	}
	files.collect(endingPatience)
	if v.order.Kept {
		go func() { _ = exec.Release(v.ctx) }() // the guest also frees old output by itself
	}
	return nil
}

// watch keeps the run's timeout, and ends the command when it is to be ended.
func (r *run) watch(attached context.Context, detach func(), exec *vm.Exec) {
	for r.ctx.Err() == nil {
		left := r.vm.commands.timeLeft(r)
		if left <= 0 {
			r.stop(ending{engagement.RunTimedOut, fmt.Sprintf("it was still running after %v", r.timeout())})
		}
		select {
		case <-attached.Done():
			return
		case <-r.ctx.Done():
		case <-time.After(left):
		}
	}
	if why, ok := endingOf(r.ctx); ok && !r.kill(attached, exec, why) {
		r.vm.end(engagement.RunCutShort, "the guest would not end "+r.Order.ID)
		detach()
	}
}

// kill ends the command, and reports whether its output then came to an end.
func (r *run) kill(attached context.Context, exec *vm.Exec, why ending) bool {
	v := r.vm
	try := func() error {
		ctx, cancel := context.WithTimeout(v.w.life, killPatience)
		defer cancel()
		return exec.Kill(ctx)
	}
	err := try()
	for ; errors.Is(err, vm.ErrPaused); err = try() {
		// A frozen VM that stays ends the command when it is thawed. Any other is
		// thawed, with its network shut, by its own end.
		if !v.order.Kept {
			v.end(why.state, why.reason)
		}
		if sleep.For(attached, 100*time.Millisecond) != nil {
			return true
		}
	}
	// Output that waits for the spool, or a pause, is no fault of the guest's.
	for err == nil && sleep.For(attached, killPatience) == nil {
		if held := r.stalled.Swap(false) && r.isDead() || v.guest.Paused(); !held || v.ctx.Err() != nil {
			return false
		}
	}
	return attached.Err() != nil
}

// isDead asks the guest whether the command has ended, ahead of its output.
func (r *run) isDead() bool {
	ctx, cancel := context.WithTimeout(r.vm.w.life, killPatience)
	defer cancel()
	if running, err := r.vm.guest.Running(ctx); err == nil && !slices.Contains(running, r.execID()) {
		r.exit()
	}
	return r.exited.Load()
}

// exit notes that the command can send no more, for which its VM's lease may be waiting.
func (r *run) exit() {
	r.exited.Store(true)
	if r.ctx.Err() != nil {
		wait.Signal(r.vm.authority.Changed)
	}
}
