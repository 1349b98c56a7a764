package store

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A Claim is how a VM or a run passes to a worker.
type Claim struct {
	// Offered is when its job was last sent.
	Offered *time.Time
	// Nonce and Tick are those of the claim that won.
	Nonce string
	Tick  int64
	// Ending is the reason, once the worker is to end it.
	Ending string
}

// A VM is a row of vms.
type VM struct {
	engagement.VM
	Claim
	N            int64
	EngagementID string
	ActorID      string
	// Planned VMs run the plan's steps, one after another.
	Planned bool
	TTL     time.Duration

	// Batch is the number of the last batch of evidence stored.
	Batch int64
	// Unaccounted is how far the records were from the kernel's counters when
	// those were last given.
	Unaccounted int64
	LostBatches int64
}

func (v VM) Listing() (int64, engagement.VM) { return v.N, v.VM }

const selectVMs = `SELECT v.*, e.name AS engagement FROM vms v JOIN engagements e ON e.id = v.engagement_id `

// AddVM queues a VM.
func (tx *Tx) AddVM(ctx context.Context, v *VM) error {
	tx.Notify(pg.QueueTopic)
	return pg.Exec(ctx, tx.conn, `INSERT INTO vms (id, engagement_id, toolkit, snapshot, memory_mib, cpus, disk_mib, scope, kept, planned, ttl, labels, actor, actor_id, created, secrets, record, replay, shared, reason, read_tls, name)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`,
		v.ID, v.EngagementID, v.Toolkit, v.Snapshot, v.MemoryMiB, v.CPUs, v.DiskMiB, v.Scope, v.Kept, v.Planned, v.TTL, v.Labels, v.Actor, v.ActorID, v.Created, v.Secrets, v.Record, v.Replay, v.Shared, v.Reason, v.ReadTLS, v.Name)
}

// SaveVM stores the fields that can change.
func (tx *Tx) SaveVM(ctx context.Context, v *VM) error {
	tx.Notify(v.ID)
	return pg.Exec(ctx, tx.conn, `UPDATE vms SET state = $2, state_reason = $3, worker = $4, nonce = $5, tick = $6, ending = $7,
		started = $8, expires = $9, ended = $10, platform = $11, ttl = $12,
		batch = $13, counters = $14, recorded = $15, unaccounted = $16, lost_batches = $17, sealed = $18 WHERE id = $1`,
		v.ID, v.State, v.StateReason, v.Worker, v.Nonce, v.Tick, v.Ending,
		v.Started, v.Expires, v.Ended, v.Platform, v.TTL,
		v.Batch, v.Counters, v.Recorded, v.Unaccounted, v.LostBatches, v.Sealed)
}

// VM reads one VM.
func (q Queries) VM(ctx context.Context, id string) (*VM, error) {
	return pg.One[VM](ctx, q.conn, selectVMs+`WHERE v.id = $1`, id)
}

// VMs lists an engagement's VMs that carry all the given labels.
func (q Queries) VMs(ctx context.Context, engagementID string, f engagement.VMFilter, labels map[string]string) (engagement.Page[engagement.VM], error) {
	return pg.Page[VM](ctx, q.conn, f.Paging, selectVMs+`WHERE v.engagement_id = $1 AND ($2 OR v.kept AND v.ended IS NULL)
		AND ($3::jsonb IS NULL OR v.labels @> $3) AND `+pg.Holds("$4", "v.id, v.name, v.toolkit, v.actor, v.state, v.worker"), engagementID, f.All, labels, f.Text)
}

// LiveVMs reads an engagement's VMs that have not ended, queued ones too.
func (q Queries) LiveVMs(ctx context.Context, engagementID string) ([]*VM, error) {
	return pg.Many[VM](ctx, q.conn, selectVMs+`WHERE v.engagement_id = $1 AND v.ended IS NULL ORDER BY v.n`, engagementID)
}

// EndedAmong returns those of the IDs that name no living VM.
func (q Queries) EndedAmong(ctx context.Context, ids []string) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT i FROM unnest($1::text[]) i WHERE NOT EXISTS (SELECT FROM vms WHERE id = i AND ended IS NULL)`, ids)
}

// A Usage is what one actor has used, and what one engagement has waiting.
type Usage struct {
	Runs int
	VMs  int
	// VMSeconds counts a living VM with its whole time to live.
	VMSeconds float64
	Queued    int
}

// Usage sums up what an actor has used, and what an engagement has waiting.
func (q Queries) Usage(ctx context.Context, engagementID, actorID string, metered bool) (*Usage, error) {
	return pg.One[Usage](ctx, q.conn, `SELECT
		(SELECT count(*) FROM runs WHERE $3 AND actor_id = $2) AS runs,
		count(*) FILTER (WHERE ended IS NULL) AS vms,
		coalesce(sum(extract(epoch FROM CASE WHEN ended IS NULL THEN ttl ELSE ended - started END)), 0)::float8 AS vm_seconds,
		(SELECT count(*) FROM vms WHERE engagement_id = $1 AND ended IS NULL AND state = 'queued' AND NOT planned) AS queued
		FROM vms WHERE $3 AND actor_id = $2`, engagementID, actorID, metered)
}
