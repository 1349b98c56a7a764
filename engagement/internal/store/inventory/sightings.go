package inventory

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/findings"
)

// resultsLock is the key of the advisory lock on the hosts, services and findings of the engagement $1.
const resultsLock = `hashtextextended('results of ' || $1, 0)`

// LockResults keeps other writers from an engagement's hosts, services and
// findings until the commit. It must come before the engagement's own lock.
func (tx Tx) LockResults(ctx context.Context, engagementID string) error {
	return pg.Exec(ctx, tx.conn, `SELECT pg_advisory_xact_lock(`+resultsLock+`)`, engagementID)
}

// TryLockResults is LockResults for one who holds the engagement's lock, and so must not wait.
func (tx Tx) TryLockResults(ctx context.Context, engagementID string) (bool, error) {
	return pg.Scalar[bool](ctx, tx.conn, `SELECT pg_try_advisory_xact_lock(`+resultsLock+`)`, engagementID)
}

// A Sighted is a row of sightings: a source showed the record with that key.
type Sighted struct {
	Key      string            `json:"key"`
	Seen     time.Time         `json:"seen"`
	Tool     string            `json:"tool"`
	Severity findings.Severity `json:"severity"`
}

// AddSightings notes what a source showed. Of several with one key, the last seen is kept.
func (tx Tx) AddSightings(ctx context.Context, s *Source, sighted []Sighted) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO sightings AS t (engagement_id, source, key, seen, tool, severity)
		SELECT DISTINCT ON (key) $1, $2, b.* FROM jsonb_to_recordset($3) AS b (key text, seen timestamptz, tool text, severity text) ORDER BY key, seen DESC
		ON CONFLICT (source, key) DO UPDATE SET seen = excluded.seen, tool = excluded.tool, severity = excluded.severity
		WHERE t.seen IS NULL OR t.seen <= excluded.seen`, s.EngagementID, s.ID, sighted)
}

// moveSightings gives one record's sightings to another.
func (tx Tx) moveSightings(ctx context.Context, engagementID, from, to string) error {
	return pg.Exec(ctx, tx.conn, `WITH moved AS (DELETE FROM sightings WHERE engagement_id = $1 AND key = $2 RETURNING *)
		INSERT INTO sightings (engagement_id, key, source, seen, tool, severity) SELECT $1, $3, source, seen, tool, severity FROM moved ON CONFLICT DO NOTHING`,
		engagementID, from, to)
}

// Observations reads the hundred sightings of a finding that were read last, in the order of their scans, the newest first.
func (q Queries) Observations(ctx context.Context, f *Finding) ([]engagement.Observation, error) {
	return pg.Values[engagement.Observation](ctx, q.conn, `SELECT source, seen, tool, severity FROM (
			SELECT s.n, g.source, coalesce(g.seen, s.created) AS seen, g.tool, g.severity FROM sightings g JOIN sources s ON s.id = g.source
			WHERE g.engagement_id = $1 AND g.key = ANY($2) ORDER BY s.n DESC LIMIT 100) t ORDER BY seen DESC, n DESC`, f.EngagementID, f.keys())
}

// A ToolResult is the last that one tool's check has said of a finding.
type ToolResult struct {
	Key    string           `json:"key"`
	Source string           `json:"source"`
	Seen   time.Time        `json:"seen"`
	Doc    findings.Finding `json:"doc"`
}

// Results returns the result that the finding is shown by, and then the other tools'.
func (f *Finding) Results() []ToolResult {
	first := ToolResult{Key: f.Key, Source: f.ReportedIn, Seen: f.LastSeen, Doc: f.Doc}
	if f.Reported != nil {
		first.Seen = *f.Reported
	}
	return append([]ToolResult{first}, f.Also...)
}

// SetResults stores what Results returns, and rates the finding by them unless triage has.
func (f *Finding) SetResults(results []ToolResult) {
	f.Doc, f.Reported, f.ReportedIn, f.Also = results[0].Doc, &results[0].Seen, results[0].Source, results[1:]
	if !f.Rated {
		f.Severity = f.reportedSeverity()
	}
}

// reportedSeverity is the highest that a tool gives the finding.
func (f *Finding) reportedSeverity() findings.Severity {
	severity := f.Doc.Severity
	for _, c := range f.Also {
		if c.Doc.Severity.Rank() > severity.Rank() {
			severity = c.Doc.Severity
		}
	}
	return severity
}

// FindingsLike reads the findings that have one of the keys, or stand under one of
// the marks. Of a mark it reads only so many that a hostile report costs little.
func (q Queries) FindingsLike(ctx context.Context, engagementID string, keys []string, marks []findings.Mark) ([]*Finding, error) {
	// While a report is read the tables outgrow their statistics. LIMIT holds the
	// planner to one look-up each, where it would scan all that came before.
	return pg.Many[Finding](ctx, q.conn, `SELECT t.* FROM (
			SELECT k.id FROM unnest($2::text[]) given, LATERAL (SELECT id FROM findings WHERE engagement_id = $1 AND key = given LIMIT 1) k
			UNION SELECT w.finding FROM (SELECT DISTINCT * FROM jsonb_to_recordset($3) AS b (host text, port integer, kind text)) m,
				LATERAL (SELECT finding FROM weaknesses WHERE engagement_id = $1 AND host = m.host AND port = m.port AND kind = m.kind LIMIT 32) w
		) ids, LATERAL (SELECT n, `+findingColumns+` FROM findings WHERE id = ids.id LIMIT 1) t ORDER BY n`,
		pgx.QueryExecModeCacheDescribe, engagementID, keys, append([]findings.Mark{}, marks...))
}

// SaveReported stores findings that came from scanners, new or known. It leaves alone what people decide and write.
func (tx Tx) SaveReported(ctx context.Context, engagementID string, list []*Finding) error {
	type mark struct {
		findings.Mark
		Finding string `json:"finding"`
	}
	rows, marks := []map[string]any{}, []mark{}
	for _, f := range list {
		search := searchText(f.Doc)
		for _, c := range f.Also {
			search += "\n" + searchText(c.Doc)
		}
		rows = append(rows, map[string]any{
			"id": f.ID, "key": f.Key, "doc": f.Doc, "search": search, "severity": f.Severity, "run": f.Run, "out_of_scope": f.OutOfScope,
			"first_seen": f.FirstSeen, "last_seen": f.LastSeen, "reported": f.Reported, "reported_in": f.ReportedIn, "also": f.Also,
		})
		for _, c := range f.Results() {
			for _, m := range c.Doc.Marks() {
				marks = append(marks, mark{m, f.ID})
			}
		}
	}
	return pg.Exec(ctx, tx.conn, `WITH marked AS (INSERT INTO weaknesses (engagement_id, host, port, kind, finding)
			SELECT $1, b.* FROM jsonb_to_recordset($3) AS b (host text, port integer, kind text, finding text) ON CONFLICT DO NOTHING)
		INSERT INTO findings (engagement_id, added_by, address, hostname, title,
			id, key, doc, search, severity, run, out_of_scope, first_seen, last_seen, reported, reported_in, also)
		SELECT $1, '', nullif(doc->>'address', '')::inet, coalesce(doc->>'hostname', ''), doc->>'title', b.*
		FROM jsonb_to_recordset($2) AS b (id text, key text, doc jsonb, search text, severity text, run text, out_of_scope boolean,
			first_seen timestamptz, last_seen timestamptz, reported timestamptz, reported_in text, also jsonb)
		ON CONFLICT (engagement_id, key) DO UPDATE SET
			(address, hostname, title, doc, search, severity, run, out_of_scope, first_seen, last_seen, reported, reported_in, also) =
			(excluded.address, excluded.hostname, coalesce(findings.written->>'title', excluded.title), excluded.doc, excluded.search, excluded.severity, excluded.run, excluded.out_of_scope,
				excluded.first_seen, excluded.last_seen, excluded.reported, excluded.reported_in, excluded.also)`, engagementID, rows, marks)
}

// Rekey gives a finding another identity. It keeps its ID, its history and its sightings.
func (tx Tx) Rekey(ctx context.Context, f *Finding, key string) error {
	if err := tx.moveSightings(ctx, f.EngagementID, f.Key, key); err != nil {
		return err
	}
	f.Key = key
	return pg.Exec(ctx, tx.conn, `UPDATE findings SET key = $2 WHERE id = $1`, f.ID, key)
}
