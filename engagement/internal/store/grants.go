package store

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// A Grant is a row of grants: the authority that a worker may still be using.
type Grant struct {
	EngagementID string
	Worker       string
	Expires      time.Time
	// Share is the part of the caps that the worker was last given. Held is
	// the largest that it may still be using: it falls to Share once the worker
	// has applied the grant with the serial Lowered.
	Share, Held int
	Lowered     int64
	// Idle says that the worker has no use for its share now.
	Idle bool
	// ConfirmedEpoch is the latest change that the worker has confirmed.
	ConfirmedEpoch int64
	Confirmed      time.Time
}

// Grants reads an engagement's grants.
func (q Queries) Grants(ctx context.Context, engagementID string) ([]*Grant, error) {
	return pg.Many[Grant](ctx, q.conn, `SELECT * FROM grants WHERE engagement_id = $1 ORDER BY worker`, engagementID)
}

// NextSerial returns a number above that of every grant so far.
func (tx *Tx) NextSerial(ctx context.Context) (int64, error) {
	return pg.Scalar[int64](ctx, tx.conn, `SELECT nextval('grant_serials')`)
}

// SaveGrant stores a grant.
func (tx *Tx) SaveGrant(ctx context.Context, g *Grant) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO grants (engagement_id, worker, expires, share, held, lowered, confirmed_epoch, confirmed, idle)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (engagement_id, worker)
		DO UPDATE SET expires = $3, share = $4, held = $5, lowered = $6, confirmed_epoch = $7, confirmed = $8, idle = $9`,
		g.EngagementID, g.Worker, g.Expires, g.Share, g.Held, g.Lowered, g.ConfirmedEpoch, g.Confirmed, g.Idle)
}

// ReleaseGrant forgets a worker's grant if it has no VM of the engagement left.
func (tx *Tx) ReleaseGrant(ctx context.Context, engagementID, worker string) error {
	return pg.Exec(ctx, tx.conn, `DELETE FROM grants WHERE engagement_id = $1 AND worker = $2 AND NOT EXISTS (
		SELECT FROM vms WHERE engagement_id = $1 AND worker = $2 AND ended IS NULL AND state <> 'queued')`, engagementID, worker)
}

// HasGrant reports whether a worker is at work on an engagement.
func (q Queries) HasGrant(ctx context.Context, engagementID, worker string) (bool, error) {
	return pg.Scalar[bool](ctx, q.conn, `SELECT EXISTS (SELECT FROM grants WHERE engagement_id = $1 AND worker = $2)`, engagementID, worker)
}

// WorkersBehind reports whether some worker may still be sending under a grant that predates a change.
func (q Queries) WorkersBehind(ctx context.Context) (bool, error) {
	return pg.Scalar[bool](ctx, q.conn, `SELECT EXISTS (SELECT FROM grants g JOIN engagements e ON e.id = g.engagement_id
		WHERE g.confirmed_epoch < e.epoch AND g.expires > now())`)
}
