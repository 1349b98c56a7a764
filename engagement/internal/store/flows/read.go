package flows

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/flowpack"
	"engage/engagement/internal/store/pg"
)

// A Flow is one that a filter has passed. It is good only until the next, and is not to be changed.
type Flow struct {
	*engagement.Flow
	EngagementID string
	N            int64
}

type stored struct {
	EngagementID  string
	FirstN, LastN int64
	Flows         []byte
}

// each gives take the flows of a batch that pass.
func (f *Filter) each(b stored, take func(Flow)) error {
	n := b.FirstN - 1
	err := flowpack.Unpack(b.Flows, func(flow *engagement.Flow) {
		if n++; f.passes(flow) {
			take(Flow{flow, b.EngagementID, n})
		}
	})
	if err != nil {
		return fmt.Errorf("flow %d of %s: %w", b.FirstN, b.EngagementID, err)
	}
	return nil
}

// Each gives take every flow that passes, in no order. The connection is busy meanwhile.
func (f Filter) Each(ctx context.Context, conn pg.Conn, take func(Flow)) error {
	var b stored
	sql, args := f.where().query("")
	rows, _ := conn.Query(ctx, sql, args...) // rows repeats the error
	_, err := pgx.ForEachRow(rows, []any{&b.EngagementID, &b.FirstN, &b.LastN, &b.Flows}, func() error { return f.each(b, take) })
	return pg.Translate(err)
}

// Listed yields the flows of one engagement that pass and lie beyond a cursor, in
// its order. It reads few batches ahead, so it suits a caller that stops early.
func (f Filter) Listed(ctx context.Context, conn pg.Conn, from pg.Cursor) iter.Seq2[Flow, error] {
	return func(yield func(Flow, error) bool) {
		var (
			passed []Flow
			copies []engagement.Flow
		)
		for b, err := range f.batches(ctx, conn, from) {
			if passed, copies = passed[:0], copies[:0]; err == nil {
				err = f.each(b, func(flow Flow) {
					if from.Before(flow.N) {
						passed, copies = append(passed, flow), append(copies, *flow.Flow)
					}
				})
			}
			if err != nil {
				yield(Flow{}, err)
				return
			}
			for i := range passed {
				passed[i].Flow = &copies[i]
			}
			if from.Backwards {
				slices.Reverse(passed)
			}
			for _, flow := range passed {
				if !yield(flow, nil) {
					return
				}
			}
		}
	}
}

func (f *Filter) batches(ctx context.Context, conn pg.Conn, from pg.Cursor) iter.Seq2[stored, error] {
	return func(yield func(stored, error) bool) {
		const most = 256
		// The cursor may lie inside a batch. After that, batches are passed whole.
		beyond, order := `last_n > ?`, "last_n"
		if from.Backwards {
			beyond, order = `first_n < ?`, "last_n DESC"
		}
		for n, limit := from.N, 2; ; limit = min(4*limit, most) {
			c := f.where()
			c.add(beyond, n)
			sql, args := c.query(fmt.Sprint(" ORDER BY ", order, " LIMIT ", limit))
			page, err := pg.Values[stored](ctx, conn, sql, args...)
			if err != nil {
				yield(stored{}, err)
				return
			}
			for _, b := range page {
				if !yield(b, nil) {
					return
				}
			}
			if len(page) < limit {
				return
			}
			if n, beyond = page[limit-1].LastN, `last_n > ?`; from.Backwards {
				beyond = `last_n < ?`
			}
		}
	}
}

// Any reports whether one of an engagement's flows passes and meets a condition.
func (f Filter) Any(ctx context.Context, conn pg.Conn, meets func(*engagement.Flow) bool) (bool, error) {
	for flow, err := range f.Listed(ctx, conn, pg.Cursor{}) {
		if err != nil || meets(flow.Flow) {
			return err == nil, err
		}
	}
	return false, nil
}
