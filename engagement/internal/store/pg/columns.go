package pg

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Rows are read into structs by name: the column state_reason fills the field
// StateReason. While a team upgrades, a newer server adds columns under the
// others. So a table's column that has no field is passed over. One that a
// query computes must still have its field.

// byName gives read only the columns that the struct T knows. It serves one query.
func byName[T, R any](read pgx.RowToFunc[R]) pgx.RowToFunc[R] {
	var known *someColumns
	return func(row pgx.CollectableRow) (R, error) {
		if known == nil {
			known = columnsOf(row, fieldsOf(reflect.TypeFor[T]()))
		}
		return read(known)
	}
}

// someColumns is the current row of a query, without some of its columns.
type someColumns struct {
	pgx.CollectableRow
	columns []pgconn.FieldDescription
	// dropped are the places of the others, in order.
	dropped []int
}

func columnsOf(row pgx.CollectableRow, fields map[string]bool) *someColumns {
	some := &someColumns{CollectableRow: row}
	for i, column := range row.FieldDescriptions() {
		if column.TableOID == 0 || fields[plainName(column.Name)] {
			some.columns = append(some.columns, column)
		} else {
			some.dropped = append(some.dropped, i)
		}
	}
	return some
}

func (s *someColumns) FieldDescriptions() []pgconn.FieldDescription { return s.columns }

func (s *someColumns) Scan(into ...any) error {
	for _, i := range s.dropped {
		into = slices.Insert(into, i, nil)
	}
	return s.CollectableRow.Scan(into...)
}

var fieldNames sync.Map // of map[string]bool, by reflect.Type

// fieldsOf returns the plain names of the columns that pgx can read into a struct.
func fieldsOf(t reflect.Type) map[string]bool {
	if names, ok := fieldNames.Load(t); ok {
		return names.(map[string]bool)
	}
	names := map[string]bool{}
	for f := range t.Fields() {
		tag, tagged := f.Tag.Lookup("db")
		switch {
		case f.Anonymous && f.Type.Kind() == reflect.Struct:
			for name := range fieldsOf(f.Type) {
				names[name] = true
			}
		case tagged:
			names[plainName(tag)] = true
		case f.IsExported():
			names[plainName(f.Name)] = true
		}
	}
	fieldNames.Store(t, names)
	return names
}

func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// outdated reports whether Postgres refused a statement that was prepared
// before its table changed, or pgx' description of it no longer fits.
func outdated(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgErr.Routine == "RevalidateCachedQuery" || pgErr.Code == "08P01" && pgErr.Routine == "PortalSetResultFormat")
}

// A schemaWatch replaces every connection once one statement is outdated.
// Otherwise each statement would fail once on each of them.
type schemaWatch struct{ pool *pgxpool.Pool }

func (*schemaWatch) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (w *schemaWatch) TraceQueryEnd(_ context.Context, _ *pgx.Conn, end pgx.TraceQueryEndData) {
	if outdated(end.Err) {
		w.pool.Reset()
	}
}
