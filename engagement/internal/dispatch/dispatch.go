// Package dispatch gives workers their work and their authority, and gives up
// what a silent worker held.
package dispatch

import (
	"log/slog"
	"sync"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/control"
	"engage/engagement/internal/depot"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/txn"
)

// A Dispatcher answers workers' beats and claims, and offers them jobs.
type Dispatcher struct {
	db      *txn.DB
	bus     *bus.Conn
	control *control.Control
	depot   *depot.Depot
	watch   *lifecycle.Watch
	log     *slog.Logger
	// queues holds the time at which each worker's job queue was last checked.
	queues sync.Map
}

// New returns a dispatcher that reaches workers through conn.
func New(db *txn.DB, conn *bus.Conn, vms *control.Control, copies *depot.Depot, watch *lifecycle.Watch, log *slog.Logger) *Dispatcher {
	return &Dispatcher{db: db, bus: conn, control: vms, depot: copies, watch: watch, log: log}
}
