// Package delivery hands the record over: status, searches, checkpoints, bundles,
// reports and exports. It also erases it.
package delivery

import (
	"log/slog"

	"engage/engagement/internal/control"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
)

// Delivery answers from the record.
type Delivery struct {
	db        *txn.DB
	signer    *ledger.Signer
	control   *control.Control
	lifecycle *lifecycle.Lifecycle
	results   *results.Results
	log       *slog.Logger
	// logs has a place for each log that is being read, since one can take much memory.
	logs chan struct{}
}

// New returns a Delivery that signs its checkpoints with signer.
func New(db *txn.DB, signer *ledger.Signer, vms *control.Control, life *lifecycle.Lifecycle, found *results.Results, log *slog.Logger) *Delivery {
	return &Delivery{db, signer, vms, life, found, log, make(chan struct{}, 2)}
}
