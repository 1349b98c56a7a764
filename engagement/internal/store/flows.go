package store

import (
	"context"
	"net/netip"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
)

// rowsPerEntry is the room that each entry of the log has in the numbering of
// records. One message cannot hold that many.
const rowsPerEntry = 1 << 20

// A Batch says whose records these are, and which entry vouches for them.
type Batch struct {
	VM    *VM
	Entry int64
}

// AddFlows appends the flows of a VM's latest batch.
func (tx *Tx) AddFlows(ctx context.Context, at Batch, flows []engagement.Flow) error {
	err := appendRows(ctx, tx, at, "flows", flows, []string{
		"run", "actor", "first", "last",
		"protocol", "address", "port", "name", "guest_address", "guest_port", "nat_address", "nat_port", "origin", "summary",
		"verdict", "code", "line", "reason", "revision", "packets", "bytes", "reply_packets", "reply_bytes",
	}, func(row []any, f *engagement.Flow) []any {
		return append(row,
			f.Run, f.Actor, f.First, f.Last,
			f.Protocol, f.Address, f.Port, f.Name, f.GuestAddress, f.GuestPort, f.NATAddress, f.NATPort, f.Origin, f.Summary,
			string(f.Verdict), f.Code, f.Line, f.Reason, f.Revision, f.Packets, f.Bytes, f.ReplyPackets, f.ReplyBytes)
	})
	if err != nil || len(flows) == 0 {
		return err
	}
	return tx.sumFlows(ctx, at, flows)
}

// AddQueries appends the DNS queries of a VM's latest batch.
func (tx *Tx) AddQueries(ctx context.Context, at Batch, queries []engagement.Query) error {
	return appendRows(ctx, tx, at, "queries", queries, []string{
		"run", "at", "name", "type", "verdict", "line", "reason", "revision", "result", "answers", "withheld", "exclusion", "count",
	}, func(row []any, q *engagement.Query) []any {
		return append(row, q.Run, q.At, q.Name, q.Type, string(q.Verdict), q.Line, q.Reason, q.Revision, q.Result, q.Answers, q.Withheld, q.Exclusion, q.Count)
	})
}

