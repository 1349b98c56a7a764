// Package results keeps what a test found: hosts, services, findings and their
// triage, retests, coverage, and the changes that have to be undone.
package results

import (
	"log/slog"

	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
)

// Results reads scanners' reports, and answers about what they held.
type Results struct {
	db    *txn.DB
	vault *vault.Vault
	log   *slog.Logger
}

// New returns the results in db.
func New(db *txn.DB, secrets *vault.Vault, log *slog.Logger) *Results {
	return &Results{db, secrets, log}
}
