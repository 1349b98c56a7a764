//go:build linux

package vm

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"engage/vm/internal/wire"
)

// settleTime is how long a guest has to answer once its CPUs run again.
const settleTime = 2 * time.Minute

// await takes the VM's turn; yield gives it back.
func (m *Machine) await(ctx context.Context) error {
	select {
	case m.turn <- struct{}{}:
		return nil
	case <-m.life.Done():
		return context.Cause(m.life)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *Machine) yield() { <-m.turn }

// Pause stops the guest's CPUs. It needs nothing of the guest. Attached commands
// wait; other calls that need the guest return ErrPaused.
func (m *Machine) Pause(ctx context.Context) error {
	if err := m.await(ctx); err != nil {
		return err
	}
	defer m.yield()
	ctx, cancel := m.during(ctx)
	defer cancel()
	if err := m.update(func(r *record) { r.Unsettled = true }); err != nil {
		return err
	}
	vm := m.state().VM
	if err := m.backend.Pause(ctx, &vm); err != nil {
		return m.explain(ctx, err)
	}
	return m.update(func(r *record) { r.Paused, r.Unsettled = true, false })
}

// Resume undoes Pause, and sets the guest's clock.
func (m *Machine) Resume(ctx context.Context) error {
	if err := m.await(ctx); err != nil {
		return err
	}
	defer m.yield()
	if err := m.update(func(r *record) { r.Paused, r.Unsettled = false, true }); err != nil {
		return err
	}
	return m.resume(ctx)
}

func (m *Machine) resume(ctx context.Context) error {
	ctx, cancel := m.during(ctx)
	defer cancel()
	vm := m.state().VM
	if err := m.backend.Resume(ctx, &vm); err != nil {
		return m.explain(ctx, err)
	}
	if err := m.wake(ctx, false); err != nil {
		return err
	}
	return m.update(func(r *record) { r.Unsettled = false })
}

// settle lets a guest go on after a snapshot, whole or not, even if the caller has
// given up. If that fails the record stays unsettled, and Resume can try again.
func (m *Machine) settle() error {
	if m.state().Paused {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), settleTime, errors.New("the guest does not answer"))
	defer cancel()
	return m.resume(ctx)
}

func (m *Machine) wake(ctx context.Context, fork bool) error {
	seed := make([]byte, 64)
	rand.Read(seed)
	_, err := m.insist(ctx, wire.Request{Op: wire.OpWake, Seed: seed, Fork: fork})
	return err
}
