package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
)

// messageBytes is how much evidence goes in one request, within NATS' 1 MB.
const messageBytes = 900 << 10

var errSpoolFull = errors.New("the evidence spool is full")

// emit spools news that must not be lost, however full the spool is.
func (b *box) emit(batches ...wire.Batch) {
	_ = b.persist("write to the spool", func() error { return b.spool.Append(batches...) }) // it has warned
}

// emitBulk spools output or a file. It waits while the spool is half full, so
// that a chatty guest slows only itself and leaves room for flows.
func (b *box) emitBulk(ctx context.Context, batch wire.Batch) error {
	for b.w.spooled.Load() > b.w.config.SpoolBytes/2 || b.spool.Append(batch) != nil {
		if !sleep(ctx, 100*time.Millisecond) {
			return errSpoolFull
		}
	}
	return nil
}

// sendEvidence hands the spool to the server until the box's last batch is
// confirmed, and then removes the box's folder.
func (b *box) sendEvidence() {
	// Reading a large report can take the server a while.
	const shortest, longest = 10 * time.Second, 5 * time.Minute
	patience, synced := shortest, int64(0)
	for b.w.life.Err() == nil {
		over := b.stage() == ended
		batches, err := b.spool.Pending(messageBytes)
		if err == nil && len(batches) == 0 {
			if over {
				b.warn("remove the VM's folder", b.remove())
				return
			}
			select {
			case <-b.spool.Added:
			case <-b.w.life.Done():
			}
			continue
		}

		var receipt wire.Receipt
		if err == nil {
			ctx, cancel := context.WithTimeout(b.w.life, patience)
			receipt, err = bus.Ask(ctx, b.w.bus, wire.StoreEvidence, wire.Evidence{VM: b.id, Batches: batches})
			cancel()
		}
		switch {
		case err == nil:
			patience = shortest
			b.warn("empty the spool", b.spool.Confirm(receipt.Stored))
			continue
		case engagement.CodeOf(err) == engagement.CodeNotFound && over:
			b.warn("set the VM's evidence aside", b.orphan())
			return
		case errors.Is(err, context.DeadlineExceeded) && b.w.bus.Check() == nil:
			patience = min(2*patience, longest)
		}
		if last := b.spool.Last(); last > synced {
			if synced == 0 {
				b.warn("hand over evidence yet", err)
			}
			b.warn("sync the spool", b.spool.Sync())
			synced = last
		}
		sleep(b.w.life, time.Second)
	}
}

// orphan keeps the evidence of a VM that the server does not know, as happens
// after the database is restored from a backup.
func (b *box) orphan() error {
	b.spool.Abandon()
	orphans := b.w.orphansDir()
	b.log.Error("the server does not know this VM; its evidence is kept", "folder", orphans)
	return errors.Join(os.MkdirAll(orphans, 0o700), os.Rename(b.dir, filepath.Join(orphans, b.id)))
}

// clean bounds text that may hold a guest's words, and makes it fit for Postgres.
func clean(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), 2000)], "\x00", `\x00`), "?")
}
