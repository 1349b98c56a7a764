package inventory

import (
	"cmp"
	"context"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/findings"
)

const findingColumns = `id, engagement_id, doc, severity, rated, status, added_by, citations, run, first_seen, last_seen, out_of_scope, key,
	reported, reported_in, also, written, places, draft, merged_into, recheck, earlier`

// wholeFinding is findingColumns with the attachments and the merged findings.
const wholeFinding = findingColumns + `,
	(SELECT jsonb_agg(a ORDER BY a.n) FROM attachments a WHERE a.finding = findings.id) AS attachments,
	(SELECT jsonb_agg(t ORDER BY t.n) FROM (SELECT m.*, (SELECT jsonb_agg(a ORDER BY a.n) FROM attachments a WHERE a.finding = m.id) AS attachments
		FROM findings m WHERE m.merged_into = findings.id AND m.merged_into <> '') t) AS members`

// searchText is what a listing's text is looked for in. Evidence is left out:
// reading all of it would make every search as slow as an export.
func searchText(f findings.Finding) string {
	parts := append([]string{f.Title, f.Endpoint(), f.Location, f.Tool, f.Check, f.Variant}, f.CVEs...)
	return strings.ToLower(strings.Join(append(parts, f.CWEs...), "\n"))
}

// writtenSearch is searchText for what people wrote, which no scan replaces.
func (f *Finding) writtenSearch() string {
	parts := []string{f.Written["title"], f.Written["cves"], f.Written["cwes"]}
	for _, p := range f.Places {
		parts = append(parts, p.Endpoint(), p.Location)
	}
	return strings.ToLower(strings.Join(parts, "\n"))
}

// AddFinding stores a finding that somebody wrote.
func (tx Tx) AddFinding(ctx context.Context, f *Finding) error {
	f.Key = f.Doc.Key()
	return pg.Exec(ctx, tx.conn, `INSERT INTO findings (engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope,
			id, title, search, severity, added_by, citations, places, written_search, draft, status, recheck)
		VALUES ($1, $2, nullif($3, '')::inet, $4, $5, $6, $7, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)`,
		f.EngagementID, f.Key, f.Doc.Address, f.Doc.Hostname, f.Doc, f.Run, f.FirstSeen, f.OutOfScope,
		f.ID, f.Doc.Title, searchText(f.Doc), f.Severity, f.AddedBy, f.Citations, f.Places, f.writtenSearch(), f.Draft, cmp.Or(f.Status, engagement.FindingOpen), f.Recheck)
}

// SaveFinding stores what people can change of a finding, and adds to its
// history. Those that were merged into it share its status.
func (tx Tx) SaveFinding(ctx context.Context, f *Finding, t engagement.TriageEntry) error {
	return pg.Exec(ctx, tx.conn, `WITH saved AS (UPDATE findings SET
				(status, draft, severity, rated, citations, run, written, places, written_search, title, out_of_scope, merged_into, recheck) =
				($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $22) WHERE id = $2),
			shared AS (UPDATE findings SET (status, draft) = ($3, $4) WHERE merged_into = $2 AND merged_into <> '')
		INSERT INTO triages (engagement_id, finding, at, actor, status, severity, note, citations, changes) VALUES ($1, $2, $15, $16, $17, $18, $19, $20, $21)`,
		f.EngagementID, f.ID, f.Status, f.Draft, f.Severity, f.Rated, f.Citations, f.Run, f.Written, f.Places, f.writtenSearch(), f.Own().Title, f.OutOfScope, f.MergedInto,
		t.At, t.Actor, t.Status, t.Severity, t.Note, t.Citations, t.Changes, f.Recheck)
}

// Finding reads one finding.
func (q Queries) Finding(ctx context.Context, id string) (*Finding, error) {
	return pg.One[Finding](ctx, q.conn, `SELECT `+wholeFinding+` FROM findings WHERE id = $1`, id)
}

