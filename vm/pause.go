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

// untilPause returns the context in which the holder of the turn waits for the guest.
// Pause ends it, so that a silent guest cannot put off being paused.
func (m *Machine) untilPause(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.interrupt = cancel; m.pausing > 0 {
		cancel(ErrPaused)
	}
	return ctx, func() { cancel(nil) }
}

func (m *Machine) announcePause(change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pausing += change; m.pausing > 0 && m.interrupt != nil {
		m.interrupt(ErrPaused)
	}
}

// Pause stops the guest's CPUs. It needs nothing of the guest. Attached commands
// wait; other calls that need the guest return ErrPaused.
func (m *Machine) Pause(ctx context.Context) error {
	m.announcePause(1)
	err := m.pause(ctx)
	m.announcePause(-1)
	if err != nil {
		// No Resume will follow, to undo half a pause or the freeze that it interrupted.
		go func() {
			if m.await(context.Background()) == nil {
				m.settleAndYield()
			}
		}()
	}
	return err
}

func (m *Machine) pause(ctx context.Context) error {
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

// Resume undoes Pause, and sets the guest's clock. If it fails with the VM no
// longer marked as paused, the rest is done in the background.
func (m *Machine) Resume(ctx context.Context) error {
	if err := m.await(ctx); err != nil {
		return err
	}
	err := m.update(func(r *record) { r.Paused, r.Unsettled = false, true })
	if err == nil {
		err = m.resume(ctx)
	}
	if err != nil {
		go m.settleAndYield()
		return err
	}
	m.yield()
	return nil
}

func (m *Machine) resume(ctx context.Context) error {
	ctx, cancel := m.during(ctx)
	defer cancel()
	vm := m.state().VM
	if err := m.backend.Resume(ctx, &vm); err != nil {
		return m.explain(ctx, err)
	}
	return m.thaw(ctx)
}

func (m *Machine) thaw(ctx context.Context) error {
	ctx, cancel := m.untilPause(ctx)
	defer cancel()
	if err := m.wake(ctx, false); errors.Is(err, ErrPaused) {
		return nil // the Resume that follows does it
	} else if err != nil {
		return err
	}
	return m.update(func(r *record) { r.Unsettled = false })
}

// settle lets a guest go on after a snapshot that broke off, even if the caller has
// given up. If that fails the record stays unsettled, and Resume can try again.
func (m *Machine) settle() error {
	if m.state().Paused {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), settleTime, errors.New("the guest does not answer"))
	defer cancel()
	return m.resume(ctx)
}

func (m *Machine) settleAndYield() {
	defer m.yield()
	if m.state().Unsettled {
		_ = m.settle() // nobody is waiting to be told
	}
}

func (m *Machine) wake(ctx context.Context, fork bool) error {
	seed := make([]byte, 64)
	rand.Read(seed)
	reply, err := m.insist(ctx, wire.Request{Op: wire.OpWake, Seed: seed, Fork: fork})
	m.hasFiles.label.Store(&reply.FilesLabel)
	m.hasPace.label.Store(&reply.PaceLabel)
	return err
}
