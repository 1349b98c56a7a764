package txn

import (
	"context"
	"sync"
)

// Turns has a queue for each key, in which callers are served one at a time, as they came. The zero value is ready.
type Turns struct {
	mu     sync.Mutex
	queues map[string]*queue
}

type queue struct {
	place   chan struct{}
	callers int
}

// Take runs f in its turn.
func (t *Turns) Take(ctx context.Context, key string, f func() error) error {
	q := t.count(key, 1)
	defer t.count(key, -1)
	return InTurn(ctx, q.place, f)
}

// count notes that a caller has come or gone. A queue is kept only while it has any.
func (t *Turns) count(key string, callers int) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[string]*queue{}
	}
	q := t.queues[key]
	if q == nil {
		q = &queue{place: make(chan struct{}, 1)}
		t.queues[key] = q
	}
	if q.callers += callers; q.callers == 0 {
		delete(t.queues, key)
	}
	return q
}
