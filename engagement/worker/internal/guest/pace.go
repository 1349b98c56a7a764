package guest

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"engage/vm"
)

// pace is the last that a guest has answered for, or nil if it is in doubt.
type pace struct {
	mu   sync.Mutex
	last *vm.Pace
}

// KeepPace gives the guest the newest pace, unless it has it. A guest that says that it
// cannot keep one, as root in it may have seen to, is not asked again until it changes.
func (g *Guest) KeepPace(ctx context.Context, newest func() vm.Pace) error {
	p := &g.pace
	p.mu.Lock()
	defer p.mu.Unlock()
	if ctx.Err() != nil {
		return nil // the request that it waited for has told of the trouble
	}
	next := newest()
	if reflect.DeepEqual(p.last, &next) {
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
