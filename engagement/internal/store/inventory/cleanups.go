package inventory

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A Cleanup is a row of cleanups.
type Cleanup struct {
	engagement.Cleanup
	N            int64
	EngagementID string
}

func (c Cleanup) Listing() (int64, engagement.Cleanup) { return c.N, c.Cleanup }

// AddCleanup stores a clean-up, and returns how many the engagement had before.
func (tx Tx) AddCleanup(ctx context.Context, engagementID string, c engagement.Cleanup) (int, error) {
	return pg.Scalar[int](ctx, tx.conn, `INSERT INTO cleanups (id, engagement_id, target, change, undo, run, actor, created)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING (SELECT count(*) FROM cleanups WHERE engagement_id = $2)`,
		c.ID, engagementID, c.Target, c.Change, c.Undo, c.Run, c.Actor, c.Created)
}

// SaveCleanup stores the fields that can change.
func (tx Tx) SaveCleanup(ctx context.Context, c *Cleanup) error {
	return pg.Exec(ctx, tx.conn, `UPDATE cleanups SET done = $2, done_by = $3, note = $4 WHERE id = $1`, c.ID, c.Done, c.DoneBy, c.Note)
}

// Cleanup reads one clean-up.
func (q Queries) Cleanup(ctx context.Context, id string) (*Cleanup, error) {
	return pg.One[Cleanup](ctx, q.conn, `SELECT * FROM cleanups WHERE id = $1`, id)
}

// Cleanups lists an engagement's clean-ups.
func (q Queries) Cleanups(ctx context.Context, engagementID string, f engagement.CleanupFilter) (engagement.Page[engagement.Cleanup], error) {
	return pg.Page[Cleanup](ctx, q.conn, f.Paging, `SELECT * FROM cleanups WHERE engagement_id = $1 AND (NOT $2 OR done IS NULL)`, engagementID, f.Pending)
}
