package upkeep

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// A Watch says what has happened to the database since a server last kept watch.
type Watch struct {
	Unwatched time.Duration
	// Restarted says that Postgres has been started since.
	Restarted bool
	// Restored says that this is a copy, made from a dump.
	Restored bool
	WasFull  bool
}

// Watch reads the watch. Before the first KeepWatch it returns ErrNotFound.
func (q Queries) Watch(ctx context.Context) (*Watch, error) {
	return pg.One[Watch](ctx, q.conn, `SELECT clock_timestamp() - seen AS unwatched, postgres <> pg_postmaster_start_time() AS restarted,
		xmin::text::bigint <> writer % (1::bigint << 32) AS restored, was_full FROM watch`)
}

// KeepWatch notes that a server has dealt with all that seen told it.
func (q Queries) KeepWatch(ctx context.Context, seen Watch) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO watch (seen, postgres, writer) VALUES (clock_timestamp(), pg_postmaster_start_time(), txid_current())
		ON CONFLICT (sole) DO UPDATE SET seen = excluded.seen, postgres = excluded.postgres, writer = excluded.writer,
			was_full = watch.was_full AND NOT $1`, seen.WasFull)
}

// AtWork returns the IDs of the engagements that have a VM alive or queued, and if asked, of all that are open or paused.
func (q Queries) AtWork(ctx context.Context, idleToo bool) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT id FROM engagements e
		WHERE $1 AND state IN ('open', 'paused') OR EXISTS (SELECT FROM vms WHERE engagement_id = e.id AND ended IS NULL)
			OR EXISTS (SELECT FROM plans WHERE engagement_id = e.id AND state = 'running') ORDER BY n`, idleToo)
}
