// Package identity says who a caller is: accounts, tokens, sessions and roles.
package identity

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/txn"
)

// Accounts keeps the credentials of people and agents.
type Accounts struct {
	db     *txn.DB
	owners ownerTokens
	// secretKey seals the keys of second factors.
	secretKey secrets.Key
	// EndWork is called when an actor has taken rights away. It ends the work that has lost them.
	EndWork func(context.Context, engagement.Actor) error
}

// New returns the accounts in db. An ownerToken lasts as long as the process.
func New(db *txn.DB, ownerToken string, secretKey secrets.Key) *Accounts {
	s := &Accounts{db: db, secretKey: secretKey}
	if ownerToken != "" {
		s.AcceptOwnerToken(ownerToken, time.Time{})
	}
	return s
}
