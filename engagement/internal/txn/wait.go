package txn

import (
	"context"
	"sync"
	"time"
)

// A hub wakes those who wait for something in the database to change.
type hub struct {
	mu      sync.Mutex
	waiting map[string]map[chan struct{}]bool
}

// Wake wakes those who wait for a topic on this server.
func (h *hub) Wake(topic string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.waiting[topic] {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// Await calls check until it is done or fails: at once, whenever topic is
// announced, and every second, since an announcement may be lost.
func (h *hub) Await(ctx context.Context, topic string, check func() (done bool, err error)) error {
	woken := make(chan struct{}, 1)
	h.mu.Lock()
	if h.waiting == nil {
		h.waiting = map[string]map[chan struct{}]bool{}
	}
	if h.waiting[topic] == nil {
		h.waiting[topic] = map[chan struct{}]bool{}
	}
	h.waiting[topic][woken] = true
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.waiting[topic], woken); len(h.waiting[topic]) == 0 {
			delete(h.waiting, topic)
		}
	}()

	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-woken:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Poll is Await for a caller who takes things as they are after a time.
func (h *hub) Poll(ctx context.Context, topic string, wait time.Duration, check func() (done bool, err error)) error {
	deadline := time.Now().Add(wait)
	defer time.AfterFunc(wait, func() { h.Wake(topic) }).Stop()
	return h.Await(ctx, topic, func() (bool, error) {
		done, err := check()
		return done || !time.Now().Before(deadline), err
	})
}

// InTurn runs f while it holds a place in a queue.
func InTurn(ctx context.Context, queue chan struct{}, f func() error) error {
	select {
	case queue <- struct{}{}:
		defer func() { <-queue }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}
