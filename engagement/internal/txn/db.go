// Package txn is what every part of the server stands on: one engagement's locked
// transaction with its log entries, the rows that an actor may see, and waiting
// for the database to change.
package txn

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
)

// A DB is the store as the server's parts use it.
type DB struct {
	*store.DB
	hub
	brakes brakes
	// edits queue here for an engagement's lock, so that one that is busy takes one connection and not all.
	edits Turns
	// Protected addresses are cut out of every revision.
	Protected []netip.Prefix
	// Scopes spares parsing a scope file twice.
	Scopes ledger.Scopes
	// Nudge tells a worker that its orders have changed.
	Nudge func(worker string)
	// KnownSecrets returns what knows the values of an engagement's secrets.
	KnownSecrets func(ctx context.Context, q store.Queries, engagementID string) (*secrets.Redactor, error)
}

// Edit runs f under an engagement's lock.
func (db *DB) Edit(ctx context.Context, a engagement.Actor, engagementID string, f func(*Tx) error) error {
	err := db.edit(ctx, a, engagementID, f)
	if refused, ok := errors.AsType[*instead](err); ok {
		if err := db.edit(ctx, a, engagementID, refused.do); err != nil {
			return err
		}
		return refused.refusal
	}
	return err
}

// Instead returns a refusal that undoes its Edit like any other, and then has f run in a new one.
func Instead(refusal error, f func(*Tx) error) error { return &instead{refusal, f} }

type instead struct {
	refusal error
	do      func(*Tx) error
}

func (i *instead) Error() string { return i.refusal.Error() }
func (i *instead) Unwrap() error { return i.refusal }

func (db *DB) edit(ctx context.Context, a engagement.Actor, engagementID string, f func(*Tx) error) error {
	return db.edits.Take(ctx, engagementID, func() error {
		return db.EditServer(ctx, a, func(tx *Tx) (err error) {
			if tx.Engagement, err = tx.LockEngagement(ctx, engagementID); err != nil {
				return fmt.Errorf("locking the engagement %s: %w", engagementID, err)
			}
			tx.Now = Now() // the wait for the lock may have been long
			return f(tx)
		})
	})
}

// EditServer runs f in a transaction that has no engagement yet. Its log is the server's.
func (db *DB) EditServer(ctx context.Context, a engagement.Actor, f func(*Tx) error) error {
	tx := &Tx{db: db, Actor: a, Now: Now(), nudges: map[string]bool{}}
	err := db.Transact(ctx, func(begun *store.Tx) error {
		tx.Tx = begun
		if err := f(tx); err != nil {
			return err
		}
		return tx.markActed(ctx)
	})
	if err != nil {
		return ForCaller(err)
	}
	for worker := range tx.nudges {
		db.Nudge(worker)
	}
	return nil
}

// EditRealm is Edit, or EditServer if the ID is empty.
func (db *DB) EditRealm(ctx context.Context, a engagement.Actor, engagementID string, f func(*Tx) error) error {
	if engagementID == "" {
		return db.EditServer(ctx, a, f)
	}
	return db.Edit(ctx, a, engagementID, f)
}
