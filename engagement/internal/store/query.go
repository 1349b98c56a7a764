package store

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
)

func (q Queries) exec(ctx context.Context, sql string, args ...any) error {
	_, err := q.conn.Exec(ctx, sql, args...)
	return translate(err)
}

func one[T any](ctx context.Context, q Queries, sql string, args ...any) (*T, error) {
	rows, _ := q.conn.Query(ctx, sql, args...) // rows repeats the error
	row, err := pgx.CollectOneRow(rows, byName[T](pgx.RowToAddrOfStructByNameLax[T]))
	return row, translate(err)
}

func many[T any](ctx context.Context, q Queries, sql string, args ...any) ([]*T, error) {
	rows, _ := q.conn.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, byName[T](pgx.RowToAddrOfStructByNameLax[T]))
	return list, translate(err)
}

// values is many for rows that nobody changes.
func values[T any](ctx context.Context, q Queries, sql string, args ...any) ([]T, error) {
	rows, _ := q.conn.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, byName[T](pgx.RowToStructByNameLax[T]))
	return list, translate(err)
}

// scalar reads one row of one column.
func scalar[T any](ctx context.Context, q Queries, sql string, args ...any) (T, error) {
	rows, _ := q.conn.Query(ctx, sql, args...)
	v, err := pgx.CollectOneRow(rows, pgx.RowTo[T])
	return v, translate(err)
}

// column reads every row of one column.
func column[T any](ctx context.Context, q Queries, sql string, args ...any) ([]T, error) {
	rows, _ := q.conn.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, pgx.RowTo[T])
	return list, translate(err)
}

const defaultPage = 100

// A listed row has a place in its table, and a form that callers may see.
type listed[T any] interface {
	listing() (n int64, public T)
}

// page reads one page of a query whose column n orders it. A cursor is the n
// of the last row given, so rows added meanwhile shift nothing.
func page[R listed[T], T any](ctx context.Context, q Queries, p engagement.Paging, sql string, args ...any) (engagement.Page[T], error) {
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
	rows, err := values[R](ctx, q, sql, args...)
	for _, row := range rows {
		if len(result.Items) == p.Limit {
			result.Next = strconv.FormatInt(after, 10)
			break
		}
		var item T
		after, item = row.listing()
		result.Items = append(result.Items, item)
	}
	return result, err
}
