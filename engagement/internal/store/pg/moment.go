package pg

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

// ReadOnly reports whether ctx is one that AtOneMoment gave.
func ReadOnly(ctx context.Context) bool {
	_, within := momentOf(ctx)
	return within
}

// AtOneMoment gives read a context under which all of the pool's queries see the
// same snapshot of the database, and cannot write. It serves one query at a time.
func (db *Pool) AtOneMoment(ctx context.Context, read func(context.Context) error) error {
	if ReadOnly(ctx) {
		return read(ctx)
	}
	// It holds no engagement's lock, so it may think for longer than a writer.
	begin := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '5min'`}
	return Translate(pgx.BeginTxFunc(ctx, db.pool, begin, func(tx pgx.Tx) error { return read(context.WithValue(ctx, momentKey{}, tx)) }))
}

// Conn is where queries outside a transaction go.
func (db *Pool) Conn() Conn { return momentPool{db.pool} }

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
