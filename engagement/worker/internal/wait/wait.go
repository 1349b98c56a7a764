// Package wait holds the ways in which a worker's goroutines wait for each other.
package wait

import (
	"context"
	"sync"
	"time"
)

// Signal leaves a mark in a channel that holds one.
func Signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A Cache keeps what was slow to load. Callers for one key take turns, so it is loaded once.
type Cache[V any] struct{ entries sync.Map }

// Get returns the value for a key, and loads it unless that was done within age.
func (c *Cache[V]) Get(ctx context.Context, key string, age time.Duration, load func() (*V, error)) (value *V, err error) {
	fresh := make(chan *V, 1)
	fresh <- nil
	entry, known := c.entries.LoadOrStore(key, fresh)
	if !known {
		time.AfterFunc(age, func() { c.entries.Delete(key) })
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case value = <-entry.(chan *V):
	}
	if value == nil {
		value, err = load()
	}
	entry.(chan *V) <- value
	return value, err
}
