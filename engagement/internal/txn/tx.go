package txn

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/wire"
)

// System is the actor of what the server does by itself.
var System = engagement.Actor{Name: "engage"}

// Worker is the actor of what a worker reports.
func Worker(name string) engagement.Actor { return engagement.Actor{Name: "worker:" + name} }

// A Tx is a transaction that holds one engagement's lock, and acts for one actor.
type Tx struct {
	*store.Tx
	// Engagement is nil in a transaction about the server as a whole.
	Engagement *store.Engagement
	Actor      engagement.Actor
	Now        time.Time

	db     *DB
	nudges map[string]bool
}

// Nudge has a worker told, after the commit, that its orders have changed.
func (tx *Tx) Nudge(worker string) { tx.nudges[worker] = true }

// Now returns the time as Postgres will give it back.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Record appends to the log of the engagement, or else to the server's.
func (tx *Tx) Record(ctx context.Context, kind, subject string, data any, attached ...ledger.Attachment) error {
	_, err := tx.RecordNumbered(ctx, kind, subject, data, attached...)
	return err
}

// RecordNumbered is Record, and returns the entry's number.
func (tx *Tx) RecordNumbered(ctx context.Context, kind, subject string, data any, attached ...ledger.Attachment) (_ int64, err error) {
	entry := ledger.Entry{At: tx.Now, Kind: kind, Actor: tx.Actor.Name, ActorID: tx.Actor.ID, Subject: subject, Attached: attached}
	if data != nil {
		if entry.Data, err = json.Marshal(data); err != nil {
			return 0, err
		}
	}
	switch {
	case tx.Engagement == nil:
		return tx.Append(ctx, record.ServerLog, entry)
	// Every write is recorded, so this keeps new data from a purged engagement.
	case tx.Engagement.State == engagement.Purged:
		return 0, NotOpen(tx.Engagement)
	}
	return tx.Append(ctx, tx.Engagement.ID, entry)
}

// Fields is the data of an event that has no type of its own.
type Fields map[string]any

// NewID returns an ID with 60 random bits, such as run-4kq2m7xw5fzc.
func NewID(kind string) string { return kind + "-" + strings.ToLower(rand.Text()[:12]) }

// Seconds reads a time that a caller gave.
func Seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// Attach has an entry vouch for a blob, which then follows it in every bundle.
func Attach(name string, blob wire.Blob) ledger.Attachment {
	return ledger.Attachment{Type: ledger.File, ID: blob.ID, Name: name, Size: blob.Size, SHA256: blob.SHA256}
}
