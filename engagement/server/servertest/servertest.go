// Package servertest fills a server's database for the tests of its clients.
package servertest

import (
	"log/slog"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/record"
)

// StoreFlows stores some batches of flows as a worker's would be, but with no entries in the log. They
// are numbered from the given entry on, and are all committed at once.
func StoreFlows(t testing.TB, url, engagementID string, entry int64, batches int, batch func(int) []engagement.Flow) {
	t.Helper()
	db, err := store.Open(t.Context(), url, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Transact(t.Context(), func(tx *store.Tx) error {
		for i := range batches {
			packed, err := flows.Pack(batch(i))
			if err != nil {
				return err
			}
			if err := tx.AddFlows(t.Context(), record.Batch{Engagement: engagementID, Entry: entry + int64(i)}, packed); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
