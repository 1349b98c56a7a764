package upkeep

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// The states of a parcel. One that has ended has no key, and waits to be removed from the store.
const (
	ParcelOpen    = "open"
	ParcelWhole   = "whole"
	ParcelMissing = "missing" // the store does not list it, though it may again
	ParcelDamaged = "damaged"
)

// A Parcel is a row of parcels.
type Parcel struct {
	ID, Name, Snapshot, Worker, State string
	Sealed                            []byte
	Parts                             int
}

// Parcels are the queries about the snapshot store's contents.
type Parcels struct{ conn pg.Conn }

// Parcels returns those queries.
func (q Queries) Parcels() Parcels { return Parcels(q) }

// Add stores a new, open parcel.
func (q Parcels) Add(ctx context.Context, p Parcel) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO parcels (id, name, snapshot, worker, state, sealed) VALUES ($1, $2, $3, $4, 'open', $5)`,
		p.ID, p.Name, p.Snapshot, p.Worker, p.Sealed)
}

// Get reads a parcel that has not ended.
func (q Parcels) Get(ctx context.Context, id string) (*Parcel, error) {
	return pg.One[Parcel](ctx, q.conn, `SELECT * FROM parcels WHERE id = $1 AND state <> 'ended'`, id)
}

// Whole reads the first whole parcel of this name.
func (q Parcels) Whole(ctx context.Context, name string) (*Parcel, error) {
	return pg.One[Parcel](ctx, q.conn, `SELECT * FROM parcels WHERE name = $1 AND state = 'whole' ORDER BY touched, id LIMIT 1`, name)
}

// AddPart counts a part of an open parcel, unless it has been counted.
func (q Parcels) AddPart(ctx context.Context, id string, part, bytes int, last bool) error {
	return pg.Exec(ctx, q.conn, `UPDATE parcels SET parts = parts + 1, bytes = bytes + $3, touched = now(), state = CASE WHEN $4 THEN 'whole' ELSE state END
		WHERE id = $1 AND parts = $2 AND state = 'open'`, id, part, bytes, last)
}

// Bytes returns what all parcels take in the store.
func (q Parcels) Bytes(ctx context.Context) (int64, error) {
	return pg.Scalar[int64](ctx, q.conn, `SELECT coalesce(sum(bytes), 0)::bigint FROM parcels`)
}

// Mark says that a whole parcel is missing or damaged.
func (q Parcels) Mark(ctx context.Context, id, state string) error {
	return pg.Exec(ctx, q.conn, `UPDATE parcels SET state = $2 WHERE id = $1 AND state = 'whole'`, id, state)
}

// IDs lists the parcels that are in one of the states, or with none all.
func (q Parcels) IDs(ctx context.Context, states ...string) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT id FROM parcels WHERE $1::text[] IS NULL OR state = ANY($1)`, states)
}

// Compare makes those of the parcels whole that the store lists, and the others missing.
func (q Parcels) Compare(ctx context.Context, ids, listed []string) error {
	return pg.Exec(ctx, q.conn, `UPDATE parcels SET state = CASE state WHEN 'whole' THEN 'missing' ELSE 'whole' END
		WHERE id IN (SELECT unnest($1::text[])) AND state = CASE WHEN id IN (SELECT unnest($2::text[])) THEN 'missing' ELSE 'whole' END`, ids, listed)
}

const endParcels = `UPDATE parcels p SET state = 'ended', sealed = NULL, name = '', snapshot = '' WHERE state <> 'ended' AND `

// EndOfSnapshot ends a snapshot's own parcels.
func (q Parcels) EndOfSnapshot(ctx context.Context, snapshot string) error {
	return pg.Exec(ctx, q.conn, endParcels+`snapshot = $1`, snapshot)
}

// EndOpen ends the parcels that a worker has not finished.
func (q Parcels) EndOpen(ctx context.Context, worker string) error {
	return pg.Exec(ctx, q.conn, endParcels+`state = 'open' AND worker = $1`, worker)
}

// EndUnneeded ends the parcels that were given up or replaced, and those that no
// snapshot needs. Of the last, an image or a template stays until it is as old as spare.
func (q Parcels) EndUnneeded(ctx context.Context, spare time.Duration) error {
	return pg.Exec(ctx, q.conn, endParcels+`CASE WHEN state = 'open' THEN touched < now() - interval '1 hour' ELSE
		EXISTS (SELECT FROM parcels o WHERE o.name = p.name AND o.state = 'whole' AND (p.state <> 'whole' OR (o.touched, o.id) < (p.touched, p.id)))
		OR name NOT IN (SELECT unnest(parcels) FROM snapshots WHERE state = 'ready') AND (snapshot <> '' OR touched <= now() - $1::interval) END`, spare)
}

// Ended lists the parcels that wait to be removed from the store.
func (q Parcels) Ended(ctx context.Context) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT id FROM parcels WHERE state = 'ended'`)
}

// Forget removes the row of a parcel that has ended.
func (q Parcels) Forget(ctx context.Context, id string) error {
	return pg.Exec(ctx, q.conn, `DELETE FROM parcels WHERE id = $1 AND state = 'ended'`, id)
}
