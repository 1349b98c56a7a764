package store

import "context"

// Coverage must not read a million flows to answer. Older batches are folded
// into the table tried, and only the fresh ones are read as they are.

// foldFlows is how many fresh flows make a fold worth its cost. It bounds what
// coverage reads, and what one fold takes.
const foldFlows = 20_000

// triedInBatches defines fresh: the flows of batches, in the form of the table
// tried. $1 is the engagement.
const triedInBatches = `sent AS (
		SELECT run, CASE WHEN run = '' THEN ARRAY(
				SELECT id FROM runs r WHERE r.vm = f.vm AND r.started <= f.last AND coalesce(r.ended, 'infinity') >= f.first ORDER BY id) END AS during,
			address, name, protocol, verdict, bool_or(reply_packets > 0) AS answered, range_agg(int4range(port, port + 1)) AS ports
		FROM batches b, LATERAL (SELECT * FROM flows WHERE engagement_id = $1 AND n BETWEEN b.first_n AND b.last_n OFFSET 0) f
		WHERE origin NOT IN ('resolver', 'target', 'tool') AND verdict <> 'shut' AND (packets > 0 OR verdict = 'allowed') GROUP BY 1, 2, 3, 4, 5, 6
	), fresh AS (
		SELECT coalesce(during, ARRAY[run]) AS runs, host, protocol, verdict, bool_or(answered AND verdict = 'allowed') AS answered, port_union(ports) AS ports
		FROM sent, LATERAL (VALUES (host(address)), (nullif(name, ''))) h (host) WHERE host IS NOT NULL GROUP BY 1, 2, 3, 4)`

// FoldFlows folds batches until no engagement has many fresh flows.
func (db *DB) FoldFlows(ctx context.Context) error {
	for {
		due, err := column[string](ctx, db.Queries,
			`SELECT engagement_id FROM flow_batches WHERE NOT folded GROUP BY 1 HAVING sum(last_n - first_n + 1) >= $1`, foldFlows)
		if err != nil || len(due) == 0 {
			return err
		}
		for _, id := range due {
			if err := db.Transact(ctx, func(tx *Tx) error { return tx.fold(ctx, id) }); err != nil {
				return err
			}
		}
	}
}

// lockFolding keeps a fold from another, and from a purge. The engagement's own
// lock would do that too, but a fold must not hold up a stop.
func (tx *Tx) lockFolding(ctx context.Context, engagementID string) error {
	return tx.LockActor(ctx, "fold "+engagementID)
}

func (tx *Tx) fold(ctx context.Context, engagementID string) error {
	if err := tx.lockFolding(ctx, engagementID); err != nil {
		return err
	}
	// The planner cannot know that the flows fall into few groups, and would sort them all.
	if err := tx.exec(ctx, `SET LOCAL enable_sort = off`); err != nil {
		return err
	}
	return tx.exec(ctx, `WITH batches AS (
			UPDATE flow_batches SET folded = true WHERE engagement_id = $1 AND last_n IN (SELECT last_n FROM (
				SELECT last_n, sum(last_n - first_n + 1) OVER (ORDER BY last_n) - (last_n - first_n + 1) AS before
				FROM flow_batches WHERE engagement_id = $1 AND NOT folded) t WHERE before < $2)
			RETURNING first_n, last_n
		), `+triedInBatches+`, old AS (
			DELETE FROM tried WHERE engagement_id = $1 AND (runs, host) IN (SELECT runs, host FROM fresh)
			RETURNING runs, host, protocol, verdict, answered, ports)
		INSERT INTO tried SELECT $1, runs, host, protocol, verdict, bool_or(answered), port_union(ports), sha256(multirange_send(port_union(ports)))
		FROM (TABLE fresh UNION ALL TABLE old) t GROUP BY 2, 3, 4, 5`, engagementID, foldFlows)
}
