package store

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
)

// A Snapshot is a row of snapshots.
type Snapshot struct {
	engagement.Snapshot
	N            int64
	EngagementID string
	// Parcels names those that make up its copy.
	Parcels []string
	// FetchedBy are the workers that were given its copy.
	FetchedBy []string
}

// HeldBy reports whether a worker made the snapshot, or has fetched it.
func (s *Snapshot) HeldBy(worker string) bool {
	return s.Worker == worker || slices.Contains(s.FetchedBy, worker)
}

func (s Snapshot) Listing() (int64, engagement.Snapshot) {
	if s.Stored || s.State != engagement.SnapshotReady {
		s.StoreProblem = "" // it was an earlier try's
	}
	return s.N, s.Snapshot
}

const selectSnapshots = `SELECT s.*, e.name AS engagement, ` + upkeep.IsStored + ` AS stored,
	(SELECT coalesce(max(bytes), 0) FROM parcels WHERE snapshot = s.id AND state = 'whole') AS stored_bytes
	FROM snapshots s JOIN engagements e ON e.id = s.engagement_id `

// SaveSnapshot stores a new snapshot, or the fields of one that can change.
func (tx *Tx) SaveSnapshot(ctx context.Context, s *Snapshot) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO snapshots (id, engagement_id, vm, state, actor, note, created, worker, bytes, running, held_secret, recorded)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (id) DO UPDATE SET state = $4, note = $6, bytes = $9, running = $10, held_secret = $11`,
		s.ID, s.EngagementID, s.VM, s.State, s.Actor, s.Note, s.Created, s.Worker, s.Bytes, s.Running, s.HeldSecret, s.Recorded)
}

// ForgetSnapshot removes a snapshot that was never made.
func (q Queries) ForgetSnapshot(ctx context.Context, id string) error {
	return pg.Exec(ctx, q.conn, `DELETE FROM snapshots WHERE id = $1 AND state = 'pending'`, id)
}

// Snapshot reads one snapshot.
func (q Queries) Snapshot(ctx context.Context, id string) (*Snapshot, error) {
	return pg.One[Snapshot](ctx, q.conn, selectSnapshots+`WHERE s.id = $1`, id)
}

// Snapshots lists an engagement's finished snapshots, destroyed ones too.
func (q Queries) Snapshots(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Snapshot], error) {
	return pg.Page[Snapshot](ctx, q.conn, p, selectSnapshots+`WHERE s.engagement_id = $1 AND s.state <> 'pending'`, engagementID)
}

// LiveSnapshots reads an engagement's snapshots that are not destroyed.
func (q Queries) LiveSnapshots(ctx context.Context, engagementID string) ([]*Snapshot, error) {
	return pg.Many[Snapshot](ctx, q.conn, selectSnapshots+`WHERE s.engagement_id = $1 AND s.state <> 'destroyed' ORDER BY s.n`, engagementID)
}

// UnwantedSnapshots returns those of the IDs that name no snapshot to keep. One
// still pending after an hour was being made by a server that has died.
func (q Queries) UnwantedSnapshots(ctx context.Context, ids []string) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT i FROM unnest($1::text[]) i WHERE NOT EXISTS (SELECT FROM snapshots
		WHERE id = i AND (state = 'ready' OR state = 'pending' AND created > now() - interval '1 hour'))`, ids)
}
