package pg

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Conn is a pool or a transaction.
type Conn interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Exec runs a statement that gives no rows.
func Exec(ctx context.Context, c Conn, sql string, args ...any) error {
	_, err := c.Exec(ctx, sql, args...)
	return Translate(err)
}

// One reads one row into a struct.
func One[T any](ctx context.Context, c Conn, sql string, args ...any) (*T, error) {
	rows, _ := c.Query(ctx, sql, args...) // rows repeats the error
	row, err := pgx.CollectOneRow(rows, byName[T](pgx.RowToAddrOfStructByNameLax[T]))
	return row, Translate(err)
}

// Many reads every row into a struct.
func Many[T any](ctx context.Context, c Conn, sql string, args ...any) ([]*T, error) {
	rows, _ := c.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, byName[T](pgx.RowToAddrOfStructByNameLax[T]))
	return list, Translate(err)
}

// Values is Many for rows that nobody changes.
func Values[T any](ctx context.Context, c Conn, sql string, args ...any) ([]T, error) {
	rows, _ := c.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, byName[T](pgx.RowToStructByNameLax[T]))
	return list, Translate(err)
}

// Scalar reads one row of one column.
func Scalar[T any](ctx context.Context, c Conn, sql string, args ...any) (T, error) {
	rows, _ := c.Query(ctx, sql, args...)
	v, err := pgx.CollectOneRow(rows, pgx.RowTo[T])
	return v, Translate(err)
}

// Column reads every row of one column.
func Column[T any](ctx context.Context, c Conn, sql string, args ...any) ([]T, error) {
	rows, _ := c.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, pgx.RowTo[T])
	return list, Translate(err)
}
