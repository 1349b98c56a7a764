package pg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
)

const defaultPage = 100

// A Listed row has a place in its table, and a form that callers may see.
type Listed[T any] interface {
	Listing() (n int64, public T)
}

// A Cursor says where a page begins: beyond the row N, which was the last that was
// given, so rows added meanwhile shift nothing.
type Cursor struct {
	N         int64
	Backwards bool
	// Rows is how many to read: one more than the page holds, to learn whether another follows.
	Rows int
}

// CursorOf reads what a caller asks for.
func CursorOf(p engagement.Paging) (c Cursor, err error) {
	if p.Limit <= 0 {
		p.Limit = defaultPage
	}
	if c = (Cursor{Backwards: p.Newest, Rows: p.Limit + 1}); p.Newest {
		c.N = math.MaxInt64
	}
	if p.Cursor != "" {
		if c.N, err = strconv.ParseInt(p.Cursor, 10, 64); err != nil {
			return c, engagement.Refuse(engagement.CodeInvalid, "%q is no cursor; pass the next field of the page before", p.Cursor)
		}
	}
	return c, nil
}

// Before reports whether the row n lies beyond the cursor.
func (c Cursor) Before(n int64) bool { return n != c.N && n < c.N == c.Backwards }

// Page reads one page of a query whose column n orders it.
func Page[R Listed[T], T any](ctx context.Context, c Conn, p engagement.Paging, sql string, args ...any) (engagement.Page[T], error) {
	from, err := CursorOf(p)
	if err != nil {
		return PageOf[R](from, nil), err
	}
	rows, err := Beyond[R](ctx, c, from, sql, args...)
	return PageOf(from, rows), err
}

// Beyond reads the rows for a page.
func Beyond[R any](ctx context.Context, c Conn, from Cursor, sql string, args ...any) ([]R, error) {
	compare, order := ">", "ASC"
	if from.Backwards {
		compare, order = "<", "DESC"
	}
	sql = fmt.Sprintf("SELECT * FROM (%s) t WHERE n %s $%d::bigint ORDER BY n %s LIMIT $%d", sql, compare, len(args)+1, order, len(args)+2)
	// A listing's filters are optional, so no one plan suits every call: have
	// Postgres plan with the values in hand.
	rows, err := Values[R](ctx, c, sql, append([]any{pgx.QueryExecModeCacheDescribe}, append(args, from.N, from.Rows)...)...)
	if errors.Is(err, ErrBadValue) {
		return nil, engagement.Refuse(engagement.CodeInvalid, "a filter holds what cannot be searched for, such as a NUL or bytes that are not UTF-8")
	}
	return rows, err
}

// PageOf makes a page of the rows beyond a cursor, which are in its order.
func PageOf[R Listed[T], T any](from Cursor, rows []R) engagement.Page[T] {
	page := engagement.Page[T]{Items: []T{}}
	for _, row := range rows {
		if len(page.Items) == from.Rows-1 {
			page.Next = strconv.FormatInt(from.N, 10)
			break
		}
		var item T
		from.N, item = row.Listing()
		page.Items = append(page.Items, item)
	}
	return page
}

// Holds is the condition of a text filter: one of the columns has the parameter in it, in any case.
// No character of the parameter is a wildcard, and an empty one passes every row.
func Holds(parameter, columns string) string {
	return fmt.Sprintf("(%s::text = '' OR strpos(lower(concat_ws(' ', %s)), lower(%[1]s)) > 0)", parameter, columns)
}
