package pg

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"engage/engagement"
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

const defaultPage = 100

// A Listed row has a place in its table, and a form that callers may see.
type Listed[T any] interface {
	Listing() (n int64, public T)
}

// Page reads one page of a query whose column n orders it. A cursor is the n
// of the last row given, so rows added meanwhile shift nothing.
func Page[R Listed[T], T any](ctx context.Context, c Conn, p engagement.Paging, sql string, args ...any) (engagement.Page[T], error) {
	result := engagement.Page[T]{Items: []T{}}
	after, compare, order := int64(0), ">", "ASC"
	if p.Newest {
		after, compare, order = math.MaxInt64, "<", "DESC"
	}
	if p.Cursor != "" {
		var err error
		if after, err = strconv.ParseInt(p.Cursor, 10, 64); err != nil {
			return result, engagement.Refuse(engagement.CodeInvalid, "%q is no cursor; pass the next field of the page before", p.Cursor)
		}
	}
	if p.Limit <= 0 {
		p.Limit = defaultPage
	}
	sql = fmt.Sprintf("SELECT * FROM (%s) t WHERE n %s $%d::bigint ORDER BY n %s LIMIT $%d", sql, compare, len(args)+1, order, len(args)+2)
	// A listing's filters are optional, so no one plan suits every call: have
	// Postgres plan with the values in hand.
	args = append([]any{pgx.QueryExecModeCacheDescribe}, append(args, after, p.Limit+1)...)
	rows, err := Values[R](ctx, c, sql, args...)
	for _, row := range rows {
		if len(result.Items) == p.Limit {
			result.Next = strconv.FormatInt(after, 10)
			break
		}
		var item T
		after, item = row.Listing()
		result.Items = append(result.Items, item)
	}
	return result, err
}
