package store

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// schedulerLock is the key of the advisory lock that a scheduling round holds.
const schedulerLock = 0x656e6761

// LockQueue waits until no other server is scheduling.
func (tx *Tx) LockQueue(ctx context.Context) error {
	return pg.Exec(ctx, tx.conn, `SELECT pg_advisory_xact_lock($1)`, schedulerLock)
}

// A Waiting is a queued VM that could start.
type Waiting struct {
	VM
	// Run is the VM's one run, unless it is kept.
	Run string
}

// WaitingVMs reads the queued VMs of open engagements that have no offer newer
// than stale, in the order that is fair: an engagement's next VM comes after
// those of engagements that have fewer. Of a plan, only the next run waits.
func (q Queries) WaitingVMs(ctx context.Context, stale time.Time) ([]*Waiting, error) {
	return pg.Many[Waiting](ctx, q.conn, `WITH ranked AS (
			SELECT v.id, row_number() OVER (PARTITION BY v.engagement_id ORDER BY v.state = 'queued', v.n) AS place
			FROM vms v WHERE v.ended IS NULL AND v.engagement_id IN (SELECT engagement_id FROM vms WHERE ended IS NULL AND state = 'queued') AND NOT (v.planned AND EXISTS (
				SELECT FROM vms p WHERE p.engagement_id = v.engagement_id AND p.ended IS NULL AND p.planned AND p.n < v.n)))
		SELECT v.*, e.name AS engagement,
			CASE WHEN v.kept THEN '' ELSE (SELECT id FROM runs WHERE vm = v.id AND continues = '') END AS run
		FROM ranked JOIN vms v USING (id) JOIN engagements e ON e.id = v.engagement_id
		WHERE v.state = 'queued' AND e.state = 'open' AND (v.offered IS NULL OR v.offered < $1)
		ORDER BY place, v.n LIMIT 2000`, stale)
}

// OfferVM sets a VM aside for a worker, unless it has left the queue. It
// passes over a row that is being written, so that it needs no engagement's lock.
func (tx *Tx) OfferVM(ctx context.Context, id, worker string, now time.Time) error {
	return pg.Exec(ctx, tx.conn, `UPDATE vms SET worker = $2, offered = $3
		WHERE id = (SELECT id FROM vms WHERE id = $1 AND state = 'queued' FOR NO KEY UPDATE SKIP LOCKED)`, id, worker, now)
}

// An Exec is a queued run in a VM that is running.
type Exec struct {
	Run, VM, Worker string
}

// OfferExecs marks as offered, and returns, the queued runs of running VMs
// that have no offer newer than stale.
func (tx *Tx) OfferExecs(ctx context.Context, now, stale time.Time) ([]Exec, error) {
	return pg.Values[Exec](ctx, tx.conn, `WITH due AS (
			SELECT r.id, v.worker FROM runs r JOIN vms v ON v.id = r.vm JOIN engagements e ON e.id = r.engagement_id
			WHERE r.ended IS NULL AND r.state = 'queued' AND v.state = 'running' AND e.state = 'open'
				AND (r.offered IS NULL OR r.offered < $2)
			FOR NO KEY UPDATE OF r SKIP LOCKED)
		UPDATE runs r SET offered = $1 FROM due WHERE r.id = due.id RETURNING r.id AS run, r.vm, due.worker`, now, stale)
}

// A Load is what one worker holds, or has been offered, of one engagement.
type Load struct {
	Worker       string
	EngagementID string
	VMs          int
	MemoryMiB    int
	DiskMiB      int
}

// Loads sums up the VMs that are claimed, or have an offer newer than stale.
func (q Queries) Loads(ctx context.Context, stale time.Time) ([]Load, error) {
	return pg.Values[Load](ctx, q.conn, `SELECT worker, engagement_id, count(*) AS vms, sum(memory_mib) AS memory_mib, sum(disk_mib) AS disk_mib
		FROM vms WHERE ended IS NULL AND (state <> 'queued' OR offered >= $1) GROUP BY 1, 2`, stale)
}
