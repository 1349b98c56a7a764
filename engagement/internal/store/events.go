package store

import (
	"context"

	"engage/engagement"
)

// ServerLog is the ID of the log for what belongs to no engagement.
const ServerLog = "server"

// Append adds an event to the end of a log, and gives it the next number.
func (tx *Tx) Append(ctx context.Context, log string, e engagement.Event) error {
	tx.Notify(log)
	return tx.exec(ctx, `WITH head AS (
			INSERT INTO logs (id, size) VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET size = logs.size + 1 RETURNING size)
		INSERT INTO events (log, number, at, kind, actor, subject, data) SELECT $1, size, $2, $3, $4, $5, $6 FROM head`,
		log, e.At, e.Kind, e.Actor, e.Subject, e.Data)
}

type event struct {
	engagement.Event
	N int64
}

func (e event) listing() (int64, engagement.Event) { return e.N, e.Event }

// Events lists a log. An event's number is its cursor.
func (q Queries) Events(ctx context.Context, log string, f engagement.EventFilter) (engagement.Page[engagement.Event], error) {
	return page[event](ctx, q, f.Paging, `SELECT number AS n, number, at, kind, actor, subject, data FROM events
		WHERE log = $1 AND ($2 OR kind <> 'traffic')`, log, f.Traffic)
}
