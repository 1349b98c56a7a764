package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

type momentKey struct{}

func momentOf(ctx context.Context) (pgx.Tx, bool) {
	tx, ok := ctx.Value(momentKey{}).(pgx.Tx)
	return tx, ok
}

// AtOneMoment gives read a context under which all of the DB's queries see the
// same snapshot of the database, and cannot write. It serves one query at a time.
func (db *DB) AtOneMoment(ctx context.Context, read func(context.Context) error) error {
	if _, within := momentOf(ctx); within {
		return read(ctx)
	}
	// It holds no engagement's lock, so it may think for longer than a writer.
	begin := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '5min'`}
	return translate(pgx.BeginTxFunc(ctx, db.pool, begin, func(tx pgx.Tx) error { return read(context.WithValue(ctx, momentKey{}, tx)) }))
}

// A momentPool is a pool that sends the queries of AtOneMoment to its transaction.
type momentPool struct{ pool *pgxpool.Pool }

func (p momentPool) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if tx, within := momentOf(ctx); within {
		return tx.Exec(ctx, sql, args...)
	}
	return p.pool.Exec(ctx, sql, args...)
}

func (p momentPool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if tx, within := momentOf(ctx); within {
		return tx.Query(ctx, sql, args...)
	}
	return p.pool.Query(ctx, sql, args...)
}
