// Package identity says who a caller is: accounts, tokens, sessions and roles.
package identity

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/txn"
)

// Accounts keeps the credentials of people and agents.
type Accounts struct {
	db *txn.DB
	// ownerToken, if not empty, is accepted as an admin's bearer token.
	ownerToken string
	// EndWork is called when an actor has taken rights away. It ends the work that has lost them.
	EndWork func(context.Context, engagement.Actor) error
}

// New returns the accounts in db.
func New(db *txn.DB, ownerToken string) *Accounts { return &Accounts{db: db, ownerToken: ownerToken} }
