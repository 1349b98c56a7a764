package store

import (
	"context"
	"strings"

	"engage/engagement"
	"engage/findings"
)

// A Finding is a row of findings.
type Finding struct {
	engagement.Sighting
	N            int64
	ID           string
	EngagementID string
	Doc          findings.Finding
	Severity     findings.Severity
	// Rated means that triage chose the severity.
	Rated     bool
	Status    engagement.FindingStatus
	AddedBy   string
	Citations []engagement.Citation
}

const findingColumns = `id, engagement_id, doc, severity, rated, status, added_by, citations, run, first_seen, last_seen, out_of_scope`

// Public returns the finding as callers see it.
func (f Finding) Public() engagement.Finding {
	public := engagement.Finding{ID: f.ID, Finding: f.Doc, Sighting: f.Sighting, Status: f.Status, AddedBy: f.AddedBy, Citations: f.Citations}
	if f.Severity != f.Doc.Severity {
		public.Severity, public.ReportedSeverity = f.Severity, f.Doc.Severity
	}
	return public
}

func (f Finding) listing() (int64, engagement.Finding) { return f.N, f.Public() }

// searchText is what a listing's text is looked for in. Evidence is left out:
// reading all of it would make every search as slow as an export.
func searchText(f findings.Finding) string {
	parts := append([]string{f.Title, f.Endpoint(), f.Location, f.Tool, f.Check, f.Variant}, f.CVEs...)
	return strings.ToLower(strings.Join(append(parts, f.CWEs...), "\n"))
}

// A Met is the stored finding that a sighting met, or made.
type Met struct {
	Key, ID  string
	New      bool
	Status   engagement.FindingStatus
	Severity findings.Severity
}

// SeeFindings merges a batch into the known findings. One that a person wrote
// is left alone: a guest chooses its reports' keys, and could otherwise rewrite it.
func (tx *Tx) SeeFindings(ctx context.Context, s *Source, batch []Seen[findings.Finding], newID func() string) ([]Met, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	type row struct {
		Seen[findings.Finding]
		ID     string `json:"id"`
		Search string `json:"search"`
	}
	rows := make([]row, len(batch))
	for i, seen := range batch {
		rows[i] = row{seen, newID(), searchText(seen.Doc)}
	}
	met, err := values[Met](ctx, tx.Queries, `INSERT INTO findings AS t
			(engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope, id, title, search, severity, added_by)
		SELECT $1, key, nullif(address, '')::inet, hostname, doc, $2, $3, $3, out_of_scope, id, doc->>'title', search, doc->>'severity', ''
		FROM jsonb_to_recordset($4) AS b (key text, address text, hostname text, out_of_scope boolean, doc jsonb, id text, search text)
		ON CONFLICT (engagement_id, key) DO UPDATE SET doc = excluded.doc, title = excluded.title, search = excluded.search,
			severity = CASE WHEN t.rated THEN t.severity ELSE excluded.severity END, `+seenAgain+` WHERE t.added_by = ''
		RETURNING key, id, xmax = 0 AS new, status, severity`, s.EngagementID, s.Run, s.Created, rows)
	if err != nil {
		return nil, err
	}
	keys := make([]string, len(met))
	for i, m := range met {
		keys[i] = m.Key
	}
	return met, tx.addSightings(ctx, s, keys)
}

// AddFinding stores a finding that somebody wrote.
func (tx *Tx) AddFinding(ctx context.Context, f *Finding) error {
	return tx.exec(ctx, `INSERT INTO findings
			(engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope, id, title, search, severity, added_by, citations)
		VALUES ($1, $2, nullif($3, '')::inet, $4, $5, $6, $7, $7, $8, $9, $10, $11, $12, $13, $14)`,
		f.EngagementID, f.Doc.Key(), f.Doc.Address, f.Doc.Hostname, f.Doc, f.Run, f.FirstSeen, f.OutOfScope,
		f.ID, f.Doc.Title, searchText(f.Doc), f.Severity, f.AddedBy, f.Citations)
}

// SaveTriage stores what triage can change of a finding, and adds to its history.
func (tx *Tx) SaveTriage(ctx context.Context, f *Finding, t engagement.TriageEntry) error {
	return tx.exec(ctx, `WITH saved AS (UPDATE findings SET status = $3, severity = $4, rated = $5, citations = $6, run = $7 WHERE id = $2)
		INSERT INTO triages (engagement_id, finding, at, actor, status, severity, note, citations) VALUES ($1, $2, $8, $9, $10, $11, $12, $13)`,
		f.EngagementID, f.ID, f.Status, f.Severity, f.Rated, f.Citations, f.Run, t.At, t.Actor, t.Status, t.Severity, t.Note, t.Citations)
}

// Finding reads one finding.
func (q Queries) Finding(ctx context.Context, id string) (*Finding, error) {
	return one[Finding](ctx, q, `SELECT `+findingColumns+` FROM findings WHERE id = $1`, id)
}

// FindingWithKey reads the finding that has an identity.
func (q Queries) FindingWithKey(ctx context.Context, engagementID, key string) (*Finding, error) {
	return one[Finding](ctx, q, `SELECT `+findingColumns+` FROM findings WHERE engagement_id = $1 AND key = $2`, engagementID, key)
}

// WrittenFindings counts the findings that came from no scanner.
func (q Queries) WrittenFindings(ctx context.Context, engagementID string) (int, error) {
	return scalar[int](ctx, q, `SELECT count(*) FROM findings WHERE engagement_id = $1 AND added_by <> ''`, engagementID)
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
	return page[Finding](ctx, q, f.Paging, `SELECT `+order+` AS n, `+findingColumns+` FROM findings WHERE `+atPlace+`
		AND (`+seenByRun+` OR citations @> jsonb_build_array(jsonb_build_object('run', $4::text)))
		AND (coalesce(cardinality($5::text[]), 0) = 0 OR severity = ANY($5))
		AND (coalesce(cardinality($6::text[]), 0) = 0 OR status = ANY($6)) AND ($7 = '' OR strpos(search, $7) > 0)`,
		engagementID, p.Within, p.Name, f.Run, f.Severity, f.Status, strings.ToLower(f.Text))
}

// History reads the triage of a finding, the oldest first.
func (q Queries) History(ctx context.Context, finding string) ([]engagement.TriageEntry, error) {
	return values[engagement.TriageEntry](ctx, q, `SELECT at, actor, status, severity, note, citations FROM triages WHERE finding = $1 ORDER BY n`, finding)
}

// LastNotes reads the last note on each of an engagement's findings, by the finding's ID.
func (q Queries) LastNotes(ctx context.Context, engagementID string) (map[string]engagement.TriageEntry, error) {
	return scalar[map[string]engagement.TriageEntry](ctx, q, `SELECT coalesce(jsonb_object_agg(finding, jsonb_build_object('at', at, 'actor', actor, 'note', note)), '{}')
		FROM (SELECT DISTINCT ON (finding) * FROM triages WHERE engagement_id = $1 AND note <> '' ORDER BY finding, n DESC) t`, engagementID)
}