// appendRows copies records into a table that has the columns of an evidenceRow, and vm.
func appendRows[T any](ctx context.Context, tx *Tx, at Batch, table string, items []T, columns []string, fill func([]any, *T) []any) error {
	if len(items) == 0 {
		return nil
	}
	var row []any
	_, err := tx.tx.CopyFrom(ctx, pgx.Identifier{table}, append([]string{"n", "engagement_id", "vm", "batch"}, columns...),
		pgx.CopyFromSlice(len(items), func(i int) ([]any, error) {
			row = fill(append(row[:0], at.Entry*rowsPerEntry+int64(i), at.VM.EngagementID, at.VM.ID, at.VM.Batch), &items[i])
			return row, nil
		}))
	return translate(err)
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

func (f flow) listing() (int64, engagement.Flow) { return f.N, f.Flow }

// Flows lists an engagement's flows. An invalid prefix matches every address.
func (q Queries) Flows(ctx context.Context, engagementID string, f engagement.FlowFilter, within netip.Prefix) (engagement.Page[engagement.Flow], error) {
	// The page is cut inside too, so that no batch beyond it is opened. page
	// passes its cursor as $9 and its limit as $10.
	ahead, order := "b.last_n > $9::bigint AND f.n > $9", "b.last_n, f.n"
	if f.Newest {
		ahead, order = "b.first_n < $9::bigint AND f.n < $9", "b.last_n DESC, f.n DESC"
	}
	return page[flow](ctx, q, f.Paging, `SELECT f.* FROM flow_batches b, LATERAL (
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

func (q query) listing() (int64, engagement.Query) { return q.N, q.Query }

// DNSQueries lists what an engagement's guests asked their resolvers.
func (q Queries) DNSQueries(ctx context.Context, engagementID string, p engagement.Paging) (engagement.Page[engagement.Query], error) {
	return page[query](ctx, q, p, `SELECT * FROM queries WHERE engagement_id = $1`, engagementID)
}

// refused selects what was not let through in the VM $1 on account of the run
// $2, which lasted from $3 until $4. What no one run accounts for counts
// against each that was going on. A target's late answer is nobody's doing.
const refused = `WITH refused AS (
	SELECT coalesce(nullif(name, ''), host(address), '') AS destination, protocol, port, packets + reply_packets AS packets, verdict, code, line, reason
		FROM flows WHERE vm = $1 AND verdict <> 'allowed' AND (packets > 0 OR verdict = 'throttled')
			AND (run = $2 OR run = '' AND last >= $3 AND first <= $4)
	UNION ALL SELECT name, 'dns', 0, count, verdict, 'name', line, reason
		FROM queries WHERE vm = $1 AND verdict <> 'allowed' AND (run = $2 OR run = '' AND at BETWEEN $3 AND $4)
	UNION ALL SELECT name, 'http', port, count, verdict, code, line, reason
		FROM proxy_requests WHERE vm = $1 AND verdict <> 'allowed' AND (run = $2 OR run = '' AND at BETWEEN $3 AND $4)) `

// Blocks sums up what the scope refused during a run.
func (q Queries) Blocks(ctx context.Context, r *Run, until time.Time) ([]engagement.Block, error) {
	return values[engagement.Block](ctx, q, refused+`SELECT destination, protocol, code, line, reason, sum(packets)::bigint AS packets,
			(array_agg(DISTINCT port ORDER BY port) FILTER (WHERE port > 0))[:10] AS ports
		FROM refused WHERE verdict = 'blocked' GROUP BY 1, 2, 3, 4, 5 ORDER BY 6 DESC, 1 LIMIT 50`, r.VM, r.ID, r.Started, until)
}

// Refusals lists the fates, other than allowed, that a run's packets met.
func (q Queries) Refusals(ctx context.Context, r *Run, until time.Time) ([]engagement.Fate, error) {
	return column[engagement.Fate](ctx, q, refused+`SELECT DISTINCT verdict FROM refused`, r.VM, r.ID, r.Started, until)
}

// Verdict sums up the records of an engagement's VMs. It leaves Result and Gaps unset.
func (q Queries) Verdict(ctx context.Context, engagementID string) (*engagement.Verdict, error) {
	return one[engagement.Verdict](ctx, q, `SELECT
		coalesce(sum((recorded->>'allowed')::bigint), 0)::bigint AS allowed,
		coalesce(sum((recorded->>'blocked')::bigint), 0)::bigint AS blocked,
		coalesce(sum((recorded->>'throttled')::bigint), 0)::bigint AS throttled,
		coalesce(sum((recorded->>'shut')::bigint), 0)::bigint AS shut,
		coalesce(sum(unaccounted), 0)::bigint AS unaccounted,
		count(*) FILTER (WHERE ended IS NULL AND state <> 'queued') AS live_vms
		FROM vms WHERE engagement_id = $1`, engagementID)
}

// gaps selects the VMs whose record is not whole. A living VM is among them if
// its worker has been silent since $1.
const gaps = `WITH gaps AS (SELECT * FROM (
	SELECT n, engagement_id, id AS vm, coalesce(started, created) AS "from", coalesce(ended, now()) AS until, unaccounted AS packets, CASE
		WHEN unaccounted > 0 THEN 'the records differ from the kernel''s counters'
		WHEN lost_batches > 0 THEN 'batches of its evidence never arrived'
		WHEN sealed OR state = 'queued' THEN NULL
		WHEN ended IS NOT NULL THEN 'it was never sealed with its final counters'
		WHEN NOT EXISTS (SELECT FROM workers WHERE name = worker AND last_seen >= $1) THEN 'its worker is silent'
	END AS reason FROM vms WHERE unaccounted > 0 OR lost_batches > 0 OR NOT sealed) t WHERE reason IS NOT NULL) `

// Gaps lists the first hundred VMs whose record is not whole. A living VM is
// among them if its worker has been silent since the given time.
func (q Queries) Gaps(ctx context.Context, engagementID string, silent time.Time) ([]engagement.Gap, error) {
	return values[engagement.Gap](ctx, q, gaps+`SELECT vm, "from", until, packets, reason FROM gaps WHERE engagement_id = $2 ORDER BY n LIMIT 100`, silent, engagementID)
}
