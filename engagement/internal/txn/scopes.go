package txn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// ScopeAt returns what one revision allows. A shut host is still in scope, and is not cut out: see Resolved.
func (db *DB) ScopeAt(ctx context.Context, q store.Queries, engagementID string, revision int) (*scope.Scope, error) {
	rev, err := q.Revision(ctx, engagementID, revision)
	if errors.Is(err, pg.ErrNotFound) {
		return nil, engagement.Refuse(engagement.CodeClosed, "the engagement was purged, and has no scope any more")
	} else if err != nil {
		return nil, err
	}
	// Not by its number, which a transaction that failed may have used too.
	key := fmt.Sprint(rev.Doc.Source.SHA256, rev.Doc.Protected, rev.Doc.URLPaths, rev.Doc.Capped)
	for _, a := range rev.Doc.Approved {
		key += " " + a.Target
	}
	return db.Scopes.Get(key, func() (*scope.Scope, error) {
		file, err := db.FileOf(ctx, q, rev)
		if err != nil {
			return nil, err
		}
		rev.Doc.Shut = nil
		return rev.Doc.Scope(file, "")
	})
}

// Scope returns the revision in force.
func (tx *Tx) Scope(ctx context.Context) (*scope.Scope, error) {
	return tx.db.ScopeAt(ctx, tx.Queries, tx.Engagement.ID, tx.Engagement.Revision)
}

// File returns a revision's scope file as it is written, with nothing granted.
func (tx *Tx) File(ctx context.Context, revision int) (*scope.Scope, error) {
	rev, err := tx.Revision(ctx, tx.Engagement.ID, revision)
	if err != nil {
		return nil, err
	}
	return tx.db.FileOf(ctx, tx.Queries, rev)
}

// FileOf returns a revision's scope file as it is written, with nothing granted.
func (db *DB) FileOf(ctx context.Context, q store.Queries, rev *store.Revision) (*scope.Scope, error) {
	return db.Scopes.Get(rev.Doc.Source.SHA256, func() (*scope.Scope, error) {
		source, err := ReadSource(ctx, q, rev)
		if err != nil {
			return nil, err
		}
		return scope.Parse(source)
	})
}

// ReadSource returns the bytes of a revision's scope file.
func ReadSource(ctx context.Context, q store.Queries, rev *store.Revision) ([]byte, error) {
	return io.ReadAll(q.OpenBlob(ctx, rev.EngagementID, rev.Doc.Source.ID, rev.Doc.Source.Size))
}

// Revise makes a scope file and a set of grants the next revision. The caller saves the engagement.
func (tx *Tx) Revise(ctx context.Context, source wire.Blob, open []wire.Approved, reason string) error {
	doc := wire.RevisionDoc{Source: source, Approved: open}
	if tx.Engagement.Revision > 0 {
		last, err := tx.Revision(ctx, tx.Engagement.ID, tx.Engagement.Revision)
		if err != nil {
			return err
		}
		doc.Known = last.Doc.Known
	}
	return tx.ReviseTo(ctx, doc, reason)
}

// ReviseTo is Revise with nothing taken over from the revision before.
func (tx *Tx) ReviseTo(ctx context.Context, doc wire.RevisionDoc, reason string) error {
	doc.Protected, doc.URLPaths = tx.db.Protected, true
	if err := tx.Conceal(ctx, &reason); err != nil {
		return err
	}
	// Whatever else changes, only a person's own order opens a shut host.
	shut, err := tx.ShutHosts(ctx, tx.Engagement.ID)
	if err != nil {
		return fmt.Errorf("reading the shut hosts: %w", err)
	}
	doc.Shut = nil
	for _, host := range shut {
		doc.Shut = append(doc.Shut, host.Address)
	}
	tx.Engagement.Revision++
	rev := store.Revision{
		EngagementID: tx.Engagement.ID, Number: tx.Engagement.Revision, Created: tx.Now, Actor: tx.Actor.Name, Reason: reason,
		Doc: doc,
	}
	if err := tx.AddRevision(ctx, rev); err != nil {
		return err
	}
	return tx.Record(ctx, ledger.KindRevision, tx.Engagement.ID, Fields{"number": rev.Number, "reason": rev.Reason, "doc": rev.Doc}, Attach("scope.yaml", doc.Source))
}

// WindowOf says whether a scope's window is open, and when that changes.
func WindowOf(sc *scope.Scope, e *store.Engagement, now time.Time) (w engagement.Window) {
	w.Open, w.Changes = sc.Window.At(now, e.Started)
	return w
}
