package record

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// queryBlocked is the condition for a lookup to count as a blocked attempt. The guard's own are nobody's.
const queryBlocked = `verdict = 'blocked' AND NOT exclusion`

// refused selects what was not let through in the VM $1 on account of the run
// $2, which lasted from $3 until $4. What no one run accounts for counts
// against each that was going on. A target's late answer is nobody's doing.
const refused = `WITH refused AS (
	SELECT coalesce(nullif(name, ''), host(address), '') AS destination, protocol, port, packets + reply_packets AS packets, verdict, code, line, reason
		FROM flows WHERE vm = $1 AND verdict <> 'allowed' AND origin <> 'watch' AND (packets > 0 OR verdict = 'throttled')
			AND (run = $2 OR run = '' AND last >= $3 AND first <= $4)
	UNION ALL SELECT name, 'dns', 0, count, verdict, 'name', line, reason
		FROM queries WHERE vm = $1 AND verdict <> 'allowed' AND NOT exclusion AND (run = $2 OR run = '' AND at BETWEEN $3 AND $4)
	UNION ALL SELECT name, 'http', port, count, verdict, code, line, reason
		FROM proxy_requests WHERE vm = $1 AND verdict <> 'allowed' AND (run = $2 OR run = '' AND at BETWEEN $3 AND $4)) `

// Blocks sums up what the scope refused during a run.
func (q Queries) Blocks(ctx context.Context, r engagement.Run, until time.Time) ([]engagement.Block, error) {
	return pg.Values[engagement.Block](ctx, q.conn, refused+`SELECT destination, protocol, code, line, reason, sum(packets)::bigint AS packets,
			(array_agg(DISTINCT port ORDER BY port) FILTER (WHERE port > 0))[:10] AS ports
		FROM refused WHERE verdict = 'blocked' GROUP BY 1, 2, 3, 4, 5 ORDER BY 6 DESC, 1 LIMIT 50`, r.VM, r.ID, r.Started, until)
}

// Refusals lists the fates, other than allowed, that a run's packets met.
func (q Queries) Refusals(ctx context.Context, r engagement.Run, until time.Time) ([]engagement.Fate, error) {
	return pg.Column[engagement.Fate](ctx, q.conn, refused+`SELECT DISTINCT verdict FROM refused`, r.VM, r.ID, r.Started, until)
}

type blockedAttempt struct {
	engagement.BlockedAttempt
	N int64
}

func (b blockedAttempt) Listing() (int64, engagement.BlockedAttempt) { return b.N, b.BlockedAttempt }

// Blocked lists all that the verdict counts as blocked. A worker's batch holds
// one kind of record, so no two of them have the same n.
func (q Queries) Blocked(ctx context.Context, engagementID string, f engagement.BlockedFilter) (engagement.Page[engagement.BlockedAttempt], error) {
	return pg.Page[blockedAttempt](ctx, q.conn, f.Paging, `SELECT n, at, protocol, address, name, port, count, code, line, reason, vm, run FROM (
			SELECT engagement_id, n, verdict, false AS exclusion, last AS at, protocol, address, name, port, packets + reply_packets AS count, code, line, reason, vm, run FROM flows
			UNION ALL SELECT engagement_id, n, verdict, exclusion, at, 'dns'::text, NULL::inet, name, 0, count, 'name'::text, line, reason, vm, run FROM queries
			UNION ALL SELECT engagement_id, n, verdict, false, at, 'http'::text, NULL::inet, name, port, count, code, line, reason, vm, run FROM proxy_requests) t
		WHERE engagement_id = $1 AND `+queryBlocked+` AND ($2 = '' OR vm = $2) AND ($3 = '' OR run = $3)
			AND ($4 = '' OR lower($4) IN (host(address), name))`, engagementID, f.VM, f.Run, f.Host)
}
