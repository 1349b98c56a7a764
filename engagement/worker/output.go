package worker

import (
	"context"
	"slices"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/wire"
)

// How long a stream must be quiet for its unfinished line to be passed on. On a
// terminal that is the echo of a key.
const (
	quietPipe     = 500 * time.Millisecond
	quietTerminal = 30 * time.Millisecond
)

// An output puts one of a command's streams into the spool, without the secrets in it.
type output struct {
	ctx    context.Context
	run    *run
	stream engagement.Stream

	mu       sync.Mutex
	offset   int64
	redacted *secrets.Stream
	// quiet fires when nothing has been written for a while. It is nil once that no longer matters.
	quiet *time.Timer
	// withheld says that it could not be redacted, and is dropped.
	withheld bool
}

func (o *output) Write(p []byte) (int, error) {
	o.close()
	o.mu.Lock()
	defer o.mu.Unlock()
	r, patience := o.run, quietPipe
	if o.redacted == nil {
		redactor, err := r.vm.guest.Secrets.Redactor(r.ctx)
		r.vm.warn("redact a run's output, so it is dropped", err)
		o.redacted, o.withheld = redactor.Stream(r.Order.Terminal != nil), err != nil
	}
	if o.withheld {
		return len(p), nil
	}
	if err := o.emit(o.redacted.Next(p)); err != nil {
		return 0, err
	}
	if r.Order.Terminal != nil {
		patience = quietTerminal
	}
	release := o.redacted.Lull
	if r.Order.Terminal != nil || r.Order.Stdin {
		release = o.redacted.Idle
	}
	var quiet *time.Timer
	quiet = time.AfterFunc(patience, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		// A frozen guest may be in the middle of a value.
		if o.quiet == quiet && !r.vm.guest.Paused() {
			o.withheld = o.emit(release()) != nil
		}
	})
	o.quiet = quiet
	return len(p), nil
}

// close stops waiting for the stream to fall quiet.
func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.quiet != nil {
		o.quiet.Stop()
		o.quiet = nil
	}
}

// finish reports whether the stream is whole. What was held back is passed on only
// if the command has exited: otherwise it may be the first part of a secret.
func (o *output) finish(exited bool) bool {
	o.close()
	if o.withheld || o.redacted == nil {
		return !o.withheld
	}
	held := o.redacted.End()
	return len(held) == 0 || exited && o.emit(held) == nil
}

func (o *output) emit(p []byte) error {
	for piece := range slices.Chunk(p, wire.PartSize) {
		batch := wire.Batch{Output: &wire.Output{Run: o.run.Order.ID, Stream: o.stream, Offset: o.offset, Data: piece}}
		if err := o.run.vm.evidence.EmitBulk(o.ctx, batch, func() { o.run.stalled.Store(true) }); err != nil {
			return err
		}
		o.offset += int64(len(piece))
	}
	return nil
}
