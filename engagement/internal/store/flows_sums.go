package store

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
)

// The grains of flow_totals, in seconds.
var grains = []int64{1, 60}

// sumFlows notes what a batch of flows holds, for searches and for the timeline.
func (tx *Tx) sumFlows(ctx context.Context, at Batch, flows []engagement.Flow) error {
	var (
		first, last = flows[0].First, flows[0].First
		runs        = map[string]bool{}
		verdicts    = map[string]bool{}
		addresses   = map[netip.Addr]bool{}
		ports       = map[int]bool{}
		totals      = map[int64]engagement.Counters{}
	)
	for i := range flows {
		f := &flows[i]
		for _, t := range [...]time.Time{f.First, f.Last} {
			if t.Before(first) {
				first = t
			} else if t.After(last) {
				last = t
			}
		}
		runs[f.Run], verdicts[string(f.Verdict)] = true, true
		addresses[f.Address], addresses[f.NATAddress], ports[f.Port], ports[f.NATPort] = true, true, true, true
		total := totals[f.Last.Unix()]
		total.Add(*f)
		totals[f.Last.Unix()] = total
	}
	delete(addresses, netip.Addr{})
	var seconds, allowed, blocked, throttled, shut []int64
	for second, c := range totals {
		seconds, allowed, blocked = append(seconds, second), append(allowed, c.Allowed), append(blocked, c.Blocked)
		throttled, shut = append(throttled, c.Throttled), append(shut, c.Shut)
	}
	n := at.Entry * rowsPerEntry
	return tx.exec(ctx, `WITH batch AS (
			INSERT INTO flow_batches (engagement_id, first_n, last_n, vm, during, runs, verdicts, addresses, ports)
			VALUES ($1, $2, $3, $4, tstzrange($5, $6, '[]'), $7, $8, $9, $10))
		INSERT INTO flow_totals AS t (engagement_id, grain, second, allowed, blocked, throttled, shut)
		SELECT $1, grain, second / grain * grain, sum(a), sum(b), sum(t), sum(s)
			FROM unnest($11::bigint[]) grain, unnest($12::bigint[], $13::bigint[], $14::bigint[], $15::bigint[], $16::bigint[]) u (second, a, b, t, s) GROUP BY 2, 3
		ON CONFLICT (engagement_id, grain, second) DO UPDATE SET allowed = t.allowed + excluded.allowed,
			blocked = t.blocked + excluded.blocked, throttled = t.throttled + excluded.throttled, shut = t.shut + excluded.shut`,
		at.VM.EngagementID, n, n+int64(len(flows))-1, at.VM.ID, first, last, members(runs), members(verdicts), members(addresses), members(ports),
		grains, seconds, allowed, blocked, throttled, shut)
}

// members is never nil, which would be NULL.
func members[T comparable](set map[T]bool) []T {
	return slices.AppendSeq(make([]T, 0, len(set)), maps.Keys(set))
}

// FlowSpan returns the seconds of an engagement's first and last packets, or
// ErrNotFound if it has none.
func (q Queries) FlowSpan(ctx context.Context, engagementID string) (first, last int64, err error) {
	span, err := one[struct{ First, Last int64 }](ctx, q, `SELECT * FROM (
		SELECT min(second) AS first, max(second) AS last FROM flow_totals WHERE engagement_id = $1 AND grain = 1) t WHERE first IS NOT NULL`, engagementID)
	if err != nil {
		return 0, 0, err
	}
	return span.First, span.Last, nil
}

// Buckets counts packets in n steps of so many seconds. The start is a multiple of the step.
func (q Queries) Buckets(ctx context.Context, engagementID string, start, step, n int64) ([]engagement.Bucket, error) {
	grain := grains[0]
	if step%grains[1] == 0 {
		grain = grains[1]
	}
	return values[engagement.Bucket](ctx, q, `SELECT to_timestamp($3::bigint + i * $4::bigint) AS start, coalesce(allowed, 0) AS allowed,
			coalesce(blocked, 0) AS blocked, coalesce(throttled, 0) AS throttled, coalesce(shut, 0) AS shut
		FROM generate_series(0, $5::bigint - 1) i LEFT JOIN (
			SELECT (second - $3) / $4 AS i, sum(allowed)::bigint AS allowed, sum(blocked)::bigint AS blocked, sum(throttled)::bigint AS throttled, sum(shut)::bigint AS shut
			FROM flow_totals WHERE engagement_id = $1 AND grain = $2 AND second >= $3 AND second < $3 + $4 * $5 GROUP BY 1) t USING (i)
		ORDER BY i`, engagementID, grain, start, step, n)
}

// A Search looks for flows in all engagements, or else in those with the given IDs.
type Search struct {
	All          bool
	IDs          []string
	Since, Until time.Time
	// Within and Port may be those of either end. Port 0 is any.
	Within netip.Prefix
	Port   int
}

// Matches sums up the flows that a search finds, by run and fate.
func (q Queries) Matches(ctx context.Context, s Search, limit int) ([]engagement.Match, error) {
	return values[engagement.Match](ctx, q, `WITH found AS (
			SELECT b.engagement_id, b.vm, f.run, f.verdict, min(f.n) AS n, min(f.first) AS first, max(f.last) AS last, sum(f.flows)::bigint AS flows, sum(f.packets)::bigint AS packets
			FROM flow_batches b, LATERAL (
				SELECT run, verdict, min(n) AS n, min(first) AS first, max(last) AS last, count(*) AS flows, sum(packets + reply_packets) AS packets
				FROM flows WHERE engagement_id = b.engagement_id AND n BETWEEN b.first_n AND b.last_n AND last >= $3 AND first <= $4
					AND (address <<= $5 OR nat_address <<= $5) AND ($6 = 0 OR port = $6 OR nat_port = $6) GROUP BY 1, 2) f
			WHERE ($1 OR b.engagement_id = ANY($2)) AND b.during && tstzrange($3, $4, '[]') AND $5::inet >>= ANY(b.addresses) AND ($6 = 0 OR $6 = ANY(b.ports))
			GROUP BY 1, 2, 3, 4 ORDER BY f.verdict <> 'allowed', first LIMIT $7)
		SELECT e.name AS engagement, m.vm, m.run, r.argv, f.actor, m.verdict, m.first, m.last, m.flows, m.packets, f.protocol, f.address, f.port, f.nat_address, f.nat_port
		FROM found m JOIN engagements e ON e.id = m.engagement_id LEFT JOIN runs r ON r.id = m.run AND r.vm = m.vm,
			LATERAL (SELECT * FROM flows WHERE engagement_id = m.engagement_id AND n = m.n OFFSET 0) f
		ORDER BY m.verdict <> 'allowed', m.first`,
		pgx.QueryExecModeCacheDescribe, s.All, s.IDs, s.Since, s.Until, s.Within, s.Port, limit)
}
