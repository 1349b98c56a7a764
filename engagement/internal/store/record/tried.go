package record

import (
	"context"

	"engage/engagement/internal/store/pg"
)

// Coverage must not read a million flows to answer. Older batches are folded
// into the table tried, and only the fresh ones are read as they are.

// foldFlows is how many fresh flows make a fold worth its cost. It bounds what
// coverage reads, and what one fold takes.
const foldFlows = 20_000

// sendersOf is the SQL for the senders, as the table tried has them, of a record f.
func sendersOf(first, last string) string {
	return `CASE WHEN f.run <> '' THEN ARRAY[f.run] ELSE coalesce((SELECT array_agg(id ORDER BY id) FROM runs r
		WHERE r.vm = f.vm AND r.started <= f.` + last + ` AND coalesce(r.ended, 'infinity') >= f.` + first + `), ARRAY[f.vm]) END`
}

// Conditions on a flow. One that was allowed may still have expired inside the
// guard, or met the host's firewall: it then has no address beyond the uplink.
const (
	flowProbes   = `origin NOT IN ('resolver', 'target', 'watch', 'tool', 'service') AND address IS NOT NULL`
	flowAnswered = `(verdict = 'allowed' AND reply_packets > router_replies)`
	flowLeft     = `(verdict = 'allowed' AND nat_address IS NOT NULL OR ` + flowAnswered + `)`
)

// triedInBatches defines fresh: the flows of batches, in the form of the table
// tried. $1 is the engagement.
var triedInBatches = `fresh AS (
	SELECT ` + sendersOf("first", "last") + ` AS senders, host(address) AS host, server_name, protocol,
		CASE WHEN ` + flowLeft + ` THEN 'left' WHEN verdict = 'blocked' AND code <> 'host_shut' THEN 'blocked' ELSE 'stopped' END AS fate,
		bool_or(` + flowAnswered + `) AS answered, range_agg(int4range(port, port + 1)) AS ports
	FROM batches b, LATERAL (SELECT * FROM flows WHERE engagement_id = $1 AND n BETWEEN b.first_n AND b.last_n OFFSET 0) f
	WHERE ` + flowProbes + ` AND verdict <> 'shut' AND (packets > 0 OR ` + flowLeft + `) GROUP BY 1, address, 3, 4, 5)`

// FoldFlows folds batches until no engagement has many fresh flows.
func FoldFlows(ctx context.Context, db *pg.Pool) error {
	for {
		due, err := pg.Column[string](ctx, db.Conn(),
			`SELECT engagement_id FROM flow_batches WHERE NOT folded GROUP BY 1 HAVING sum(last_n - first_n + 1) >= $1`, foldFlows)
		if err != nil || len(due) == 0 {
			return err
		}
		for _, id := range due {
			if err := db.Transact(ctx, func(tx *pg.Tx) error { return In(tx).fold(ctx, id) }); err != nil {
				return err
			}
		}
	}
}

// lockFolding keeps a fold from another, and from a purge. The engagement's own
// lock would do that too, but a fold must not hold up a stop.
func (tx Tx) lockFolding(ctx context.Context, engagementID string) error {
	return tx.tx.Lock(ctx, "fold "+engagementID)
}

func (tx Tx) fold(ctx context.Context, engagementID string) error {
	if err := tx.lockFolding(ctx, engagementID); err != nil {
		return err
	}
	// The planner cannot know that the flows fall into few groups, and would sort them all.
	if err := pg.Exec(ctx, tx.conn, `SET LOCAL enable_sort = off`); err != nil {
		return err
	}
	return pg.Exec(ctx, tx.conn, `WITH batches AS (
			UPDATE flow_batches SET folded = true WHERE engagement_id = $1 AND last_n IN (SELECT last_n FROM (
				SELECT last_n, sum(last_n - first_n + 1) OVER (ORDER BY last_n) - (last_n - first_n + 1) AS before
				FROM flow_batches WHERE engagement_id = $1 AND NOT folded) t WHERE before < $2)
			RETURNING first_n, last_n
		), `+triedInBatches+`, old AS (
			DELETE FROM tried WHERE engagement_id = $1 AND (senders, host) IN (SELECT senders, host FROM fresh)
			RETURNING senders, host, server_name, protocol, fate, answered, ports)
		INSERT INTO tried (engagement_id, senders, host, server_name, protocol, fate, answered, ports, digest)
		SELECT $1, senders, host, server_name, protocol, fate, bool_or(answered), port_union(ports), sha256(multirange_send(port_union(ports)))
		FROM (TABLE fresh UNION ALL TABLE old) t GROUP BY 2, 3, 4, 5, 6`, engagementID, foldFlows)
}
