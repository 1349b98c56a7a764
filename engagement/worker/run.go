package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/vm"
)

// A run is one command in a box.
type run struct {
	box *box
	// ctx ends, with an ending as its cause, when the command is to be ended.
	ctx  context.Context
	stop context.CancelCauseFunc
	// outcome is the run's last batch, for a run that its box reports.
	outcome wire.Batch

	// Under box.mu. Order does not change once the run is claimed.
	runRecord
	claimed bool
	added   time.Time
}

// addRun registers a run. The caller starts its goroutine.
func (b *box) addRun(rec runRecord) *run {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.addRunLocked(rec)
}

func (b *box) addRunLocked(rec runRecord) *run {
	r := &run{box: b, runRecord: rec, added: time.Now()}
	r.ctx, r.stop = context.WithCancelCause(b.ctx)
	b.runs[rec.Order.ID] = r
	return r
}

// reserve registers a run that is about to be claimed in a VM that stays, and
// counts its goroutine. It returns nil if the box has that run, or takes none.
func (b *box) reserve(id string) *run {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.record.Order.Kept || b.record.Stage != started || b.runs[id] != nil || b.ctx.Err() != nil {
		return nil
	}
	b.running.Add(1)
	return b.addRunLocked(runRecord{Order: wire.RunOrder{ID: id}})
}

func (b *box) dropRun(r *run) {
	r.stop(nil)
	b.note(func(*record) { delete(b.runs, r.Order.ID) })
}

// activeRuns returns the claimed runs whose end is not in the spool.
func (b *box) activeRuns() []*run {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(b.runs)), func(r *run) bool { return !r.claimed })
}

// befall notes a condition on every run that has begun.
func (b *box) befall(c engagement.Condition) {
	b.note(func(*record) {
		for _, r := range b.runs {
			if !r.Began.IsZero() && !slices.Contains(r.Conditions, c) {
				r.Conditions = append(r.Conditions, c)
			}
		}
	})
}

// waiting returns for how long the run has been waiting to begin.
func (r *run) waiting() time.Duration {
	r.box.mu.Lock()
	defer r.box.mu.Unlock()
	if !r.Began.IsZero() {
		return 0
	}
	return time.Since(r.added)
}

// single reports whether the run is the one that its VM was made for, and ends with.
func (r *run) single() bool { return !r.box.record.Order.Kept && r.Order.Continues == "" }

// execID is the command's ID in the guest.
func (r *run) execID() string {
	if r.Order.Continues != "" {
		return r.Order.Continues
	}
	return r.Order.ID
}

// execute takes a claimed run to its end, and reports that.
func (r *run) execute() {
	b := r.box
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
		end.State, end.Reason = r.blame(err)
	}
	if exec == nil && r.Order.Continues != "" { // its process was restored, and nothing would watch it
		b.end(engagement.RunCutShort, r.Order.ID+" was ended before it could be followed")
	}
	end.Reason = b.clean(end.Reason)
	capture.keep(r, end)

	single := r.single()
	if !single && b.network != nil {
		b.warn("bring the record up to date", b.network.Flush())
	}
	b.mu.Lock()
	end.Conditions = append(end.Conditions, r.Conditions...)
	b.mu.Unlock()
	if r.outcome = (wire.Batch{RunEnded: end}); single {
		b.end(engagement.RunFinished, "its run ended")
		return
	}
	b.emit(r.outcome)
	if b.w.life.Err() == nil {
		b.dropRun(r)
	}
}

// blame says how a run ended that has no exit of its own.
func (r *run) blame(err error) (engagement.RunState, string) {
	if why, ok := endingOf(r.ctx); ok {
		if why.state == engagement.RunFinished { // a continuation, in a single run's VM
			why.state = engagement.RunCutShort
		}
		return why.state, why.reason
	}
	if errors.Is(err, vm.ErrEnded) {
		return engagement.RunCutShort, "the VM ended: " + r.box.machine.End().String()
	}
	return engagement.RunFailed, err.Error()
}

// begin starts the command once the way out is open. A command that may have
// been started before, by an earlier worker or in a snapshot, is only found.
func (r *run) begin() (*vm.Exec, error) {
	b := r.box
	if err := r.ctx.Err(); err != nil && (b.machine == nil || r.Began.IsZero()) {
		return nil, err
	}
	if !r.Began.IsZero() {
		return b.machine.Exec(r.execID()), nil
	}
	files := make([][]byte, len(r.Order.Files))
	for i, f := range r.Order.Files {
		var err error
		if files[i], err = b.w.fetch(r.ctx, b.record.Order.Engagement, f.Blob); err != nil {
			return nil, err
		}
	}
	for {
		b.mu.Lock()
		ready := b.ready
		b.mu.Unlock()
		select {
		case <-ready:
		case <-r.ctx.Done():
			return nil, r.ctx.Err()
		}
		// A pause may come between any two steps. Each can be repeated.
		if exec, err := r.launch(files); !errors.Is(err, vm.ErrPaused) {
			return exec, err
		}
		sleep(r.ctx, 100*time.Millisecond)
	}
}

func (r *run) launch(files [][]byte) (exec *vm.Exec, err error) {
	b, order := r.box, r.Order
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	for i, f := range order.Files {
		mode := fs.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := b.machine.WriteFile(ctx, f.Path, mode, bytes.NewReader(files[i])); err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", f.Path, err)
		}
	}
	if err := r.equip(ctx); err != nil {
		return nil, err
	}
	began := time.Now()
	err = b.save(func(*record) {
		r.Began, r.Deadline = began, began.Add(time.Duration(order.TimeoutSeconds*float64(time.Second)))
	})
	if err != nil {
		return nil, err
	}
	if order.Continues != "" {
		exec = b.machine.Exec(order.Continues)
	} else {
		// Once it may have started, it must be followed, so that it can be ended.
		start, cancel := context.WithTimeout(b.w.life, 30*time.Second)
		defer cancel()
		if exec, err = b.machine.Start(start, order.ID, r.command()); errors.Is(err, context.DeadlineExceeded) {
			b.end(engagement.RunCutShort, "the guest stopped answering")
		}
	}
	if err == nil {
		b.emit(wire.Batch{At: began, RunStarted: &wire.RunStarted{Run: order.ID}})
	}
	return exec, err
}

func commandOf(c engagement.Command) vm.Command {
	command := vm.Command{Argv: c.Argv, Dir: c.Dir, Stdin: c.Stdin}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		command.Env = append(command.Env, name+"="+c.Env[name])
	}
	if t := c.Terminal; t != nil {
		command.TTY, command.Stdin, command.Rows, command.Cols = true, true, uint16(t.Rows), uint16(t.Columns)
	}
	return command
}
