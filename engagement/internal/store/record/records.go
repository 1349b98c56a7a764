package record

import (
	"context"
	"iter"
	"math"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
)

// Records reads an engagement's flows, queries and requests in the order of its log.
type Records struct{ tables []*table }

// A numbered is a record with its n.
type numbered struct {
	n    int64
	line ledger.Line
}

// A table gives one kind of record.
type table struct {
	next func() (numbered, error, bool)
	stop func()
	// ahead has been read, and belongs to a later entry.
	ahead *numbered
}

var beforeAll = pg.Cursor{N: math.MinInt64, Rows: 2000}

// Records starts at an engagement's first record. The caller must close it.
func (q Queries) Records(ctx context.Context, engagementID string) *Records {
	r := &Records{}
	// They are in the order in which a batch's records are hashed.
	for _, records := range []iter.Seq2[numbered, error]{
		rowsOf[query](ctx, q, "queries", engagementID, func(v *engagement.Query) ledger.Line { return ledger.Line{Query: v} }),
		func(yield func(numbered, error) bool) {
			for f, err := range flows.Of(engagementID).Listed(ctx, q.conn, beforeAll) {
				if !yield(numbered{f.N, ledger.Line{Flow: f.Flow}}, err) {
					return
				}
			}
		},
		rowsOf[proxyRequest](ctx, q, "proxy_requests", engagementID, func(v *engagement.Request) ledger.Line { return ledger.Line{Request: v} }),
	} {
		next, stop := iter.Pull2(records)
		r.tables = append(r.tables, &table{next: next, stop: stop})
	}
	return r
}

// Close lets go of what has been read ahead.
func (r *Records) Close() {
	for _, t := range r.tables {
		t.stop()
	}
}

// Through passes on the records up to those of the given entry. One that was
// slipped in between two entries is among them, and so spoils a hash.
func (r *Records) Through(entry int64, take func(ledger.Line) error) error {
	for _, t := range r.tables {
		if err := t.below((entry+1)*flows.PerEntry, take); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) below(n int64, take func(ledger.Line) error) error {
	for ; ; t.ahead = nil {
		if t.ahead == nil {
			record, err, ok := t.next()
			if err != nil || !ok {
				return err
			}
			t.ahead = &record
		}
		if t.ahead.n >= n {
			return nil
		}
		if err := take(t.ahead.line); err != nil {
			return err
		}
	}
}

func rowsOf[R pg.Listed[T], T any](ctx context.Context, q Queries, table, engagementID string, line func(*T) ledger.Line) iter.Seq2[numbered, error] {
	return func(yield func(numbered, error) bool) {
		for from, more := beforeAll, true; more; {
			rows, err := pg.Beyond[R](ctx, q.conn, from, `SELECT * FROM `+table+` WHERE engagement_id = $1`, engagementID)
			if more = len(rows) == from.Rows; err != nil {
				yield(numbered{}, err)
				return
			}
			for _, row := range rows {
				var record T
				if from.N, record = row.Listing(); !yield(numbered{from.N, line(&record)}, nil) {
					return
				}
			}
		}
	}
}
