package delivery

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/intake"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/txn"
)

// PurgeTopic is announced when an engagement has been purged.
const PurgeTopic = "purge"

// Purge closes an engagement and erases its data. Its name, its log's salted
// hashes and the record that is returned are all that stay. Purging again
// returns the first record.
func (s *Delivery) Purge(ctx context.Context, a engagement.Actor, name, reason string) (purge engagement.Purge, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Admin, name)
	if err != nil {
		return purge, err
	}
	// The reason outlives the purge, and closing destroys the secrets to look for.
	if err := s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error { return tx.Conceal(ctx, &reason) }); err != nil {
		return purge, err
	}
	// This returns only when no worker can be sending, so no traffic goes unjudged
	// that a worker could still report.
	if _, err := s.lifecycle.CloseEngagement(ctx, a, name, "it is being purged"); err != nil {
		return purge, err
	}
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		if tx.Engagement.State != engagement.Purged {
			return erase(ctx, tx, reason)
		}
		_, err := tx.Erase(ctx, e.ID, tx.Now)
		return err
	})
	if err != nil {
		return purge, err
	}
	s.db.Scopes.Clear()
	return s.db.Purge(ctx, e.ID)
}

func erase(ctx context.Context, tx *txn.Tx, reason string) (err error) {
	purge := engagement.Purge{At: tx.Now, Actor: tx.Actor.Name, Reason: reason}
	if purge.Verdict, err = intake.Verdict(ctx, tx.Queries, tx.Engagement.ID); err != nil {
		return err
	}
	if v := &purge.Verdict; v.LiveVMs > 0 && v.Result == engagement.InScope {
		v.Result = engagement.Incomplete // they will never be sealed now
	}
	purge.Verdict.Gaps, purge.Verdict.Breaches, purge.Verdict.LiveVMs = nil, nil, 0
	if purge.Unreached, err = tx.Holders(ctx, tx.Engagement.ID, tx.Now.Add(-fleet.OnlineWithin)); err != nil {
		return err
	}
	if purge.Erased, err = tx.Erase(ctx, tx.Engagement.ID, tx.Now); err != nil {
		return err
	}
	if err := tx.Record(ctx, ledger.KindPurged, tx.Engagement.ID, purge); err != nil {
		return err
	}
	tx.Engagement.State, tx.Engagement.StateReason = engagement.Purged, reason
	tx.Notify(PurgeTopic)
	return tx.SaveEngagement(ctx, tx.Engagement)
}

// HeedPurges returns a task that empties this server's caches whenever any
// server has purged an engagement.
func (s *Delivery) HeedPurges() func(context.Context) error {
	var seen int64
	return func(ctx context.Context) error {
		purges, err := s.db.Purges(ctx)
		if err == nil && purges != seen {
			seen = purges
			s.db.Scopes.Clear()
		}
		return err
	}
}
