package worker

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/vm"
)

// answerCalls has the worker answer what servers ask of it.
func (w *Worker) answerCalls() error {
	return errors.Join(
		bus.Obey(w.bus, wire.Nudge, func(context.Context, wire.None) (wire.None, error) {
			w.kick()
			return wire.None{}, nil
		}),
		bus.Obey(w.bus, wire.FindRoutes, w.findRoutes),
		bus.Obey(w.bus, wire.SendInput, w.sendInput),
		bus.Obey(w.bus, wire.ExtendVM, w.extend),
		bus.Obey(w.bus, wire.TakeSnapshot, w.snapshot),
		bus.Obey(w.bus, wire.OpenTunnel, w.openTunnel),
		bus.Obey(w.bus, wire.WriteTunnel, w.tunnels.write),
		bus.Obey(w.bus, wire.ReadTunnel, w.tunnels.read),
		bus.Obey(w.bus, wire.CloseTunnel, w.tunnels.close),
	)
}

// liveBox returns the box of a VM whose guest has started.
func (w *Worker) liveBox(id string) (*box, error) {
	w.mu.Lock()
	b := w.boxes[id]
	w.mu.Unlock()
	if b == nil || b.stage() != started || b.ctx.Err() != nil {
		return nil, engagement.Refuse(engagement.CodeConflict, "%s is not running", id)
	}
	return b, nil
}

// guestRefusal turns what a guest could not do into something for the caller to read.
func guestRefusal(err error) error {
	code := engagement.CodeConflict
	switch {
	case err == nil:
		return nil
	case errors.Is(err, vm.ErrPaused):
		code = engagement.CodePaused
	case errors.Is(err, vm.ErrTooLarge):
		code = engagement.CodeTooLarge
	case errors.Is(err, fs.ErrNotExist):
		code = engagement.CodeNotFound
	}
	return engagement.Refuse(code, "%s", clean(err.Error()))
}

func (w *Worker) sendInput(ctx context.Context, in wire.RunInput) (none wire.None, err error) {
	b, err := w.liveBox(in.VM)
	if err != nil {
		return none, err
	}
	b.mu.Lock()
	r := b.runs[in.Run]
	b.mu.Unlock()
	if r == nil {
		return none, engagement.Refuse(engagement.CodeConflict, "%s is over", in.Run)
	}
	exec := b.machine.Exec(r.execID())
	if t := in.Terminal; t != nil {
		err = exec.Resize(ctx, uint16(t.Rows), uint16(t.Columns))
	}
	if err == nil && len(in.Data) > 0 {
		err = exec.WriteStdin(ctx, in.Data)
	}
	if err == nil && in.Close {
		err = exec.CloseStdin(ctx)
	}
	return none, guestRefusal(err)
}

func (w *Worker) extend(_ context.Context, e wire.Extension) (time.Time, error) {
	b, err := w.liveBox(e.VM)
	if err != nil {
		return time.Time{}, err
	}
	expires := stamp(time.Now().Add(e.TTL))
	return expires, guestRefusal(b.machine.Extend(expires))
}

func (w *Worker) snapshot(ctx context.Context, order wire.SnapshotOrder) (made wire.SnapshotMade, err error) {
	b, err := w.liveBox(order.VM)
	if err != nil {
		return made, err
	}
	// The guest's word on what is running counts only for runs that are ours.
	runs := map[string]string{}
	note := func() {
		for _, r := range b.activeRuns() {
			runs[r.execID()] = r.Order.ID
		}
	}
	note()
	spec := vm.SnapshotSpec{ID: order.ID, Continue: order.WithRunning}
	if spec.Key, err = b.snapshotKey(ctx, order.WithSecrets && b.machine.Info().HeldSecret); err != nil {
		return made, err
	}
	snapshot, err := b.machine.Snapshot(ctx, spec)
	if errors.Is(err, vm.ErrHeldSecret) {
		return made, engagement.Refuse(engagement.CodeConflict,
			"%s has held a file secret, which every fork would have; say --with-secrets for an encrypted snapshot", order.VM)
	}
	if errors.Is(err, vm.ErrBusy) {
		return made, engagement.Refuse(engagement.CodeConflict,
			"a command is still running in %s, and would go on in every branch; wait for it, or say --with-running", order.VM)
	} else if err != nil {
		return made, guestRefusal(err)
	}
	note()
	recorded, err := b.keepRecording(order.ID)
	if err != nil {
		return made, err
	}
	made.Bytes, made.HeldSecret = snapshot.Info().Bytes+recorded, snapshot.Info().HeldSecret
	for _, exec := range snapshot.Info().Continuing {
		if id, ok := runs[exec]; ok {
			made.Running = append(made.Running, id)
		}
	}
	return made, nil
}
