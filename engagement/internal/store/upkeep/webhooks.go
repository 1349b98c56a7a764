package upkeep

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// AddWebhook starts a webhook, unless it is known, at the present end of every log.
func (q Queries) AddWebhook(ctx context.Context, id string) error {
	return pg.Exec(ctx, q.conn, `WITH added AS (INSERT INTO webhooks (id) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id)
		INSERT INTO deliveries (webhook, log, number, due) SELECT added.id, logs.id, size, now() FROM added, logs`, id)
}

// A Delivery is how far one webhook has got in one log.
type Delivery struct {
	Webhook, Log string
	// Engagement is the name of the log's engagement, if it has one.
	Engagement string
	// Number is that of the last event dealt with, and Size that of the log's last.
	Number, Size int64
	// Failures counts the tries that have failed in a row.
	Failures int
}

// TakeDelivery returns the log that has waited longest for a webhook, and keeps
// other servers from it for a time. It returns ErrNotFound if none waits.
func (q Queries) TakeDelivery(ctx context.Context, webhook string, hold time.Duration) (*Delivery, error) {
	return pg.One[Delivery](ctx, q.conn, `WITH next AS (
			SELECT l.id, l.size FROM logs l LEFT JOIN deliveries d ON d.webhook = $1 AND d.log = l.id
			WHERE l.size > coalesce(d.number, 0) AND coalesce(d.due <= now(), true) ORDER BY d.due NULLS FIRST LIMIT 1),
		taken AS (
			INSERT INTO deliveries AS d (webhook, log, due) SELECT $1, id, now() + $2::interval FROM next
			ON CONFLICT (webhook, log) DO UPDATE SET due = excluded.due WHERE d.due <= now() RETURNING webhook, log, number, failures)
		SELECT taken.*, next.size, coalesce((SELECT name FROM engagements WHERE id = log), '') AS engagement FROM taken, next`, webhook, hold)
}

// SaveDelivery stores how far a webhook has got, and how long until it goes on.
func (q Queries) SaveDelivery(ctx context.Context, d *Delivery, wait time.Duration) error {
	return pg.Exec(ctx, q.conn, `UPDATE deliveries SET number = greatest(number, $3), failures = $4, due = now() + $5::interval WHERE webhook = $1 AND log = $2`,
		d.Webhook, d.Log, d.Number, d.Failures, wait)
}
