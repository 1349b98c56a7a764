package record

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"engage/engagement/internal/store/pg"
)

// Coverage must not read a million flows to answer. Older batches are folded
// into the table tried, and only the fresh ones are read as they are.

// A try is a row of the table tried: the ports on which some senders tried a host, with one fate.
type try struct {
	// Senders holds the run that sent the flows, or else all that were going on in their VM, or else the VM.
	Senders                          []string
	Host, ServerName, Protocol, Fate string
	Answered                         bool
	// Ports are in the stored form of flows.Ports, and Digest is their hash.
	Ports, Digest []byte
}

// The fates of a try.
const fateLeft, fateStopped, fateBlocked = "left", "stopped", "blocked"

// allTries reads the fresh batches, and then the table. A batch that is folded meanwhile is in both, which changes nothing.
func allTries(ctx context.Context, conn pg.Conn, engagementID string) ([]*try, error) {
	batches, err := pg.Column[int64](ctx, conn, `SELECT last_n FROM unfolded WHERE engagement_id = $1`, engagementID)
	if err != nil {
		return nil, err
	}
	fresh, err := gather(ctx, conn, engagementID, batches)
	if err != nil {
		return nil, err
	}
	// Most hosts were tried on the same ports, which are sent once.
	tries, err := pg.Many[try](ctx, conn, `SELECT senders, host, server_name, protocol, fate, answered, digest,
		CASE WHEN ctid IN (SELECT min(ctid) FROM tried WHERE engagement_id = $1 GROUP BY digest) THEN ports END AS ports FROM tried WHERE engagement_id = $1`, engagementID)
	ports := map[string][]byte{}
	for _, t := range tries {
		if t.Ports != nil {
			ports[string(t.Digest)] = t.Ports
		}
	}
	for _, t := range tries {
		t.Ports = ports[string(t.Digest)]
	}
	return append(tries, fresh.tries()...), err
}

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
	all, err := gather(ctx, tx.conn, engagementID, batches)
	if err != nil {
		return err
	}
	var senders, hosts []string
	for key := range all {
		senders, hosts = append(senders, key.senders), append(hosts, key.host)
	}
	old, err := pg.Many[try](ctx, tx.conn, `DELETE FROM tried WHERE engagement_id = $1 AND host = ANY($3)
		AND (array_to_string(senders, ' '), host) IN (SELECT * FROM unnest($2::text[], $3::text[])) RETURNING *`, engagementID, senders, hosts)
	for _, t := range old {
		err = errors.Join(err, all.add(t))
	}
	if err != nil {
		return err
	}
	tries := all.tries()
	_, err = tx.tx.CopyFrom(ctx, pgx.Identifier{"tried"}, []string{"engagement_id", "senders", "host", "server_name", "protocol", "fate", "answered", "ports", "digest"},
		pgx.CopyFromSlice(len(tries), func(i int) ([]any, error) {
			t := tries[i]
			return []any{engagementID, t.Senders, t.Host, t.ServerName, t.Protocol, t.Fate, t.Answered, t.Ports, t.Digest}, nil
		}))
	return err
}
