package store

import (
	"context"

	"engage/engagement/internal/store/pg"
)

// A Sight is some engagements: all, or else those with the given IDs.
type Sight struct {
	All bool
	IDs []string
}

// A Meaning is a row that a short ID or a name may stand for.
type Meaning struct{ ID, Engagement string }

// identified has the table of each kind of ID, and what makes one of its rows a draft.
var identified = map[string]struct{ table, draft string }{
	"vm":    {"vms", "false"},
	"run":   {"runs", "false"},
	"snap":  {"snapshots", "false"},
	"apr":   {"approvals", "false"},
	"clean": {"cleanups", "false"},
	"src":   {"sources", "false"},
	"find":  {"findings", "t.draft"},
	"att":   {"attachments", "t.finding IN (SELECT id FROM findings WHERE draft)"},
}

// WithPrefix returns the rows of a kind whose IDs begin with the prefix, in the order of those.
func WithPrefix(ctx context.Context, q Queries, kind, prefix string, rows, drafts Sight, limit int) ([]Meaning, error) {
	of, known := identified[kind]
	if !known {
		return nil, nil
	}
	return pg.Values[Meaning](ctx, q.conn, `SELECT t.id, coalesce(e.name, '') AS engagement FROM `+of.table+` t LEFT JOIN engagements e ON e.id = t.engagement_id
		WHERE starts_with(t.id, $1) AND ($2 OR t.engagement_id = ANY($3)) AND (NOT `+of.draft+` OR $4 OR t.engagement_id = ANY($5))
		ORDER BY t.id LIMIT $6`, prefix, rows.All, rows.IDs, drafts.All, drafts.IDs, limit)
}

// VMsNamed returns the living VMs with a name, or else the last that had it.
func VMsNamed(ctx context.Context, q Queries, name string, in Sight, limit int) ([]Meaning, error) {
	const named = `SELECT v.id, e.name AS engagement FROM vms v JOIN engagements e ON e.id = v.engagement_id
		WHERE v.name = $1 AND v.name <> '' AND ($2 OR v.engagement_id = ANY($3))`
	living, err := pg.Values[Meaning](ctx, q.conn, named+` AND v.ended IS NULL ORDER BY v.n LIMIT $4`, name, in.All, in.IDs, limit)
	if err != nil || len(living) > 0 {
		return living, err
	}
	return pg.Values[Meaning](ctx, q.conn, named+` ORDER BY v.n DESC LIMIT 1`, name, in.All, in.IDs)
}
