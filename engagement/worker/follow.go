package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/vm"
)

// killPatience is how long a guest has to end a command. After that the host
// ends the guest, so a timeout does not rest on its good will.
const killPatience = 10 * time.Second

// follow passes on a command's output until it ends or is ended, and then
// collects its files. It fills in what it learns of the end.
func (r *run) follow(exec *vm.Exec, end *wire.RunEnded) error {
	b := r.box
	attached, detach := context.WithCancel(b.w.life)
	defer detach()
	go r.watch(attached, detach, exec)

	// An adopted run's output is sent again from its start; the server keeps what it lacks.
	stdout, stderr := r.redactedOutput(attached, engagement.Stdout), r.redactedOutput(attached, engagement.Stderr)
	exit, err := exec.Attach(attached, vm.Offsets{}, stdout, stderr)
	if err == nil && slices.Contains([]bool{stdout.finish(), stderr.finish()}, false) {
		exit.Cut = true
	}
	detach()
	why, stopped := endingOf(r.ctx)
	switch {
	case stopped && (err != nil || exit.Signal != 0):
		end.State, end.Reason = r.blame(err)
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
	if stopped && end.State == engagement.RunTimedOut {
		end.ExitCode, end.Reason = new(124), why.reason
	}
	if exit.Cut {
		end.Conditions = append(end.Conditions, engagement.OutputWasCut)
	}
	if err != nil {
		if !stopped && end.State == "" && !errors.Is(err, vm.ErrEnded) && b.w.life.Err() == nil {
			b.end(engagement.RunCutShort, "the guest's agent failed: "+err.Error()) // or the command would go on unwatched
		}
		return err
	}
	if r.single() {
		// A run that is ended must not keep its lease by being slow with its files.
		defer context.AfterFunc(r.ctx, func() {
			if why, ok := endingOf(r.ctx); ok {
				b.end(why.state, why.reason)
			}
		})()
	}
	r.collect(end)
	if b.record.Order.Kept {
		go func() { _ = exec.Release(b.ctx) }() // the guest also frees old output by itself
	}
	return nil
}

// watch keeps the run's timeout, and ends the command when it is to be ended.
func (r *run) watch(attached context.Context, detach func(), exec *vm.Exec) {
	for r.ctx.Err() == nil {
		left := r.timeLeft()
		if left <= 0 {
			r.stop(ending{engagement.RunTimedOut, fmt.Sprintf("it was still running after %v", time.Duration(r.Order.TimeoutSeconds*float64(time.Second)))})
		}
		select {
		case <-attached.Done():
			return
		case <-r.ctx.Done():
		case <-time.After(left):
		}
	}
	why, ok := endingOf(r.ctx)
	if !ok {
		return
	}

	b := r.box
	for {
		kill, cancel := context.WithTimeout(attached, killPatience)
		err := exec.Kill(kill)
		if err == nil {
			<-kill.Done()
		}
		cancel()
		if attached.Err() != nil {
			return
		}
		if !errors.Is(err, vm.ErrPaused) {
			break
		}
		// A frozen VM that stays ends the command when it is thawed. Any other is
		// thawed, with its network shut, by its own end.
		if !b.record.Order.Kept {
			b.end(why.state, why.reason)
		}
		if !sleep(attached, 100*time.Millisecond) {
			return
		}
	}
	b.end(engagement.RunCutShort, "the guest would not end "+r.Order.ID)
	detach()
}

// An output puts one of a command's streams into the spool.
type output struct {
	ctx    context.Context
	run    *run
	stream engagement.Stream
	offset int64
}

func (o *output) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, wire.PartSize) {
		batch := wire.Batch{Output: &wire.Output{Run: o.run.Order.ID, Stream: o.stream, Offset: o.offset, Data: piece}}
		if err := o.run.box.emitBulk(o.ctx, batch); err != nil {
			return 0, err
		}
		o.offset += int64(len(piece))
	}
	return len(p), nil
}
