// Package identity says who a caller is: accounts, tokens, sessions and roles.
package identity

import (
	"engage/engagement/internal/txn"
)

// Accounts keeps the credentials of people and agents.
type Accounts struct {
	db *txn.DB
	// ownerToken, if not empty, is accepted as an admin's bearer token.
	ownerToken string
}

// New returns the accounts in db.
func New(db *txn.DB, ownerToken string) *Accounts { return &Accounts{db, ownerToken} }
