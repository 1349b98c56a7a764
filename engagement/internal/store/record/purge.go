package record

import (
	"context"
	"fmt"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// An erasure is a table, and the condition for its rows of the engagement $1.
type erasure struct{ Name, Condition string }

// erasures asks the catalogue what holds an engagement's data, so that a new
// table is erased without anybody having to remember it: each table that has an
// engagement_id, and each that refers to one of those.
func (q Queries) erasures(ctx context.Context) ([]erasure, error) {
	return pg.Values[erasure](ctx, q.conn, `WITH owned AS (
			SELECT c.oid FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'engagement_id'
			WHERE c.relkind = 'r' AND c.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'engagements'::regclass))
		SELECT oid::regclass::text AS name, 'engagement_id = $1' AS condition FROM owned
		UNION ALL SELECT k.conrelid::regclass::text, string_agg(format('%I IN (SELECT %I FROM %s WHERE engagement_id = $1)', own.attname, other.attname, k.confrelid::regclass), ' OR ')
		FROM pg_constraint k JOIN pg_attribute own ON own.attrelid = k.conrelid AND ARRAY[own.attnum] = k.conkey
			JOIN pg_attribute other ON other.attrelid = k.confrelid AND ARRAY[other.attnum] = k.confkey
		WHERE k.contype = 'f' AND k.confrelid IN (TABLE owned) AND k.conrelid NOT IN (TABLE owned) GROUP BY 1
		ORDER BY 1`)
}

// Erase deletes all of an engagement but its own row and its log's hashes. It
// returns how many rows went from each table.
func (tx Tx) Erase(ctx context.Context, engagementID string, now time.Time) (map[string]int64, error) {
	if err := tx.lockFolding(ctx, engagementID); err != nil {
		return nil, err
	}
	erasures, err := tx.erasures(ctx)
	if err != nil {
		return nil, err
	}
	// A request to start it belongs to no engagement unless it was used, and is
	// in the server's log.
	if err := pg.Exec(ctx, tx.conn, `UPDATE approvals a SET engagement_id = e.id FROM engagements e WHERE e.id = $1 AND a.engagement_id IS NULL AND a.engagement = e.name`, engagementID); err != nil {
		return nil, err
	}
	// In one statement the order does not matter: foreign keys are checked at its end.
	steps := []string{`blanked AS (UPDATE events SET at = $2, kind = '', actor = '', actor_id = '', subject = '', data = NULL, attached = NULL, salt = NULL
		WHERE (log = $1 OR log = 'server' AND subject IN (SELECT id FROM approvals WHERE engagement_id = $1))
			AND salt IS NOT NULL AND kind <> 'engagement.purged' RETURNING 1)`}
	counts := []string{`('events', (SELECT count(*) FROM blanked))`}
	for i, e := range erasures {
		steps = append(steps, fmt.Sprintf("t%d AS (DELETE FROM %s WHERE %s RETURNING 1)", i, e.Name, e.Condition))
		counts = append(counts, fmt.Sprintf("('%s', (SELECT count(*) FROM t%d))", e.Name, i))
	}
	return pg.Scalar[map[string]int64](ctx, tx.conn, "WITH "+strings.Join(steps, ", ")+
		" SELECT coalesce(jsonb_object_agg(name, n), '{}') FROM (VALUES "+strings.Join(counts, ", ")+") t (name, n)", engagementID, now)
}

// Purge reads the record of an engagement's purge.
func (q Queries) Purge(ctx context.Context, engagementID string) (engagement.Purge, error) {
	return pg.Scalar[engagement.Purge](ctx, q.conn, `SELECT data FROM events WHERE log = $1 AND kind = 'engagement.purged' ORDER BY number LIMIT 1`, engagementID)
}

// PurgedAmong returns those of the IDs whose engagement was purged.
func (q Queries) PurgedAmong(ctx context.Context, ids []string) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT id FROM engagements WHERE id = ANY($1) AND state = 'purged'`, ids)
}

// Purges counts the purged engagements.
func (q Queries) Purges(ctx context.Context) (int64, error) {
	return pg.Scalar[int64](ctx, q.conn, `SELECT count(*) FROM engagements WHERE state = 'purged'`)
}

// Holders returns the workers, silent since the given time, that may hold some
// of an engagement's data: they have a VM that has not ended well, or made or fetched a snapshot.
func (q Queries) Holders(ctx context.Context, engagementID string, silent time.Time) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT worker FROM (
			SELECT worker FROM vms WHERE engagement_id = $1 AND nonce <> '' AND state <> 'ended'
			UNION SELECT unnest(fetched_by || worker) FROM snapshots WHERE engagement_id = $1) t
		WHERE NOT EXISTS (SELECT FROM workers WHERE name = worker AND last_seen >= $2) ORDER BY 1`, engagementID, silent)
}
