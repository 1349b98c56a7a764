package store

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
)

// An Engagement is a row of engagements.
type Engagement struct {
	engagement.Engagement
	N int64
	// Epoch rises with every change that workers must confirm.
	Epoch int64
	// WatchSerial rises with every change to its watched services that workers must fetch.
	WatchSerial int64
}

func (e Engagement) Listing() (int64, engagement.Engagement) { return e.N, e.Engagement }

// AddEngagement stores a new engagement, which stays locked until the commit.
func (tx *Tx) AddEngagement(ctx context.Context, e *Engagement) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO engagements (id, name, state, revision, epoch, started, started_by) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		e.ID, e.Name, e.State, e.Revision, e.Epoch, e.Started, e.StartedBy)
}

// SaveEngagement stores the fields that can change.
func (tx *Tx) SaveEngagement(ctx context.Context, e *Engagement) error {
	return pg.Exec(ctx, tx.conn, `UPDATE engagements SET state = $2, state_reason = $3, revision = $4, epoch = $5, bytes_sent = $6, watch_serial = $7 WHERE id = $1`,
		e.ID, e.State, e.StateReason, e.Revision, e.Epoch, e.BytesSent, e.WatchSerial)
}

// LockEngagement reads an engagement and keeps other writers from it until the commit.
func (tx *Tx) LockEngagement(ctx context.Context, id string) (*Engagement, error) {
	return pg.One[Engagement](ctx, tx.conn, `SELECT * FROM engagements WHERE id = $1 FOR NO KEY UPDATE`, id)
}

// Engagement reads an engagement by its ID.
func (q Queries) Engagement(ctx context.Context, id string) (*Engagement, error) {
	return pg.One[Engagement](ctx, q.conn, `SELECT * FROM engagements WHERE id = $1`, id)
}

// EngagementNamed reads an engagement by its name.
func (q Queries) EngagementNamed(ctx context.Context, name string) (*Engagement, error) {
	return pg.One[Engagement](ctx, q.conn, `SELECT * FROM engagements WHERE name = $1`, name)
}

// Engagements lists all engagements, or else those with the given IDs.
func (q Queries) Engagements(ctx context.Context, all bool, ids []string, p engagement.Paging) (engagement.Page[engagement.Engagement], error) {
	return pg.Page[Engagement](ctx, q.conn, p, `SELECT * FROM engagements WHERE $1 OR id = ANY($2)`, all, ids)
}

// findingStands is the condition for a finding to be counted, as FindingStatus.Stands has it.
const findingStands = `status NOT IN ('false_positive', 'fixed') AND NOT draft AND merged_into = ''`

// A Tally counts what an engagement holds.
type Tally struct {
	Runs     map[engagement.RunState]int
	VMs      int
	Services int
	Findings map[string]int
}

// Tally counts what an engagement holds.
func (q Queries) Tally(ctx context.Context, engagementID string) (*Tally, error) {
	return pg.One[Tally](ctx, q.conn, `SELECT
		(SELECT coalesce(jsonb_object_agg(state, count), '{}')
			FROM (SELECT state, count(*) FROM runs WHERE engagement_id = $1 GROUP BY 1) t) AS runs,
		(SELECT count(*) FROM vms WHERE engagement_id = $1 AND ended IS NULL) AS vms,
		(SELECT count(*) FROM services WHERE engagement_id = $1) AS services,
		(SELECT coalesce(jsonb_object_agg(severity, count), '{}')
			FROM (SELECT severity, count(*) FROM findings WHERE engagement_id = $1 AND `+findingStands+` GROUP BY 1) t) AS findings`, engagementID)
}

// A Revision is a row of revisions.
type Revision struct {
	EngagementID string
	Number       int
	Created      time.Time
	Actor        string
	Reason       string
	Doc          wire.RevisionDoc
}

// Public returns the revision as callers see it.
func (r Revision) Public() engagement.Revision {
	return engagement.Revision{Number: r.Number, Created: r.Created, Actor: r.Actor, Reason: r.Reason, SHA256: r.Doc.Source.SHA256}
}

func (r Revision) Listing() (int64, engagement.Revision) { return int64(r.Number), r.Public() }

// AddRevision stores a revision.
func (tx *Tx) AddRevision(ctx context.Context, r Revision) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO revisions (engagement_id, number, created, actor, reason, doc) VALUES ($1, $2, $3, $4, $5, $6)`,
		r.EngagementID, r.Number, r.Created, r.Actor, r.Reason, r.Doc)
}

// LastWrittenBy returns the number of the last revision in which an actor changed the scope file, or else 1.
func (tx *Tx) LastWrittenBy(ctx context.Context, engagementID, actor string) (int, error) {
	return pg.Scalar[int](ctx, tx.conn, `SELECT coalesce(max(r.number), 1) FROM revisions r
		JOIN revisions before ON before.engagement_id = r.engagement_id AND before.number = r.number - 1
		WHERE r.engagement_id = $1 AND r.actor = $2 AND r.doc->'source'->>'sha256' <> before.doc->'source'->>'sha256'`, engagementID, actor)
}

// Revision reads one revision.
func (q Queries) Revision(ctx context.Context, engagementID string, number int) (*Revision, error) {
	return pg.One[Revision](ctx, q.conn, `SELECT * FROM revisions WHERE engagement_id = $1 AND number = $2::bigint`, engagementID, number)
}

type listedRevision struct {
	Revision
	N int64
}

// Revisions lists an engagement's revisions.
func (q Queries) Revisions(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Revision], error) {
	return pg.Page[listedRevision](ctx, q.conn, p, `SELECT number AS n, * FROM revisions WHERE engagement_id = $1`, engagementID)
}

// ReplacedFiles reads one revision for each scope file that an engagement had before the given revision's.
func (q Queries) ReplacedFiles(ctx context.Context, engagementID string, revision int) ([]*Revision, error) {
	return pg.Many[Revision](ctx, q.conn, `SELECT * FROM (SELECT DISTINCT ON (doc->'source'->>'sha256') * FROM revisions
		WHERE engagement_id = $1 AND number <= $2 ORDER BY doc->'source'->>'sha256', number DESC) t WHERE number < $2`, engagementID, revision)
}
