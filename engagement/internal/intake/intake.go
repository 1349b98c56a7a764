// Package intake stores what workers send, holds it against the scope and the
// kernel's counters, and gives the verdict.
package intake

import (
	"log/slog"
	"runtime"

	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
)

// An Intake stores workers' evidence.
type Intake struct {
	db      *txn.DB
	results *results.Results
	log     *slog.Logger
	// Evidence can wait in its spool, and a beat or a brake cannot. So each engagement has one
	// message of it in the queue for its lock, and all together a part of the connections and the CPU.
	engagements txn.Turns
	places      chan struct{}
}

// New returns an intake that hands scanners' reports to found.
func New(db *txn.DB, found *results.Results, log *slog.Logger) *Intake {
	return &Intake{db: db, results: found, log: log, places: make(chan struct{}, min(2*runtime.GOMAXPROCS(0), 8))}
}
