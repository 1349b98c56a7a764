package record

import (
	"context"

	"engage/engagement/internal/store/pg"
)

// Coverage must not read a million flows to answer. Older batches are folded
// into the table tried, and only the fresh ones are read as they are.

// A batch weighs its flows, and as much again as opening it costs.
const weight = `(last_n - first_n + 51)`

// foldAt is the weight of fresh batches that makes a fold worth its cost, and bounds what coverage reads.
// One fold takes up to foldMost, since it writes each of its hosts' ports anew however few it adds.
const foldAt, foldMost = 20_000, 500_000

// FoldFlows folds batches until no engagement has many fresh flows.
func FoldFlows(ctx context.Context, db *pg.Pool) error {
	for {
		due, err := pg.Column[string](ctx, db.Conn(),
			`SELECT engagement_id FROM unfolded GROUP BY 1 HAVING sum`+weight+` >= $1`, foldAt)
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
	batches, err := pg.Column[int64](ctx, tx.conn, `DELETE FROM unfolded WHERE engagement_id = $1 AND last_n IN (SELECT last_n FROM (
			SELECT last_n, sum`+weight+` OVER (ORDER BY last_n) - `+weight+` AS before FROM unfolded WHERE engagement_id = $1 ORDER BY last_n LIMIT $2 / 50) t WHERE before < $2)
		RETURNING last_n`, engagementID, foldMost)
	if err != nil {
		return err
	}
	tries, err := triesIn(ctx, tx.conn, engagementID, batches)
	if err != nil {
		return err
	}
	return pg.Exec(ctx, tx.conn, `WITH `+freshRows+`, old AS (
			DELETE FROM tried WHERE engagement_id = $1 AND (senders, host) IN (SELECT senders, host FROM fresh)
			RETURNING senders, host, server_name, protocol, fate, answered, ports)
		INSERT INTO tried (engagement_id, senders, host, server_name, protocol, fate, answered, ports, digest)
		SELECT $1, senders, host, server_name, protocol, fate, bool_or(answered), port_union(ports), sha256(multirange_send(port_union(ports)))
		FROM (TABLE fresh UNION ALL TABLE old) t GROUP BY 2, 3, 4, 5, 6`, engagementID, tries)
}
