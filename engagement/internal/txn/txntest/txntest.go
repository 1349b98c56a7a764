// Package txntest gives a part's tests a real database with an engagement in it.
package txntest

import (
	"log/slog"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/test/lab"
)

// Admin may do everything.
var Admin = engagement.Actor{ID: "owner", Name: "owner", Role: engagement.Admin}

// Open returns a fresh database that holds one open engagement, with these targets.
func Open(t testing.TB, targets string) (*txn.DB, *store.Engagement) {
	t.Helper()
	ctx := t.Context()
	stored, err := store.Open(ctx, lab.Postgres(t), slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stored.Close)
	db := &txn.DB{DB: stored, Nudge: func(string) {}}
	e := &store.Engagement{Epoch: 1, Engagement: engagement.Engagement{ID: txn.NewID("eng"), Name: "test", State: engagement.Open, Started: txn.Now()}}
	err = db.EditServer(ctx, Admin, func(tx *txn.Tx) error {
		tx.Engagement = e
		if err := tx.AddEngagement(ctx, e); err != nil {
			return err
		}
		source, err := tx.AddBlob(ctx, e.ID, []byte("name: test\nauthorization: {reference: T-1}\ntargets: "+targets))
		if err != nil {
			return err
		}
		if err := tx.Revise(ctx, source, nil, ""); err != nil {
			return err
		}
		return tx.SaveEngagement(ctx, e)
	})
	if err != nil {
		t.Fatal(err)
	}
	return db, e
}
