package safety

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/stoplink"
)

// A StopLink is a row of stop_links.
type StopLink struct {
	stoplink.Link
	N            int64
	EngagementID string
	Hash         []byte
	// Questions counts those in the minute since Asking.
	Asking    *time.Time
	Questions int
}

func (l StopLink) Listing() (int64, stoplink.Link) { return l.N, l.Link }

// SaveStopLink stores a link, or the fields of one that can change.
func (tx Tx) SaveStopLink(ctx context.Context, l *StopLink) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO stop_links (id, engagement_id, hash, name, created, created_by, expires) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET revoked = $8, used = $9, asking = $10, questions = $11`,
		l.ID, l.EngagementID, l.Hash, l.Name, l.Created, l.CreatedBy, l.Expires, l.Revoked, l.Used, l.Asking, l.Questions)
}

// StopLink reads a link by its ID.
func (q Queries) StopLink(ctx context.Context, id string) (*StopLink, error) {
	return pg.One[StopLink](ctx, q.conn, `SELECT * FROM stop_links WHERE id = $1`, id)
}

// StopLinkByHash reads a link by the hash of its secret.
func (q Queries) StopLinkByHash(ctx context.Context, hash []byte) (*StopLink, error) {
	return pg.One[StopLink](ctx, q.conn, `SELECT * FROM stop_links WHERE hash = $1`, hash)
}

// StopLinks lists an engagement's links.
func (q Queries) StopLinks(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[stoplink.Link], error) {
	return pg.Page[StopLink](ctx, q.conn, p, `SELECT * FROM stop_links WHERE engagement_id = $1`, engagementID)
}

// PausedByLink returns when an engagement was last paused, if a stop link did that.
func (q Queries) PausedByLink(ctx context.Context, engagementID string) (*time.Time, error) {
	return pg.Scalar[*time.Time](ctx, q.conn, `SELECT (SELECT CASE WHEN actor_id IN (SELECT id FROM stop_links WHERE engagement_id = $1) THEN at END
		FROM events WHERE log = $1 AND kind = 'engagement.paused' ORDER BY number DESC LIMIT 1)`, engagementID)
}
