package worker

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/outbox"
	"engage/engagement/worker/internal/record"
	"engage/vm"
)

// answerCalls has the worker answer what servers ask of it.
func (w *Worker) answerCalls() error {
	return errors.Join(
		answer(w, wire.Nudge, func(context.Context, wire.None) (wire.None, error) {
			w.kick()
			return wire.None{}, nil
		}),
		bus.Handle(w.bus, wire.ListImages, w.toolkits.List),
		bus.Handle(w.bus, wire.FindRoutes, w.findRoutes),
		bus.Handle(w.bus, wire.SurveyUplink, w.survey),
		answer(w, wire.SendInput, w.sendInput),
		answer(w, wire.ExtendVM, w.extend),
		answer(w, wire.TakeSnapshot, w.snapshot),
		answer(w, wire.OpenTunnel, w.openTunnel),
		answer(w, wire.WriteTunnel, w.tunnels.Write),
		answer(w, wire.ReadTunnel, w.tunnels.Read),
		answer(w, wire.CloseTunnel, w.tunnels.Close),
	)
}

// liveInstance returns a VM whose guest has started.
func (w *Worker) liveInstance(id string) (*instance, error) {
	w.mu.Lock()
	v := w.instances[id]
	w.mu.Unlock()
	if v == nil || v.record.Stage() != record.Started || v.ctx.Err() != nil {
		return nil, engagement.Refuse(engagement.CodeConflict, "%s is not running", id)
	}
	return v, nil
}

// guestRefusal turns what a guest could not do into something for the caller to read.
func guestRefusal(err error) error {
	code := engagement.CodeConflict
	switch {
	case err == nil || engagement.CodeOf(err) != "":
		return err
	case errors.Is(err, vm.ErrPaused):
		code = engagement.CodePaused
	case errors.Is(err, vm.ErrTooLarge):
		code = engagement.CodeTooLarge
	case errors.Is(err, fs.ErrNotExist):
		code = engagement.CodeNotFound
	case errors.Is(err, fs.ErrPermission):
		code = engagement.CodeFileDenied
	case errors.Is(err, vm.ErrNotFile):
		code = engagement.CodeNotAFile
	}
	return engagement.Refuse(code, "%s", outbox.Clean(err.Error()))
}

// answer has the worker answer one kind of call, with errors that the caller can read.
func answer[Request, Reply any](w *Worker, m wire.Method[Request, Reply], handle func(context.Context, Request) (Reply, error)) error {
	return bus.Handle(w.bus, m, func(ctx context.Context, req Request) (Reply, error) {
		reply, err := handle(ctx, req)
		return reply, guestRefusal(err)
	})
}

func (w *Worker) openTunnel(_ context.Context, order wire.TunnelOrder) (string, error) {
	v, err := w.liveInstance(order.VM)
	if err != nil {
		return "", err
	}
	if order.Kind == wire.Dial {
		v.network.Watch.Before(v.ctx, false)
	}
	return w.tunnels.Open(v.ctx, &v.guest, order)
}

func (w *Worker) sendInput(ctx context.Context, in wire.RunInput) (none wire.None, err error) {
	v, err := w.liveInstance(in.VM)
	if err != nil {
		return none, err
	}
	v.commands.mu.Lock()
	r := v.commands.runs[in.Run]
	v.commands.mu.Unlock()
	if r == nil {
		return none, engagement.Refuse(engagement.CodeConflict, "%s is over", in.Run)
	}
	exec := v.guest.Exec(r.execID())
	if t := in.Terminal; t != nil {
		err = exec.Resize(ctx, uint16(t.Rows), uint16(t.Columns))
	}
	if err == nil && len(in.Data) > 0 {
		err = exec.WriteStdin(ctx, in.Data)
	}
	if err == nil && in.Signal != 0 {
		err = exec.Signal(ctx, syscall.Signal(in.Signal))
	}
	if err == nil && in.Close {
		err = exec.CloseStdin(ctx)
	}
	return none, err
}

func (w *Worker) extend(_ context.Context, e wire.Extension) (time.Time, error) {
	v, err := w.liveInstance(e.VM)
	if err != nil {
		return time.Time{}, err
	}
	expires := time.Now().Add(e.TTL).UTC().Truncate(time.Microsecond)
	return expires, v.guest.Extend(expires)
}

func (w *Worker) snapshot(ctx context.Context, order wire.SnapshotOrder) (made wire.SnapshotMade, err error) {
	v, err := w.liveInstance(order.VM)
	if err != nil {
		return made, err
	}
	defer w.courier.Urgent()()
	// The guest's word on what is running counts only for runs that are ours.
	runs := map[string]string{}
	note := func() {
		for _, r := range v.commands.active() {
			runs[r.execID()] = r.Order.ID
		}
	}
	note()
	spec := vm.SnapshotSpec{ID: order.ID, Continue: order.WithRunning}
	if spec.Key, err = v.guest.Secrets.SnapshotKey(ctx, order.WithSecrets && v.guest.Info().HeldSecret); err != nil {
		return made, err
	}
	snapshot, err := v.guest.Snapshot(ctx, spec)
	if errors.Is(err, vm.ErrHeldSecret) {
		return made, engagement.Refuse(engagement.CodeConflict,
			"%s has held a file secret, which every fork would have; ask for a snapshot with secrets, which is encrypted", order.VM).About("with_secrets")
	}
	if errors.Is(err, vm.ErrBusy) {
		return made, engagement.Refuse(engagement.CodeConflict,
			"a command is still running in %s, and would go on in every branch; wait for it, or ask for a snapshot with running commands", order.VM).About("with_running")
	} else if err != nil {
		return made, err
	}
	note()
	recorded, err := v.network.KeepRecording(order.ID)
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
