package inventory

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/findings"
)

// A Source is a row of sources.
type Source struct {
	engagement.Source
	N            int64
	EngagementID string
	Blob         string
	// Outcome is nil only if version 0.1 was interrupted while it read the report.
	Outcome *findings.Summary
}

// Public returns the source as callers see it.
func (s Source) Public() engagement.Source {
	s.Summary = findings.Summary{Partial: true, Warnings: []string{"it has not been read to its end"}}
	if s.Outcome != nil {
		s.Summary = *s.Outcome
	}
	return s.Source
}

func (s Source) Listing() (int64, engagement.Source) { return s.N, s.Public() }

// AddSource stores a source, and returns the one that is stored for its blob.
func (tx Tx) AddSource(ctx context.Context, s *Source) (*Source, error) {
	err := pg.Exec(ctx, tx.conn, `INSERT INTO sources (id, engagement_id, blob, run, name, size, sha256, actor, created, target)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (engagement_id, blob) DO NOTHING`,
		s.ID, s.EngagementID, s.Blob, s.Run, s.Name, s.Size, s.SHA256, s.Actor, s.Created, s.Target)
	if err != nil {
		return nil, err
	}
	return tx.SourceOfBlob(ctx, s.EngagementID, s.Blob)
}

// FinishSource notes that a source has been read to its end.
func (tx Tx) FinishSource(ctx context.Context, s *Source) error {
	return pg.Exec(ctx, tx.conn, `UPDATE sources SET outcome = $2 WHERE id = $1`, s.ID, s.Outcome)
}

// DropUpload removes the parts of a blob, unless a source has come to hold it.
func (tx Tx) DropUpload(ctx context.Context, engagementID, blob string) error {
	return pg.Exec(ctx, tx.conn, `DELETE FROM blobs WHERE engagement_id = $1 AND id = $2
		AND NOT EXISTS (SELECT FROM sources WHERE engagement_id = $1 AND blob = $2)`, engagementID, blob)
}

// Source reads one source.
func (q Queries) Source(ctx context.Context, id string) (*Source, error) {
	return pg.One[Source](ctx, q.conn, `SELECT * FROM sources WHERE id = $1`, id)
}

// SourceOfBlob reads the source whose bytes are that blob.
func (q Queries) SourceOfBlob(ctx context.Context, engagementID, blob string) (*Source, error) {
	return pg.One[Source](ctx, q.conn, `SELECT * FROM sources WHERE engagement_id = $1 AND blob = $2`, engagementID, blob)
}

// SourceLike reads a source that has the bytes and the target of s: one read to its end, if there is one.
func (q Queries) SourceLike(ctx context.Context, s *Source) (*Source, error) {
	return pg.One[Source](ctx, q.conn, `SELECT * FROM sources WHERE engagement_id = $1 AND sha256 = $2 AND target = $3 ORDER BY outcome IS NULL, n LIMIT 1`,
		s.EngagementID, s.SHA256, s.Target)
}

// Sources lists an engagement's sources.
func (q Queries) Sources(ctx context.Context, engagementID string, f engagement.TextFilter) (engagement.Page[engagement.Source], error) {
	return pg.Page[Source](ctx, q.conn, f.Paging, `SELECT * FROM sources WHERE engagement_id = $1
		AND `+pg.Holds("$2", "id, name, outcome->>'format', run, actor"), engagementID, f.Text)
}

// SourcesOfRun reads the reports among a run's artifacts.
func (q Queries) SourcesOfRun(ctx context.Context, run string) ([]*Source, error) {
	return pg.Many[Source](ctx, q.conn, `SELECT * FROM sources WHERE run = $1 ORDER BY n`, run)
}

// SourcesOfFinding reads the newest hundred sources that showed it, the newest first.
func (q Queries) SourcesOfFinding(ctx context.Context, f *Finding) ([]engagement.Source, error) {
	p, err := pg.Page[Source](ctx, q.conn, engagement.Paging{Newest: true, Limit: 100},
		`SELECT * FROM sources WHERE id IN (SELECT source FROM sightings WHERE engagement_id = $1 AND key = ANY($2))`, f.EngagementID, f.keys())
	return p.Items, err
}
