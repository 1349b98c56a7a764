package results

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

const (
	maxCleanups    = 10_000
	maxCleanupText = 8000 // the API's 2,000 characters, at their longest
)

// AddCleanup notes a change made on a target that will have to be undone.
func (s *Results) AddCleanup(ctx context.Context, a engagement.Actor, name string, req engagement.CleanupRequest) (c engagement.Cleanup, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return c, err
	}
	if max(len(req.Target), len(req.Change), len(req.Undo)) > maxCleanupText {
		return c, txn.Invalid("each part of a clean-up is at most %d bytes", maxCleanupText)
	}
	req.Target, req.Change, req.Undo = oneLine(req.Target), findings.Clean(req.Change), findings.Clean(req.Undo)
	if req.Target == "" || req.Change == "" {
		return c, txn.Invalid("say where the change was made, and what it was")
	}
	err = editUnlessPurged(ctx, s.db, a, e.ID, func(tx *txn.Tx) error {
		if req.Run != "" {
			r, err := runIn(ctx, tx.Queries, e, req.Run)
			if err != nil {
				return err
			}
			req.Run = r.ID
		}
		if err := tx.Conceal(ctx, &req.Target, &req.Change, &req.Undo); err != nil {
			return err
		}
		c = engagement.Cleanup{ID: txn.NewID("clean"), CleanupRequest: req, Actor: a.Name, Created: tx.Now}
		if had, err := tx.AddCleanup(ctx, e.ID, c); err != nil {
			return err
		} else if had >= maxCleanups {
			return engagement.Refuse(engagement.CodeTooLarge, "%s has %d clean-ups, which is the limit", name, had)
		}
		return tx.Record(ctx, "cleanup.added", c.ID, req)
	})
	return c, err
}

// FinishCleanup marks a change as undone.
func (s *Results) FinishCleanup(ctx context.Context, a engagement.Actor, id, note string) (engagement.Cleanup, error) {
	c, err := txn.Reach(a, engagement.Agent, "clean-up", id,
		func() (*inventory.Cleanup, error) { return s.db.Cleanup(ctx, id) },
		func(c *inventory.Cleanup) string { return c.EngagementID })
	if err != nil {
		return engagement.Cleanup{}, err
	}
	if len(note) > maxCleanupText {
		return engagement.Cleanup{}, txn.Invalid("the note is at most %d bytes", maxCleanupText)
	}
	err = editUnlessPurged(ctx, s.db, a, c.EngagementID, func(tx *txn.Tx) error {
		if c, err = tx.Cleanup(ctx, id); err != nil {
			return err
		}
		if c.Done != nil {
			return engagement.Refuse(engagement.CodeConflict, "%s has marked %s done already", c.DoneBy, id)
		}
		if err := tx.Conceal(ctx, &note); err != nil {
			return err
		}
		c.Done, c.DoneBy, c.Note = &tx.Now, a.Name, findings.Clean(note)
		if err := tx.SaveCleanup(ctx, c); err != nil {
			return err
		}
		return tx.Record(ctx, "cleanup.done", id, txn.Fields{"note": c.Note})
	})
	if err != nil {
		return engagement.Cleanup{}, err
	}
	return c.Cleanup, nil
}

// Cleanups lists the changes made on an engagement's targets.
func (s *Results) Cleanups(ctx context.Context, a engagement.Actor, name string, f engagement.CleanupFilter) (engagement.Page[engagement.Cleanup], error) {
	return txn.List(ctx, s.db, a, name, s.db.Cleanups, f)
}
