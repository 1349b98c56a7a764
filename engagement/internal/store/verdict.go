package store

import (
	"context"
	"time"

	"engage/engagement"
)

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

// GapsDuring lists the first hundred gaps that overlap a search's period.
func (q Queries) GapsDuring(ctx context.Context, s Search, silent time.Time) ([]engagement.EngagementGap, error) {
	return values[engagement.EngagementGap](ctx, q, gaps+`SELECT e.name AS engagement, vm, "from", until, packets, reason
		FROM gaps g JOIN engagements e ON e.id = g.engagement_id WHERE ($2 OR e.id = ANY($3)) AND until >= $4 AND "from" <= $5
		UNION ALL SELECT e.name, '', e.started, p.at, 0, 'the engagement was purged'
		FROM engagements e JOIN events p ON p.log = e.id AND p.kind = 'engagement.purged'
			WHERE e.state = 'purged' AND ($2 OR e.id = ANY($3)) AND p.at >= $4 AND e.started <= $5
		ORDER BY "from" LIMIT 100`, silent, s.All, s.IDs, s.Since, s.Until)
}
