package guest

import (
	"context"
	"errors"
	"sync"

	"engage/vm"
)

// pace is the last that a guest has answered for, or nil if it is in doubt.
type pace struct {
	mu   sync.Mutex
	last *vm.Pace
}

// KeepPace gives the guest the newest pace, unless it has it, or has a slower one and
// no use for more. A guest that says that it cannot keep one, as root in it may have
// seen to, is not asked again until it changes.
func (g *Guest) KeepPace(ctx context.Context, newest func() (_ vm.Pace, useful bool)) error {
	p := &g.pace
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return nil // the request that it waited for has told of the trouble
	}
	next, useful := newest()
	if p.last != nil && p.last.Within(next) && (!useful || next.Within(*p.last)) {
		return nil
	}
	p.last = nil
	err := g.Pace(ctx, next)
	switch {
	case errors.Is(err, vm.ErrPaused), errors.Is(err, vm.ErrEnded), errors.Is(err, context.Canceled):
		return nil
	case err == nil || errors.Is(err, vm.ErrNoPace):
		p.last = &next
	}
	return err
}
