// Package sleep waits without outlasting a context.
package sleep

import (
	"context"
	"time"
)

// For waits for d. If ctx ends first, it returns the cause.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

var start = time.Now()

// Every yields after one period, and from then on at the process's multiples of it,
// until ctx ends. All who keep a period so are woken together, which costs far less
// than waking for each.
func Every(ctx context.Context, period time.Duration) func(yield func() bool) {
	return func(yield func() bool) {
		for wait := period; For(ctx, wait) == nil && yield(); {
			wait = period - time.Since(start)%period
		}
	}
}
