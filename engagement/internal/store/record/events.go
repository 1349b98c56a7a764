package record

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store/pg"
)

// ServerLog is the ID of the log for what belongs to no engagement.
const ServerLog = "server"

// Append adds an entry to the end of a log, and returns its number.
func (tx Tx) Append(ctx context.Context, log string, e ledger.Entry) (int64, error) {
	e.At, e.Salt = ledger.Stamp(e.At), ledger.NewSalt()
	hash, err := e.Hash()
	if err != nil {
		return 0, err
	}
	tx.tx.Notify(log)
	return pg.Scalar[int64](ctx, tx.conn, `WITH head AS (
			INSERT INTO logs (id, size) VALUES ($1, 1) ON CONFLICT (id) DO UPDATE SET size = logs.size + 1 RETURNING size)
		INSERT INTO events (log, number, hash, at, kind, actor, subject, data, attached, salt, actor_id)
		SELECT $1, size, $2, $3, $4, $5, $6, $7, $8, $9, $10 FROM head RETURNING number`,
		log, hash[:], e.At, e.Kind, e.Actor, e.Subject, e.Data, e.Attached, e.Salt, e.ActorID)
}

type event struct {
	engagement.Event
	N int64
}

func (e event) Listing() (int64, engagement.Event) { return e.N, e.Event }

// Events lists a log. An event's number is its cursor.
func (q Queries) Events(ctx context.Context, log string, f engagement.EventFilter) (engagement.Page[engagement.Event], error) {
	return pg.Page[event](ctx, q.conn, f.Paging, `SELECT number AS n, number, at, kind, actor, actor_id, subject, data FROM events
		WHERE log = $1 AND salt IS NOT NULL AND ($2 OR kind <> 'traffic')
		AND `+pg.Holds("$3", "actor, actor_id, kind, subject, data"), log, f.Traffic, f.Text)
}

// EventsAbout lists a log's entries of one kind about one subject.
func (q Queries) EventsAbout(ctx context.Context, log, kind, subject string, p engagement.Paging) (engagement.Page[engagement.Event], error) {
	return pg.Page[event](ctx, q.conn, p, `SELECT number AS n, number, at, kind, actor, subject, data FROM events
		WHERE log = $1 AND kind = $2 AND subject = $3 AND kind <> 'traffic'`, log, kind, subject)
}

// An Entry is a row of events. One that was purged has no salt.
type Entry struct {
	ledger.Entry
	Number int64
	Hash   []byte
}

const selectEntries = `SELECT number, hash, at, kind, actor, actor_id, subject, data, attached, salt FROM events `

// Entries reads some of a log's entries after one number and up to another.
func (q Queries) Entries(ctx context.Context, log string, after, upTo int64) ([]Entry, error) {
	return pg.Values[Entry](ctx, q.conn, selectEntries+`WHERE log = $1 AND number > $2 AND number <= $3 ORDER BY number LIMIT 500`, log, after, upTo)
}

// precedents has the kinds in its text. Postgres would plan it anew for every batch, were they arguments.
var precedents = fmt.Sprintf(`%[1]s kind = ANY('{%[2]s}') UNION ALL %[1]s kind = ANY('{%[3]s}') AND subject = $2 ORDER BY number`,
	selectEntries+`WHERE log = $1 AND kind <> 'traffic' AND`, strings.Join(ledger.EngagementKinds, ","), strings.Join(ledger.VMKinds, ","))

// Precedents reads the entries by which a VM's traffic is judged.
func (q Queries) Precedents(ctx context.Context, engagementID, vm string) ([]Entry, error) {
	return pg.Values[Entry](ctx, q.conn, precedents, engagementID, vm)
}

// Violations returns how many records were found to violate the scope, and some of them.
func (q Queries) Violations(ctx context.Context, engagementID string) (records int64, first []engagement.Breach, err error) {
	rows, err := pg.Values[struct {
		Data  ledger.Violation
		Total int64
	}](ctx, q.conn, `SELECT data, (sum((data->>'records')::bigint) OVER ())::bigint AS total FROM events
		WHERE log = $1 AND kind = 'violation' ORDER BY number LIMIT 100`, engagementID)
	for _, row := range rows {
		records, first = row.Total, append(first, row.Data.First...)
	}
	return records, first[:min(len(first), 100)], err
}

// ErrLogDamaged is for a log that lacks an entry which it once had.
var ErrLogDamaged = errors.New("the log has been tampered with")

// Tree returns the Merkle tree over a log as it is now. It goes on from the
// last one, so it reads only the hashes that were added since.
func (q Queries) Tree(ctx context.Context, log string) (*ledger.Tree, error) {
	head, err := pg.One[struct {
		Size, Want int64
		Edge       []byte
	}](ctx, q.conn, `SELECT l.size AS want, coalesce(h.size, 0) AS size, h.edge FROM logs l LEFT JOIN log_heads h ON h.log = l.id WHERE l.id = $1`, log)
	if err != nil {
		return nil, err
	}
	tree, err := ledger.ResumeTree(head.Size, head.Edge)
	if err != nil || head.Want < head.Size {
		return nil, fmt.Errorf("%w: its head does not fit it", ErrLogDamaged)
	}
	for tree.Size() < head.Want {
		upTo := min(head.Want, tree.Size()+20_000)
		hashes, err := pg.Column[[]byte](ctx, q.conn, `SELECT hash FROM events WHERE log = $1 AND number > $2 AND number <= $3 AND length(hash) = 32 ORDER BY number`, log, tree.Size(), upTo)
		if err != nil {
			return nil, err
		}
		if tree.Size()+int64(len(hashes)) != upTo {
			return nil, fmt.Errorf("%w: an entry between %d and %d is missing", ErrLogDamaged, tree.Size()+1, upTo)
		}
		for _, hash := range hashes {
			tree.Add(tlog.Hash(hash))
		}
	}
	if pg.ReadOnly(ctx) {
		return tree, nil
	}
	return tree, pg.Exec(ctx, q.conn, `INSERT INTO log_heads (log, size, edge) VALUES ($1, $2, $3)
		ON CONFLICT (log) DO UPDATE SET size = $2, edge = $3 WHERE log_heads.size < $2`, log, tree.Size(), tree.Edge())
}
