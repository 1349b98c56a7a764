package record

import (
	"context"
	"net/netip"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// rowsPerEntry is the room that each entry of the log has in the numbering of
// records. One message cannot hold that many.
const rowsPerEntry = 1 << 20

// A Batch says whose records these are, and which entry vouches for them.
type Batch struct {
	Engagement, VM string
	// Number counts the VM's batches.
	Number int64
	Entry  int64
}

// AddFlows appends the flows of a VM's latest batch.
func (tx Tx) AddFlows(ctx context.Context, at Batch, flows []engagement.Flow) error {
	err := appendRows(ctx, tx, at, "flows", flows, []string{
		"run", "actor", "first", "last",
		"protocol", "address", "port", "name", "guest_address", "guest_port", "nat_address", "nat_port", "origin", "summary",
		"verdict", "code", "line", "reason", "revision", "packets", "bytes", "reply_packets", "reply_bytes", "server_name", "router_replies",
	}, func(row []any, f *engagement.Flow) []any {
		return append(row,
			&f.Run, &f.Actor, &f.First, &f.Last,
			&f.Protocol, &f.Address, &f.Port, &f.Name, &f.GuestAddress, &f.GuestPort, &f.NATAddress, &f.NATPort, &f.Origin, &f.Summary,
			&f.Verdict, &f.Code, &f.Line, &f.Reason, &f.Revision, &f.Packets, &f.Bytes, &f.ReplyPackets, &f.ReplyBytes, &f.ServerName, &f.RouterReplies)
	})
	if err != nil || len(flows) == 0 {
		return err
	}
	return tx.sumFlows(ctx, at, flows)
}

// AddQueries appends the DNS queries of a VM's latest batch.
func (tx Tx) AddQueries(ctx context.Context, at Batch, queries []engagement.Query) error {
	return appendRows(ctx, tx, at, "queries", queries, []string{
		"run", "at", "name", "type", "verdict", "line", "reason", "revision", "result", "answers", "withheld", "exclusion", "count",
	}, func(row []any, q *engagement.Query) []any {
		return append(row, &q.Run, &q.At, &q.Name, &q.Type, &q.Verdict, &q.Line, &q.Reason, &q.Revision, &q.Result, &q.Answers, &q.Withheld, &q.Exclusion, &q.Count)
	})
}

// An evidenceRow is where a flow or a query is kept.
type evidenceRow struct {
	N            int64
	EngagementID string
	Batch        int64
}

type flow struct {
	engagement.Flow
	evidenceRow
}

func (f flow) Listing() (int64, engagement.Flow) { return f.N, f.Flow }

// Flows lists an engagement's flows. An invalid prefix matches every address.
func (q Queries) Flows(ctx context.Context, engagementID string, f engagement.FlowFilter, within netip.Prefix) (engagement.Page[engagement.Flow], error) {
	// The page is cut inside too, so that no batch beyond it is opened. page
	// passes its cursor as $9 and its limit as $10.
	ahead, order := "b.last_n > $9::bigint AND f.n > $9", "b.last_n, f.n"
	if f.Newest {
		ahead, order = "b.first_n < $9::bigint AND f.n < $9", "b.last_n DESC, f.n DESC"
	}
	return pg.Page[flow](ctx, q.conn, f.Paging, `SELECT f.* FROM flow_batches b, LATERAL (
			SELECT * FROM flows WHERE engagement_id = $1 AND n BETWEEN b.first_n AND b.last_n
				AND ($2 = '' OR verdict = $2) AND ($3::inet IS NULL OR address <<= $3) AND ($4 = 0 OR port = $4) AND ($6 = '' OR run = $6)
				AND ($7::timestamptz IS NULL OR last >= $7) AND ($8::timestamptz IS NULL OR first <= $8) OFFSET 0) f
		WHERE b.engagement_id = $1 AND ($2 = '' OR $2 = ANY(b.verdicts)) AND ($3 IS NULL OR $3 >>= ANY(b.addresses)) AND ($4 = 0 OR $4 = ANY(b.ports))
			AND ($5 = '' OR b.vm = $5) AND ($6 = '' OR $6 = ANY(b.runs))
			AND ($7 IS NULL OR upper(b.during) >= $7) AND ($8 IS NULL OR lower(b.during) <= $8)
			AND `+ahead+` ORDER BY `+order+` LIMIT $10`,
		engagementID, f.Verdict, within, f.Port, f.VM, f.Run, orNull(f.Since), orNull(f.Until))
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
