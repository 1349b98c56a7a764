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

// A Recipient is what one address was sent, with how many addresses there are in all.
type Recipient struct {
	stoplink.HostTraffic
	Hosts int
}

// Recipients sums up what left for the targets since some time, the busiest first.
// What went to a resolver, a tool source or a service is not the client's to see.
func (q Queries) Recipients(ctx context.Context, engagementID string, since time.Time, limit int) ([]Recipient, error) {
	return pg.Values[Recipient](ctx, q.conn, `WITH ports AS (
			SELECT address, nat_address, protocol, port, sum(packets) AS packets, max(last) AS last
			FROM flow_batches b, LATERAL (SELECT * FROM flows WHERE engagement_id = $1 AND n BETWEEN b.first_n AND b.last_n OFFSET 0) f
			WHERE b.engagement_id = $1 AND b.during && tstzrange($2, NULL) AND last >= $2
				AND verdict = 'allowed' AND packets > 0 AND nat_address IS NOT NULL AND origin NOT IN ('resolver', 'tool', 'service') GROUP BY 1, 2, 3, 4
		), hosts AS (
			SELECT address, array_agg(DISTINCT nat_address) AS "from", count(DISTINCT (protocol, port)) AS port_count,
				sum(packets)::bigint AS packets, max(last) AS last, count(*) OVER () AS hosts
			FROM ports GROUP BY 1 ORDER BY packets DESC, address LIMIT $3)
		SELECT *, ARRAY(SELECT CASE protocol WHEN 'icmp' THEN 'ping' ELSE protocol || '/' || port END
			FROM ports p WHERE p.address = hosts.address GROUP BY protocol, port ORDER BY port, protocol LIMIT 10) AS ports
		FROM hosts ORDER BY packets DESC, address`, engagementID, since, limit)
}
