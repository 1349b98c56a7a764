package record

import (
	"context"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// The grains of flow_totals, in seconds.
var grains = []int64{1, 60}

// queueTotals adds flows to the totals of the seconds in which they were last seen.
func queueTotals(batch *pgx.Batch, engagementID string, flows []engagement.Flow) {
	totals := map[int64]engagement.Counters{}
	for i := range flows {
		second := flows[i].Last.Unix()
		total := totals[second]
		total.Add(flows[i])
		totals[second] = total
	}
	var seconds, allowed, blocked, throttled, shut []int64
	for second, c := range totals {
		seconds, allowed, blocked = append(seconds, second), append(allowed, c.Allowed), append(blocked, c.Blocked)
		throttled, shut = append(throttled, c.Throttled), append(shut, c.Shut)
	}
	batch.Queue(`INSERT INTO flow_totals AS t (engagement_id, grain, second, allowed, blocked, throttled, shut)
		SELECT $1, grain, second / grain * grain, sum(a), sum(b), sum(t), sum(s)
			FROM unnest($2::bigint[]) grain, unnest($3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[]) u (second, a, b, t, s) GROUP BY 2, 3
		ON CONFLICT (engagement_id, grain, second) DO UPDATE SET allowed = t.allowed + excluded.allowed,
			blocked = t.blocked + excluded.blocked, throttled = t.throttled + excluded.throttled, shut = t.shut + excluded.shut`,
		engagementID, grains, seconds, allowed, blocked, throttled, shut)
}

// FlowSpan returns the seconds of an engagement's first and last packets, or
// pg.ErrNotFound if it has none.
func (q Queries) FlowSpan(ctx context.Context, engagementID string) (first, last int64, err error) {
	span, err := pg.One[struct{ First, Last int64 }](ctx, q.conn, `SELECT * FROM (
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
	return pg.Values[engagement.Bucket](ctx, q.conn, `SELECT to_timestamp($3::bigint + i * $4::bigint) AS start, coalesce(allowed, 0) AS allowed,
			coalesce(blocked, 0) AS blocked, coalesce(throttled, 0) AS throttled, coalesce(shut, 0) AS shut
		FROM generate_series(0, $5::bigint - 1) i LEFT JOIN (
			SELECT (second - $3) / $4 AS i, sum(allowed)::bigint AS allowed, sum(blocked)::bigint AS blocked, sum(throttled)::bigint AS throttled, sum(shut)::bigint AS shut
			FROM flow_totals WHERE engagement_id = $1 AND grain = $2 AND second >= $3 AND second < $3 + $4 * $5 GROUP BY 1) t USING (i)
		ORDER BY i`, engagementID, grain, start, step, n)
}
