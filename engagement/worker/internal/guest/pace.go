package guest

import (
	"context"
	"errors"
	"sync"

	"engage/vm"
)

// pace is the last that a guest has answered for.
type pace struct {
	mu             sync.Mutex
	known          bool
	packets, bytes int64
}

// KeepPace gives the guest the newest pace, unless it has it. A guest that cannot
// keep one, as root in it may have seen to, is not asked again until it changes.
func (g *Guest) KeepPace(ctx context.Context, newest func() (packets, bytes int64)) error {
	p := &g.pace
	p.mu.Lock()
	defer p.mu.Unlock()
	packets, bytes := newest()
	if p.known && packets == p.packets && bytes == p.bytes {
		return nil
	}
	err := g.Pace(ctx, packets, bytes)
	if errors.Is(err, vm.ErrPaused) || errors.Is(err, vm.ErrEnded) || errors.Is(err, context.Canceled) {
		return nil
	}
	p.known, p.packets, p.bytes = true, packets, bytes
	return err
}
