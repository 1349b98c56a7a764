package inventory

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// Copies are the queries about findings that go from one engagement to another.
type Copies struct{ conn pg.Conn }

// Copies returns them.
func (q Queries) Copies() Copies { return Copies(q) }

// NextIDs returns, for each finding's ID, one that is free for a copy of it. They stay free until the commit.
func (q Copies) NextIDs(ctx context.Context, ids []string) (map[string]string, error) {
	if err := pg.Exec(ctx, q.conn, `SELECT pg_advisory_xact_lock(hashtextextended('copies of findings', 0))`); err != nil {
		return nil, err
	}
	taken, err := pg.Values[struct {
		ID     string
		Copies int
	}](ctx, q.conn, `SELECT given AS id, (SELECT coalesce(max(coalesce(nullif(split_part(id, '.', 2), '')::integer, 1)), 0)
		FROM findings WHERE split_part(id, '.', 1) = split_part(given, '.', 1)) AS copies FROM unnest($1::text[]) given`, ids)
	next := map[string]string{}
	for _, t := range taken {
		next[t.ID] = engagement.CopyID(t.ID, t.Copies+1)
	}
	return next, err
}

// Held returns the findings of an engagement that have these first IDs, by those.
func (q Copies) Held(ctx context.Context, engagementID string, ids []string) (map[string]string, error) {
	found, err := pg.Column[string](ctx, q.conn, `SELECT id FROM findings WHERE split_part(id, '.', 1) = ANY($2) AND engagement_id = $1`, engagementID, ids)
	held := map[string]string{}
	for _, id := range found {
		held[engagement.FirstID(id)] = id
	}
	return held, err
}

// A Copy is a finding's copy in another engagement.
type Copy struct{ ID, EngagementID, Engagement string }

// Later reads the copies that were made after a finding.
func (q Copies) Later(ctx context.Context, id string) ([]Copy, error) {
	return pg.Values[Copy](ctx, q.conn, `SELECT f.id, f.engagement_id, e.name AS engagement FROM findings f JOIN engagements e ON e.id = f.engagement_id
		WHERE split_part(f.id, '.', 1) = $1 AND f.n > (SELECT n FROM findings WHERE id = $2) ORDER BY f.n`, engagement.FirstID(id), id)
}

// All reads each finding of an engagement by itself, with its attachments.
func (q Copies) All(ctx context.Context, engagementID string) ([]*Finding, error) {
	return pg.Many[Finding](ctx, q.conn, `SELECT `+findingColumns+`,
		(SELECT jsonb_agg(a ORDER BY a.n) FROM attachments a WHERE a.finding = findings.id) AS attachments FROM findings WHERE engagement_id = $1 ORDER BY n`, engagementID)
}

// A Carried says what a finding's copy has of its own.
type Carried struct {
	From       string             `json:"old"`
	ID         string             `json:"id"`
	MergedInto string             `json:"merged_into"`
	OutOfScope bool               `json:"out_of_scope"`
	Earlier    engagement.Earlier `json:"earlier"`
}

// Carry copies findings into an engagement, with their history. Runs and reports stay behind, and so do the citations of them.
func (q Copies) Carry(ctx context.Context, from, to string, list []Carried) error {
	const copied = `key, address, hostname, doc, first_seen, last_seen, title, search, severity, rated, status, added_by, reported, also, written, places, written_search, draft, recheck`
	return pg.Exec(ctx, q.conn, `WITH c AS (SELECT * FROM jsonb_to_recordset($3) AS c (old text, id text, merged_into text, out_of_scope boolean, earlier jsonb)),
		marks AS (INSERT INTO weaknesses (engagement_id, host, port, kind, finding)
			SELECT $2, host, port, kind, c.id FROM weaknesses w JOIN c ON c.old = w.finding WHERE w.engagement_id = $1),
		history AS (INSERT INTO triages (engagement_id, finding, at, actor, status, severity, note, changes)
			SELECT $2, c.id, at, actor, status, severity, note, changes FROM triages t JOIN c ON c.old = t.finding ORDER BY t.n)
		INSERT INTO findings (engagement_id, run, id, merged_into, out_of_scope, earlier, `+copied+`)
		SELECT $2, '', c.id, c.merged_into, c.out_of_scope, c.earlier, `+copied+` FROM findings f JOIN c ON c.old = f.id ORDER BY f.n`, from, to, list)
}

// CarryBlob copies a blob into another engagement.
func (q Copies) CarryBlob(ctx context.Context, from, id, to, as string) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO blobs (engagement_id, id, part, data) SELECT $3, $4, part, data FROM blobs WHERE engagement_id = $1 AND id = $2
		ON CONFLICT DO NOTHING`, from, id, to, as)
}

// Restore stores what an export says of a finding beyond its scanner's words.
func (q Copies) Restore(ctx context.Context, f *Finding) error {
	return pg.Exec(ctx, q.conn, `UPDATE findings SET (status, added_by, rated, written, places, written_search, recheck, earlier, out_of_scope) =
		($2, $3, $4, $5, $6, $7, $8, $9, $10) WHERE id = $1`, f.ID, f.Status, f.AddedBy, f.Rated, f.Written, f.Places, f.writtenSearch(), f.Recheck, f.Earlier, f.OutOfScope)
}
