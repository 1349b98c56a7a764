package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
)

// purgeTopic is announced when an engagement has been purged.
const purgeTopic = "purge"

// Purge closes an engagement and erases its data. Its name, its log's salted
// hashes and the record that is returned are all that stay. Purging again
// returns the first record.
func (s *Server) Purge(ctx context.Context, a engagement.Actor, name, reason string) (purge engagement.Purge, err error) {
	e, err := s.engagementFor(ctx, a, engagement.Admin, name)
	if err != nil {
		return purge, err
	}
	// This returns only when no worker can be sending, so no traffic goes unjudged
	// that a worker could still report.
	if _, err := s.shift(ctx, a, engagement.Admin, name, engagement.Closed, "it is being purged"); err != nil {
		return purge, err
	}
	err = s.edit(ctx, a, e.ID, func(ed *edit) error {
		if ed.e.State != engagement.Purged {
			return ed.purge(ctx, reason)
		}
		_, err := ed.Erase(ctx, e.ID, ed.now)
		return err
	})
	if err != nil {
		return purge, err
	}
	s.scopes.Clear()
	return s.db.Purge(ctx, e.ID)
}

func (ed *edit) purge(ctx context.Context, reason string) (err error) {
	purge := engagement.Purge{At: ed.now, Actor: ed.actor.Name, Reason: reason}
	if purge.Verdict, err = verdictOf(ctx, ed.Queries, ed.e.ID); err != nil {
		return err
	}
	if v := &purge.Verdict; v.LiveVMs > 0 && v.Result == engagement.InScope {
		v.Result = engagement.Incomplete // they will never be sealed now
	}
	purge.Verdict.Gaps, purge.Verdict.Breaches, purge.Verdict.LiveVMs = nil, nil, 0
	if purge.Unreached, err = ed.Holders(ctx, ed.e.ID, ed.now.Add(-onlineWithin)); err != nil {
		return err
	}
	if purge.Erased, err = ed.Erase(ctx, ed.e.ID, ed.now); err != nil {
		return err
	}
	if err := ed.record(ctx, ledger.KindPurged, ed.e.ID, purge); err != nil {
		return err
	}
	ed.e.State, ed.e.StateReason = engagement.Purged, reason
	ed.Notify(purgeTopic)
	return ed.SaveEngagement(ctx, ed.e)
}

// purgedStatus is the status of an engagement that has no scope any more.
func (s *Server) purgedStatus(ctx context.Context, e *store.Engagement) (engagement.Status, error) {
	purge, err := s.db.Purge(ctx, e.ID)
	return engagement.Status{Engagement: e.Engagement, Verdict: purge.Verdict, Runs: map[engagement.RunState]int{}, Findings: map[string]int{}}, err
}

// heedPurges returns a task that empties this server's caches whenever any
// server has purged an engagement.
func (s *Server) heedPurges() func(context.Context) error {
	var seen int64
	return func(ctx context.Context) error {
		purges, err := s.db.Purges(ctx)
		if err == nil && purges != seen {
			seen = purges
			s.scopes.Clear()
		}
		return err
	}
}
