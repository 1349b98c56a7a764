package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"engage/engagement"
	"engage/web/client"
)

// A vigil holds the runs whose end a client has yet to see. When the client
// goes they are cancelled, since nobody watches what they send.
type vigil struct {
	// oneCall says that the client has no session, and so is gone only if it leaves before its answer.
	oneCall bool

	mu   sync.Mutex
	runs map[string]*client.Client
	over bool
}

type vigilKey struct{}

// begin returns the context for the client's calls.
func (v *vigil) begin(ctx context.Context) context.Context {
	v.runs = map[string]*client.Client{}
	return context.WithValue(ctx, vigilKey{}, v)
}

func vigilOf(ctx context.Context) *vigil { return ctx.Value(vigilKey{}).(*vigil) }

// keep adds a run that c started. If the client has gone, it cancels the run.
func (v *vigil) keep(c *client.Client, run string) error {
	v.mu.Lock()
	v.runs[run] = c
	over := v.over
	v.mu.Unlock()
	if over {
		return v.end()
	}
	return nil
}

// answered notes that the client is told how a run stands.
func (v *vigil) answered(run engagement.Run) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.oneCall || run.State.Final() {
		delete(v.runs, run.ID)
	}
}

// end cancels every run, all at once: a host waits only moments before it kills a server.
func (v *vigil) end() error {
	v.mu.Lock()
	runs := v.runs
	v.runs, v.over = map[string]*client.Client{}, true
	v.mu.Unlock()

	outcomes := make(chan error)
	for run, c := range runs {
		go func() { outcomes <- abandon(c, run) }()
	}
	var err error
	for range runs {
		err = errors.Join(err, <-outcomes)
	}
	return err
}

// abandon cancels a run for a caller who is no longer there.
func abandon(c *client.Client, run string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if _, err := c.Cancel(ctx, run); err != nil {
		return fmt.Errorf("cannot cancel %s, which nobody follows any more: %w", run, err)
	}
	return nil
}
