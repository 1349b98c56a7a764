package record

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store/pg"
)

// Records reads an engagement's flows, queries and requests in the order of its log.
type Records struct {
	tables []func(ctx context.Context, below int64, take func(ledger.Line) error) error
}

// Records starts at an engagement's first record. The tables are in the order
// in which a batch's records are hashed.
func (q Queries) Records(engagementID string) *Records {
	r := &Records{}
	addTable[query](r, q, "queries", engagementID, func(v *engagement.Query) ledger.Line { return ledger.Line{Query: v} })
	addTable[flow](r, q, "flows", engagementID, func(v *engagement.Flow) ledger.Line { return ledger.Line{Flow: v} })
	addTable[proxyRequest](r, q, "proxy_requests", engagementID, func(v *engagement.Request) ledger.Line { return ledger.Line{Request: v} })
	return r
}

// Through passes on the records up to those of the given entry. A row that was
// slipped in between two entries is among them, and so spoils a hash.
func (r *Records) Through(ctx context.Context, entry int64, take func(ledger.Line) error) error {
	for _, table := range r.tables {
		if err := table(ctx, (entry+1)*rowsPerEntry, take); err != nil {
			return err
		}
	}
	return nil
}

func addTable[R pg.Listed[T], T any](r *Records, q Queries, table, engagementID string, line func(*T) ledger.Line) {
	const pageSize = 2000
	var (
		rows  []R
		after int64 = -1 << 63
		more        = true
	)
	r.tables = append(r.tables, func(ctx context.Context, below int64, take func(ledger.Line) error) (err error) {
		for {
			if len(rows) == 0 && more {
				rows, err = pg.Values[R](ctx, q.conn, `SELECT * FROM `+table+` WHERE engagement_id = $1 AND n > $2 ORDER BY n LIMIT $3`, engagementID, after, pageSize)
				more = len(rows) == pageSize
			}
			if err != nil || len(rows) == 0 {
				return err
			}
			n, record := rows[0].Listing()
			if n >= below {
				return nil
			}
			if err := take(line(&record)); err != nil {
				return err
			}
			after, rows = n, rows[1:]
		}
	})
}
