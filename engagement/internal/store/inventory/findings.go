package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/findings"
)

// A Finding is a row of findings.
type Finding struct {
	engagement.Sighting
	N            int64
	ID           string
	EngagementID string
	Key          string
	Doc          findings.Finding
	Severity     findings.Severity
	// Rated means that triage chose the severity.
	Rated     bool
	Status    engagement.FindingStatus
	AddedBy   string
	Citations []engagement.Citation
	// Reported is when Doc was seen, and ReportedIn its source. A written finding
	// has neither, nor has one that no report has shown since version 0.1.
	Reported   *time.Time
	ReportedIn string
	Also       []ToolResult
}

const findingColumns = `id, engagement_id, doc, severity, rated, status, added_by, citations, run, first_seen, last_seen, out_of_scope, key, reported, reported_in, also`

// Public returns the finding as callers see it.
func (f Finding) Public() engagement.Finding {
	public := engagement.Finding{ID: f.ID, Finding: f.Doc, Sighting: f.Sighting, Status: f.Status, AddedBy: f.AddedBy, Citations: f.Citations}
	if public.Severity = f.Severity; f.Severity != f.reportedSeverity() {
		public.ReportedSeverity = f.reportedSeverity()
	}
	if place := (findings.Place{Asset: f.Doc.Asset, Location: f.Doc.Location}); place != (findings.Place{}) {
		public.Places = []findings.Place{place}
	}
	for _, c := range f.Also {
		heading := strings.TrimSpace(fmt.Sprintf("Also reported by %s (%s, %s): %s %s", c.Doc.Tool, c.Doc.Check, c.Doc.Severity, c.Doc.Title, c.Doc.Location))
		public.Evidence = strings.TrimSpace(public.Evidence + "\n\n" + heading + "\n" + c.Doc.Evidence)
		if !slices.Contains(public.AlsoReportedBy, c.Doc.Tool) {
			public.AlsoReportedBy = append(public.AlsoReportedBy, c.Doc.Tool)
		}
	}
	return public
}

func (f Finding) Listing() (int64, engagement.Finding) { return f.N, f.Public() }

// searchText is what a listing's text is looked for in. Evidence is left out:
// reading all of it would make every search as slow as an export.
func searchText(f findings.Finding) string {
	parts := append([]string{f.Title, f.Endpoint(), f.Location, f.Tool, f.Check, f.Variant}, f.CVEs...)
	return strings.ToLower(strings.Join(append(parts, f.CWEs...), "\n"))
}

// AddFinding stores a finding that somebody wrote.
func (tx Tx) AddFinding(ctx context.Context, f *Finding) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO findings
			(engagement_id, key, address, hostname, doc, run, first_seen, last_seen, out_of_scope, id, title, search, severity, added_by, citations)
		VALUES ($1, $2, nullif($3, '')::inet, $4, $5, $6, $7, $7, $8, $9, $10, $11, $12, $13, $14)`,
		f.EngagementID, f.Doc.Key(), f.Doc.Address, f.Doc.Hostname, f.Doc, f.Run, f.FirstSeen, f.OutOfScope,
		f.ID, f.Doc.Title, searchText(f.Doc), f.Severity, f.AddedBy, f.Citations)
}

// SaveTriage stores what triage can change of a finding, and adds to its history.
func (tx Tx) SaveTriage(ctx context.Context, f *Finding, t engagement.TriageEntry) error {
	return pg.Exec(ctx, tx.conn, `WITH saved AS (UPDATE findings SET status = $3, severity = $4, rated = $5, citations = $6, run = $7 WHERE id = $2)
		INSERT INTO triages (engagement_id, finding, at, actor, status, severity, note, citations) VALUES ($1, $2, $8, $9, $10, $11, $12, $13)`,
		f.EngagementID, f.ID, f.Status, f.Severity, f.Rated, f.Citations, f.Run, t.At, t.Actor, t.Status, t.Severity, t.Note, t.Citations)
}

// Finding reads one finding.
func (q Queries) Finding(ctx context.Context, id string) (*Finding, error) {
	return pg.One[Finding](ctx, q.conn, `SELECT `+findingColumns+` FROM findings WHERE id = $1`, id)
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
	return pg.Page[Finding](ctx, q.conn, f.Paging, `SELECT `+order+` AS n, `+findingColumns+` FROM findings WHERE `+atPlace+`
		AND (`+seenByRun+` OR citations @> jsonb_build_array(jsonb_build_object('run', $4::text)))
		AND (coalesce(cardinality($5::text[]), 0) = 0 OR severity = ANY($5))
		AND (coalesce(cardinality($6::text[]), 0) = 0 OR status = ANY($6)) AND ($7 = '' OR strpos(search, $7) > 0)`,
		engagementID, p.Within, p.Name, f.Run, f.Severity, f.Status, strings.ToLower(f.Text))
}

// History reads the triage of a finding, the oldest first.
func (q Queries) History(ctx context.Context, finding string) ([]engagement.TriageEntry, error) {
	return pg.Values[engagement.TriageEntry](ctx, q.conn, `SELECT at, actor, status, severity, note, citations FROM triages WHERE finding = $1 ORDER BY n`, finding)
}