// EditedFindings reads those that are no longer just what one scanner reported.
func (q Queries) EditedFindings(ctx context.Context, engagementID string) ([]*Finding, error) {
	return pg.Many[Finding](ctx, q.conn, `SELECT `+wholeFinding+` FROM findings WHERE engagement_id = $1 AND (rated OR written IS NOT NULL OR places IS NOT NULL
		OR id IN (SELECT merged_into FROM findings WHERE engagement_id = $1 AND merged_into <> ''))`, engagementID)
}

// FindingWithKey reads the finding that has an identity.
func (q Queries) FindingWithKey(ctx context.Context, engagementID, key string) (*Finding, error) {
	return pg.One[Finding](ctx, q.conn, `SELECT `+findingColumns+` FROM findings WHERE engagement_id = $1 AND key = $2`, engagementID, key)
}

// WrittenFindings counts the findings that came from no scanner.
func (q Queries) WrittenFindings(ctx context.Context, engagementID string) (int, error) {
	return pg.Scalar[int](ctx, q.conn, `SELECT count(*) FROM findings WHERE engagement_id = $1 AND added_by <> ''`, engagementID)
}

// Findings lists an engagement's findings.
func (q Queries) Findings(ctx context.Context, engagementID string, f engagement.FindingFilter, p Place) (engagement.Page[engagement.Finding], error) {
	// The severity goes into the top bits of n, so that one number still is a cursor.
	const rank = `array_position('{info,low,medium,high,critical}', severity)::bigint`
	order := "n"
	if f.BySeverity && f.Newest {
		order = `n + (` + rank + ` << 56)`
	} else if f.BySeverity {
		order = `n + ((5 - ` + rank + `) << 56)`
	}
	const matches = findingAtPlace + ` AND (` + seenByRun + ` OR citations @> jsonb_build_array(jsonb_build_object('run', $4::text)))
		AND ($7 = '' OR strpos(search, $7) > 0 OR strpos(written_search, $7) > 0 OR $7 IN (id, split_part(id, '.', 1)))`
	return pg.Page[Finding](ctx, q.conn, f.Paging, `SELECT `+order+` AS n, `+wholeFinding+` FROM findings WHERE engagement_id = $1 AND merged_into = ''
		AND (`+matches+` OR id IN (SELECT merged_into FROM findings WHERE engagement_id = $1 AND merged_into <> '' AND `+matches+`))
		AND (coalesce(cardinality($5::text[]), 0) = 0 OR severity = ANY($5))
		AND (coalesce(cardinality($6::text[]), 0) = 0 OR status = ANY($6)) AND ($8 = '' OR draft = ($8 = 'only'))`,
		engagementID, p.Within, p.Name, f.Run, f.Severity, f.Status, strings.ToLower(f.Text), f.Drafts)
}

// namesWithin are the names that reports and the guests' lookups give to the addresses in $2.
const namesWithin = `SELECT jsonb_array_elements_text(doc->'names') FROM hosts WHERE engagement_id = $1 AND address <<= $2
	UNION SELECT jsonb_array_elements_text(coalesce(doc->'names', '[]') || to_jsonb(hostname)) FROM services WHERE engagement_id = $1 AND address <<= $2
	UNION SELECT hostname FROM findings WHERE engagement_id = $1 AND address <<= $2
	UNION SELECT name FROM queries WHERE engagement_id = $1 AND $2 >>= ANY(answers)`

// findingAtPlace is atPlace for a finding, which may have many places, and one that is only a name.
const findingAtPlace = `($2::inet IS NULL AND $3 = '' OR places IS NULL AND ` + onHost + ` OR places IS NOT NULL AND EXISTS (SELECT FROM (
	SELECT nullif(p->>'address', '')::inet AS address, p->>'hostname' AS hostname FROM jsonb_array_elements(places) p) t WHERE ` + onHost + `))`

const onHost = `(address <<= $2 OR hostname <> '' AND (hostname = $3 OR $2 IS NOT NULL AND address IS NULL AND hostname IN (` + namesWithin + `)))`

// History reads the triage and the edits of a finding, the oldest first.
func (q Queries) History(ctx context.Context, finding string) ([]engagement.TriageEntry, error) {
	return pg.Values[engagement.TriageEntry](ctx, q.conn, `SELECT at, actor, status, severity, note, citations, changes FROM triages WHERE finding = $1 ORDER BY n`, finding)
}
