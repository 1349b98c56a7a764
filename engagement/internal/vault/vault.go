// Package vault keeps an engagement's secrets sealed, and gives them only to the
// worker that holds a VM which may have them.
package vault

import (
	"golang.org/x/sync/singleflight"

	"engage/engagement/internal/secrets"
	"engage/engagement/internal/txn"
)

// A Vault keeps secrets.
type Vault struct {
	db        *txn.DB
	secretKey secrets.Key
	// minterDir, if not empty, holds the programs that may mint secrets.
	minterDir string
	issuing   singleflight.Group
}

// New returns a vault that seals with key.
func New(db *txn.DB, key secrets.Key, minterDir string) *Vault {
	return &Vault{db: db, secretKey: key, minterDir: minterDir}
}
