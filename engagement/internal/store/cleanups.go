package store

import (
	"context"

	"engage/engagement"
)

// A Cleanup is a row of cleanups.
type Cleanup struct {
	engagement.Cleanup
	N            int64
	EngagementID string
}

func (c Cleanup) listing() (int64, engagement.Cleanup) { return c.N, c.Cleanup }

// AddCleanup stores a clean-up, and returns how many the engagement had before.
func (tx *Tx) AddCleanup(ctx context.Context, engagementID string, c engagement.Cleanup) (int, error) {
	return scalar[int](ctx, tx.Queries, `INSERT INTO cleanups (id, engagement_id, target, change, undo, run, actor, created)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING (SELECT count(*) FROM cleanups WHERE engagement_id = $2)`,
		c.ID, engagementID, c.Target, c.Change, c.Undo, c.Run, c.Actor, c.Created)
}

// SaveCleanup stores the fields that can change.
func (tx *Tx) SaveCleanup(ctx context.Context, c *Cleanup) error {
	return tx.exec(ctx, `UPDATE cleanups SET done = $2, done_by = $3, note = $4 WHERE id = $1`, c.ID, c.Done, c.DoneBy, c.Note)
}

// Cleanup reads one clean-up.
func (q Queries) Cleanup(ctx context.Context, id string) (*Cleanup, error) {
	return one[Cleanup](ctx, q, `SELECT * FROM cleanups WHERE id = $1`, id)
}

// Cleanups lists an engagement's clean-ups.
func (q Queries) Cleanups(ctx context.Context, engagementID string, f engagement.CleanupFilter) (engagement.Page[engagement.Cleanup], error) {
	return page[Cleanup](ctx, q, f.Paging, `SELECT * FROM cleanups WHERE engagement_id = $1 AND (NOT $2 OR done IS NULL)`, engagementID, f.Pending)
}
