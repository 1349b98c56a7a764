package upkeep

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A Worker is a row of workers.
type Worker struct {
	Name string
	// Hash is that of its password.
	Hash     []byte
	Offer    engagement.Offer
	Draining bool
	// Leaving is the worker's own word that it is shutting down.
	Leaving  bool
	LastSeen *time.Time
}

// SaveWorker enrols a worker, or gives it a new password.
func (tx Tx) SaveWorker(ctx context.Context, name string, hash []byte) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO workers (name, hash) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET hash = $2`, name, hash)
}

// SeeWorker stores what a worker says of itself, and returns the worker as it was before.
func (q Queries) SeeWorker(ctx context.Context, name string, offer engagement.Offer, leaving bool, now time.Time) (*Worker, error) {
	return pg.One[Worker](ctx, q.conn, `UPDATE workers w SET offer = $2, leaving = $3, last_seen = $4
		FROM workers old WHERE w.name = $1 AND old.name = $1 RETURNING old.*`, name, offer, leaving, now)
}

// DrainWorker says whether a worker is to get new VMs.
func (tx Tx) DrainWorker(ctx context.Context, name string, draining bool) error {
	tx.tx.Notify(pg.QueueTopic)
	_, err := pg.Scalar[string](ctx, tx.conn, `UPDATE workers SET draining = $2 WHERE name = $1 RETURNING name`, name, draining)
	return err
}

// RemoveWorker forgets a worker and its password.
func (tx Tx) RemoveWorker(ctx context.Context, name string) error {
	_, err := pg.Scalar[string](ctx, tx.conn, `DELETE FROM workers WHERE name = $1 RETURNING name`, name)
	return err
}

// Worker reads one worker.
func (q Queries) Worker(ctx context.Context, name string) (*Worker, error) {
	return pg.One[Worker](ctx, q.conn, `SELECT * FROM workers WHERE name = $1`, name)
}

// Workers reads every worker.
func (q Queries) Workers(ctx context.Context) ([]*Worker, error) {
	return pg.Many[Worker](ctx, q.conn, `SELECT * FROM workers ORDER BY name`)
}

// SilentWorkers names the workers that hold VMs and have not been seen since
// the given time, or have been removed.
func (q Queries) SilentWorkers(ctx context.Context, since time.Time) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT DISTINCT worker FROM vms WHERE ended IS NULL AND state <> 'queued'
		AND NOT EXISTS (SELECT FROM workers WHERE name = worker AND last_seen >= $1)
		AND NOT EXISTS (SELECT FROM grants g WHERE g.worker = vms.worker AND g.expires > now())`, since)
}
