//go:build linux

package vm

import (
	"context"
	"errors"
	"fmt"

	"engage/vm/internal/wire"
)

// What a guest may send beyond its host in a second.
type (
	Pace      = wire.Pace
	Lane      = wire.Lane
	Addresses = wire.Addresses
)

// ErrNoPace is a guest's own answer that it cannot keep a pace.
var ErrNoPace = errors.New("the guest keeps no pace")

// Pace has the guest queue what it sends, so that no more leaves. Root in the guest can undo it.
func (m *Machine) Pace(ctx context.Context, p Pace) error {
	label := labelOf(p)
	if m.hasPace.covers(label) {
		return nil
	}
	_, err := m.insist(ctx, wire.Request{Op: wire.OpPace, Pace: p, Label: label})
	if errors.As(err, new(guestError)) {
		return fmt.Errorf("%w: %w", ErrNoPace, err)
	}
	return err
}
