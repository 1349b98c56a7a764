// Package intake stores what workers send, holds it against the scope and the
// kernel's counters, and gives the verdict.
package intake

import (
	"log/slog"

	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
)

// An Intake stores workers' evidence.
type Intake struct {
	db      *txn.DB
	results *results.Results
	log     *slog.Logger
}

// New returns an intake that hands scanners' reports to found.
func New(db *txn.DB, found *results.Results, log *slog.Logger) *Intake {
	return &Intake{db, found, log}
}
