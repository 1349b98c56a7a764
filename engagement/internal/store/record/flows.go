package record

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
)

// A Batch says whose records these are, and which entry vouches for them.
type Batch struct {
	Engagement, VM string
	// Number counts the VM's batches.
	Number int64
	Entry  int64
}

// AddFlows appends the flows of a VM's latest batch.
func (tx Tx) AddFlows(ctx context.Context, at Batch, packed flows.Batch) error {
	if len(packed.Flows) == 0 {
		return nil
	}
	var statements pgx.Batch
	packed.Queue(&statements, at.Engagement, at.Entry*flows.PerEntry)
	queueTotals(&statements, at.Engagement, packed.Flows)
	return pg.Translate(tx.tx.SendBatch(ctx, &statements).Close())
}

// AddQueries appends the DNS queries of a VM's latest batch.
func (tx Tx) AddQueries(ctx context.Context, at Batch, queries []engagement.Query) error {
	return appendRows(ctx, tx, at, "queries", queries, []string{
		"run", "at", "name", "type", "verdict", "line", "reason", "revision", "result", "answers", "withheld", "exclusion", "count",
	}, func(row []any, q *engagement.Query) []any {
		return append(row, &q.Run, &q.At, &q.Name, &q.Type, &q.Verdict, &q.Line, &q.Reason, &q.Revision, &q.Result, &q.Answers, &q.Withheld, &q.Exclusion, &q.Count)
	})
}

// An evidenceRow is where a query or a request is kept.
type evidenceRow struct {
	N            int64
	EngagementID string
	Batch        int64
}

type flow struct {
	engagement.Flow
	N int64
}

func (f flow) Listing() (int64, engagement.Flow) { return f.N, f.Flow }

// Flows lists an engagement's flows. An invalid prefix matches every address.
func (q Queries) Flows(ctx context.Context, engagementID string, f engagement.FlowFilter, within netip.Prefix) (page engagement.Page[engagement.Flow], err error) {
	from, err := pg.CursorOf(f.Paging)
	if err != nil {
		return page, err
	}
	filter := flowsOf(engagementID, f.VM, f.Run, f.Verdict)
	if filter.Port, filter.Since, filter.Until = f.Port, f.Since, f.Until; within.IsValid() {
		filter.Within = []netip.Prefix{within}
	}
	var rows []flow
	for f, err := range filter.Listed(ctx, q.conn, from) {
		if err != nil {
			return page, err
		}
		if rows = append(rows, flow{*f.Flow, f.N}); len(rows) == from.Rows {
			break
		}
	}
	return pg.PageOf(from, rows), nil
}

// flowsOf chooses an engagement's flows by those of the others that are not empty.
func flowsOf(engagementID, vm, run string, verdict engagement.Fate) flows.Filter {
	filter := flows.Of(engagementID)
	if filter.VM, filter.Verdict = vm, verdict; run != "" {
		filter.Runs = []string{run}
	}
	return filter
}

func orNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

type query struct {
	engagement.Query
	evidenceRow
}

func (q query) Listing() (int64, engagement.Query) { return q.N, q.Query }

// DNSQueries lists what an engagement's guests asked their resolvers.
func (q Queries) DNSQueries(ctx context.Context, engagementID string, f engagement.QueryFilter) (engagement.Page[engagement.Query], error) {
	return pg.Page[query](ctx, q.conn, f.Paging, `SELECT * FROM queries WHERE engagement_id = $1
		AND ($2 = '' OR strpos(lower(name), lower($2)) > 0) AND ($3 = '' OR run = $3)`, engagementID, f.Text, f.Run)
}
