package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/outbox"
	"engage/engagement/worker/internal/record"
	"engage/internal/sleep"
	"engage/vm"
)

// A run is one command in a VM.
type run struct {
	vm *instance
	// ctx ends, with an ending as its cause, when the command is to be ended.
	ctx  context.Context
	stop context.CancelCauseFunc
	// outcome is the run's last batch, for a run that is reported at its VM's end.
	outcome wire.Batch
	// exited says that the guest has reported the command's end, and stalled that its output has had to wait for the spool.
	exited, stalled atomic.Bool

	// Under the lock of commands. Order does not change once the run is claimed.
	record.Run
	claimed bool
	added   time.Time
}

// single reports whether the run is the one that its VM was made for, and ends with.
func (r *run) single() bool { return !r.vm.order.Kept && r.Order.Continues == "" }

func (r *run) timeout() time.Duration {
	return time.Duration(r.Order.TimeoutSeconds * float64(time.Second))
}

// execID is the command's ID in the guest.
func (r *run) execID() string {
	if r.Order.Continues != "" {
		return r.Order.Continues
	}
	return r.Order.ID
}

// execute takes a claimed run to its end, and reports that.
func (r *run) execute() {
	v := r.vm
	end := &wire.RunEnded{Run: r.Order.ID}
	var exec *vm.Exec
	capture, err := r.startCapture()
	defer capture.discard()
	if err == nil {
		exec, err = r.begin()
	}
	if err == nil {
		err = r.follow(exec, end)
	}
	if _, ok := endingOf(r.ctx); !ok && r.ctx.Err() != nil {
		return // left for the next worker
	}
	if end.State == "" {
		end.State, end.Reason = r.stateWithoutExit(err)
	}
	if exec == nil && r.Order.Continues != "" { // its process was restored, and nothing would watch it
		v.end(engagement.RunCutShort, r.Order.ID+" was ended before it could be followed")
	}
	end.Reason = v.clean(end.Reason)
	capture.keep(r, end)

	if end.State == engagement.RunFinished {
		v.network.Watch.After(r.ctx)
	}
	single := r.single()
	if !single && v.network.Network != nil {
		// Its packets can name it only while it is among the VM's runs.
		_ = v.evidence.Persist("record the run's traffic", func() error {
			err := v.network.Flush()
			if errors.Is(err, syscall.ENOSPC) || errors.Is(err, outbox.ErrFull) {
				return err
			}
			v.warn("bring the record up to date", err)
			return nil
		})
	}
	v.commands.mu.Lock()
	end.Conditions = append(end.Conditions, r.Conditions...)
	v.commands.mu.Unlock()
	if end.State == engagement.RunTimedOut && slices.Contains(end.Conditions, engagement.DiskWasFull) {
		end.Reason += ", and its worker's disk had been full"
	}
	if r.outcome = (wire.Batch{RunEnded: end}); single {
		v.end(engagement.RunFinished, "its run ended")
		return
	}
	v.evidence.Emit(r.outcome)
	if v.w.life.Err() == nil {
		v.commands.drop(r)
	}
}

// stateWithoutExit says how a run ended that has no exit of its own.
func (r *run) stateWithoutExit(err error) (engagement.RunState, string) {
	if why, ok := endingOf(r.ctx); ok {
		if why.state == engagement.RunFinished { // a continuation, in a single run's VM
			why.state = engagement.RunCutShort
		}
		return why.state, why.reason
	}
	if errors.Is(err, vm.ErrEnded) {
		return engagement.RunCutShort, "the VM ended: " + r.vm.guest.End().String()
	}
	return engagement.RunFailed, err.Error()
}

// begin starts the command once the way out is open. A command that may have
// been started before, by an earlier worker or in a snapshot, is only found.
func (r *run) begin() (*vm.Exec, error) {
	v := r.vm
	if err := r.ctx.Err(); err != nil && (v.guest.Machine == nil || r.Began.IsZero()) {
		return nil, err
	}
	if !r.Began.IsZero() {
		return v.guest.Exec(r.execID()), nil
	}
	command, files, err := v.w.bus.FetchRun(r.ctx, v.order.Engagement, r.Order)
	if err != nil {
		return nil, err
	}
	// A pause may come between any two steps. Each can be repeated.
	for ; r.ctx.Err() == nil; _ = sleep.For(r.ctx, 50*time.Millisecond) {
		if !v.commands.ready.Load() {
			continue
		}
		v.network.Watch.Before(r.ctx, r.Order.CheckHealth)
		if exec, err := r.launch(command, files); !errors.Is(err, vm.ErrPaused) {
			return exec, err
		}
	}
	return nil, r.ctx.Err()
}

func (r *run) launch(command engagement.Command, files [][]byte) (exec *vm.Exec, err error) {
	v, order := r.vm, r.Order
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	for i, f := range order.Files {
		mode := fs.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := v.guest.WriteFile(ctx, f.Path, mode, bytes.NewReader(files[i])); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", f.Path, err)
		}
	}
	if err := v.guest.TrustProxy(ctx); err != nil {
		return nil, err
	}
	if err := v.guest.GiveSecrets(ctx, order.ID, order.Secrets); err != nil {
		return nil, err
	}
	v.makeRoom()
	began := time.Now()
	if err := v.commands.save(func() { r.Began, r.Deadline = began, began.Add(r.timeout()) }); err != nil {
		return nil, err
	}
	if order.Continues != "" {
		exec = v.guest.Exec(order.Continues)
	} else {
		// Once it may have started, it must be followed, so that it can be ended.
		start, cancel := context.WithTimeout(v.w.life, 30*time.Second)
		defer cancel()
		if exec, err = v.guest.Start(start, order.ID, v.guest.Command(command)); errors.Is(err, context.DeadlineExceeded) {
			v.end(engagement.RunCutShort, "the guest stopped answering")
		}
	}
	if err == nil {
		v.evidence.Emit(wire.Batch{At: began, RunStarted: &wire.RunStarted{Run: order.ID}})
	}
	return exec, err
}
