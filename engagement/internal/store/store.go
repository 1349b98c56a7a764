// Package store keeps engage's state in Postgres, which is its only truth.
//
// The store holds no rules. The server locks an engagement, reads rows,
// changes them and saves them, all in one transaction.
//
// This package has the engagements and their work: revisions, approvals, grants,
// VMs, runs and snapshots. The other tables are in its parts, which it embeds.
package store

import (
	"context"
	"embed"
	"log/slog"

	"engage/engagement/internal/store/accounts"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/store/safety"
	"engage/engagement/internal/store/upkeep"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A DB is the database.
type DB struct {
	Queries
	*pg.Pool
}

// The parts' types have the same names, and embedded fields need their own.
type (
	accountQueries   = accounts.Queries
	inventoryQueries = inventory.Queries
	recordQueries    = record.Queries
	safetyQueries    = safety.Queries
	upkeepQueries    = upkeep.Queries
	accountTx        = accounts.Tx
	inventoryTx      = inventory.Tx
	recordTx         = record.Tx
	safetyTx         = safety.Tx
	upkeepTx         = upkeep.Tx
)

// Queries are those that may run inside a transaction or outside one.
type Queries struct {
	accountQueries
	inventoryQueries
	recordQueries
	safetyQueries
	upkeepQueries
	conn pg.Conn
}

func on(c pg.Conn) Queries {
	return Queries{accounts.On(c), inventory.On(c), record.On(c), safety.On(c), upkeep.On(c), c}
}

// A Tx is a transaction.
type Tx struct {
	Queries
	writes
	tx *pg.Tx
}

// writes puts the parts' transactions a level below Queries, whose methods they have too.
type writes struct {
	accountTx
	inventoryTx
	recordTx
	safetyTx
	upkeepTx
}

// Open connects and brings the schema up to date.
func Open(ctx context.Context, url string, log *slog.Logger) (*DB, error) {
	pool, err := pg.Open(ctx, url, pg.Migrations{Files: migrations, Steps: map[int64]func(context.Context, *pg.Pool) error{
		25: func(ctx context.Context, db *pg.Pool) error { return flows.PackRows(ctx, db, log) },
	}})
	if err != nil {
		return nil, err
	}
	return &DB{on(pool.Conn()), pool}, nil
}

// Transact runs f in a transaction, which commits unless f fails.
func (db *DB) Transact(ctx context.Context, f func(*Tx) error) error {
	return db.Pool.Transact(ctx, func(tx *pg.Tx) error {
		return f(&Tx{on(tx), writes{accounts.In(tx), inventory.In(tx), record.In(tx), safety.In(tx), upkeep.In(tx)}, tx})
	})
}

// FoldFlows folds batches until no engagement has many fresh flows.
func (db *DB) FoldFlows(ctx context.Context) error { return record.FoldFlows(ctx, db.Pool) }

// Notify has every server told of each topic, once the transaction commits.
func (tx *Tx) Notify(topics ...string) { tx.tx.Notify(topics...) }
