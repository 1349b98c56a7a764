package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/internal/sleep"
)

// NATS says nothing of a worker that dies with a call in hand, and some calls may
// take minutes. So each has an ID, and the server keeps asking after it.
const (
	callHeader = "Engage-Call"
	askEvery   = time.Second
	// A question can overtake its call, and a busy worker is slow to answer. With
	// these, a dead worker costs a caller 3 s, and a silent one half a minute.
	askPatience = 9 * time.Second
	maxDoubts   = 3
)

var errDropped = errors.New("it has stopped, restarted or lost its connection since it was asked")

// Call makes a server's request of a worker.
func Call[Request, Reply any](ctx context.Context, c *Conn, worker string, m wire.Method[Request, Reply], req Request) (Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	id := rand.Text()
	go func() {
		c.attend(ctx, worker, id)
		cancel(errDropped)
	}()
	reply, err := request[Reply](ctx, c, wire.Down(worker)+"."+string(m), nats.Header{callHeader: {id}}, req)
	if err == nil || engagement.CodeOf(err) != "" {
		return reply, err
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, &engagement.Refusal{Code: engagement.CodeNoWorker, Detail: fmt.Sprintf("worker %s does not answer: %v", worker, err), RetryAfterSeconds: 5}
}

// attend returns when ctx ends, or the worker is no longer at work on a call.
func (c *Conn) attend(ctx context.Context, worker, id string) {
	for doubts := 0; doubts < maxDoubts; {
		if sleep.For(ctx, askEvery) != nil {
			return
		}
		asking, cancel := context.WithTimeout(ctx, askPatience)
		if working, _ := request[bool](asking, c, wire.Down(worker)+"."+string(wire.Working), nil, id); working {
			doubts = 0
		} else {
			doubts++
		}
		cancel()
	}
}

// Nudge asks a worker to beat now. If that is lost, it beats within a second anyway.
func (c *Conn) Nudge(worker string) {
	_ = c.nc.Publish(wire.Down(worker)+"."+string(wire.Nudge), []byte("{}"))
}

// Handle has a worker answer one kind of request from the servers.
func Handle[Request, Reply any](c *Conn, m wire.Method[Request, Reply], handle func(context.Context, Request) (Reply, error)) error {
	_, err := c.nc.Subscribe(wire.Down(c.worker)+"."+string(m), func(msg *nats.Msg) {
		c.spawn(func() {
			if id := msg.Header.Get(callHeader); id != "" {
				c.calls.Store(id, nil)
				defer c.calls.Delete(id)
			}
			respond(c, msg, handle)
		})
	})
	return err
}

// working reports whether this worker has a call in hand.
func (c *Conn) working(_ context.Context, id string) (bool, error) {
	_, ok := c.calls.Load(id)
	return ok, nil
}
