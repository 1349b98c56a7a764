// Package outbox turns what a VM does into batches of evidence, and hands them
// to the server through a spool.
package outbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/spool"
	"engage/internal/safe"
	"engage/internal/sleep"
)

// messageBytes is how much evidence goes in one request, within NATS' 1 MB.
const messageBytes = 900 << 10

// ErrFull says that the server must take some evidence before there is room for more.
var ErrFull = errors.New("the evidence spool is full")

// An Outbox holds one VM's evidence until the server has it. It is safe for concurrent use.
type Outbox struct {
	*spool.Spool
	// Life ends when the worker lets go of everything.
	Life context.Context
	Warn func(what string, err error)
}

// Persist repeats something that only a full disk or a full spool should
// prevent, until it works or the worker lets go. Only then does it fail.
func (o *Outbox) Persist(what string, f func() error) error {
	err := f()
	o.Warn(what+" yet", err)
	for err != nil && sleep.For(o.Life, 500*time.Millisecond) == nil {
		err = f()
	}
	return err
}

// Emit stores news that must not be lost, however full the spool is.
func (o *Outbox) Emit(batches ...wire.Batch) {
	_ = o.Persist("write to the spool", func() error { return o.Append(batches...) }) // it has warned
}

// EmitBulk stores output or a file. It waits while the spool is half full, so
// that a chatty guest slows only itself and leaves room for flows. Meanwhile it keeps calling waiting.
func (o *Outbox) EmitBulk(ctx context.Context, batch wire.Batch, waiting func()) error {
	for o.Budget.Filling() || o.Append(batch) != nil {
		waiting()
		if sleep.For(ctx, 100*time.Millisecond) != nil {
			return ErrFull
		}
	}
	return nil
}

// EmitFile stores a file as the next of a run's artifacts.
func (o *Outbox) EmitFile(ctx context.Context, end *wire.RunEnded, name string, contents io.Reader) error {
	hash, size := sha256.New(), int64(0)
	for part := 0; ; part++ {
		// Unlike io.ReadFull, this does not let a stream that was cut off pass for a short one.
		data, err := io.ReadAll(io.LimitReader(contents, wire.PartSize))
		if err != nil {
			return err
		}
		if len(data) == 0 {
			end.Artifacts = append(end.Artifacts, engagement.Artifact{Name: name, Size: size, SHA256: hex.EncodeToString(hash.Sum(nil))})
			return nil
		}
		hash.Write(data)
		size += int64(len(data))
		if err := o.EmitBulk(ctx, wire.Batch{Part: &wire.ArtifactPart{Run: end.Run, Index: len(end.Artifacts), Part: part, Data: data}}, func() {}); err != nil {
			return err
		}
	}
}

// ErrUnknownVM says that the server will never take a VM's evidence, as happens
// after the database is restored from a backup, or if the claim was not won.
var ErrUnknownVM = errors.New("the server does not know this VM")

// Send hands the spool to the server. It returns nil once ended is closed and
// the last batch is confirmed.
func (o *Outbox) Send(server *bus.Conn, vm, nonce string, ended <-chan struct{}) error {
	// Reading a large report can take the server a while.
	const shortest, longest = 10 * time.Second, 5 * time.Minute
	s, patience, synced, over := o.Spool, shortest, int64(0), false
	for o.Life.Err() == nil {
		select {
		case <-ended:
			over = true
		default:
		}
		batches, err := s.Pending(messageBytes)
		if err == nil && len(batches) == 0 {
			if over {
				return nil
			}
			select {
			case <-s.Added:
			case <-ended:
			case <-o.Life.Done():
			}
			continue
		}

		var receipt wire.Receipt
		if err == nil {
			late := time.AfterFunc(shortest, func() { o.Warn("sync the spool", s.Sync()) })
			receipt, err = server.HandOver(o.Life, wire.Evidence{VM: vm, Nonce: nonce, Batches: batches}, patience)
			late.Stop()
		}
		switch {
		case err == nil:
			patience = shortest
			o.Warn("empty the spool", s.Confirm(receipt.Stored))
			continue
		case engagement.CodeOf(err) == engagement.CodeNotFound && over:
			s.Abandon()
			return ErrUnknownVM
		case errors.Is(err, context.DeadlineExceeded) && server.Check() == nil:
			patience = min(2*patience, longest)
		}
		if last := s.Last(); last > synced {
			if synced == 0 {
				o.Warn("hand over evidence yet", err)
			}
			o.Warn("sync the spool", s.Sync())
			synced = last
		}
		_ = sleep.For(o.Life, time.Second)
	}
	return o.Life.Err()
}

// Clean bounds text that may hold a guest's words, and makes it fit for Postgres.
func Clean(text string) string { return safe.Stored(safe.Head(text, 2000)) }
