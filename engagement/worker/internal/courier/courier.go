// Package courier keeps a worker's snapshots in step with the server: it sends
// those that need a copy, fetches those that forks need, and destroys the rest.
package courier

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/wait"
	"engage/vm"
)

// parcelVersion leads a wire.SnapshotParcel.
const parcelVersion = 1

// patience is how long the server has for each request, however often that is repeated.
const patience = 45 * time.Second

// A Courier moves a worker's snapshots.
type Courier struct {
	server            *bus.Conn
	host              *vm.Host
	cache, recordings string
	log               *slog.Logger

	// wanted passes on the snapshots to store.
	wanted   chan []string
	fetching wait.Cache[vm.Snapshot]
	// urgent counts the work that sending gives way to.
	urgent atomic.Int32
}

// New returns a courier for the host's snapshots, whose images and recordings are in these folders.
func New(server *bus.Conn, host *vm.Host, cache, recordings string, log *slog.Logger) *Courier {
	c := &Courier{server: server, host: host, cache: cache, recordings: recordings, log: log, wanted: make(chan []string)}
	// A fetch that was cut short may have left a recording.
	entries, _ := os.ReadDir(recordings)
	for _, entry := range entries {
		if _, err := host.Snapshot(entry.Name()); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(c.recordingOf(entry.Name())) // the next start tries again
		}
	}
	return c
}

func (c *Courier) recordingOf(id string) string {
	return filepath.Join(c.recordings, filepath.Base(id))
}

// Held lists the worker's snapshots.
func (c *Courier) Held() (ids []string) {
	snapshots, err := c.host.Snapshots()
	if err != nil {
		c.log.Warn("cannot list the snapshots", "error", err)
	}
	for _, s := range snapshots {
		ids = append(ids, s.Info().ID)
	}
	return ids
}

// Follow destroys the snapshots that the orders name, and has Run store those that need it.
func (c *Courier) Follow(orders wire.Orders) {
	for _, id := range orders.DestroySnapshots {
		// The recording goes first, since only the snapshot would be missed.
		err := os.RemoveAll(c.recordingOf(id))
		if err == nil {
			err = c.host.RemoveSnapshot(id)
		}
		if err != nil {
			c.log.Error("cannot destroy a snapshot", "snapshot", id, "error", err)
		}
	}
	if len(orders.StoreSnapshots) > 0 {
		select {
		case c.wanted <- orders.StoreSnapshots:
		default: // the next beat repeats them
		}
	}
}

func ask[Request, Reply any](ctx context.Context, server *bus.Conn, m wire.Method[Request, Reply], req Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return bus.Insist(ctx, server, m, req)
}

func transferOf(c wire.Copy, template *vm.Snapshot) vm.Transfer {
	t := vm.Transfer{Template: template}
	if c.Key != nil {
		t.Key = c.Key[:]
	}
	return t
}
