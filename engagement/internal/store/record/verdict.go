package record

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// Verdict sums up the records of an engagement's VMs. It leaves Result and Gaps unset.
func (q Queries) Verdict(ctx context.Context, engagementID string) (*engagement.Verdict, error) {
	return pg.One[engagement.Verdict](ctx, q.conn, `SELECT
		coalesce(sum((recorded->>'allowed')::bigint), 0)::bigint AS allowed,
		coalesce(sum((recorded->>'blocked')::bigint), 0)::bigint AS blocked,
		coalesce(sum((recorded->>'throttled')::bigint), 0)::bigint AS throttled,
		coalesce(sum((recorded->>'shut')::bigint), 0)::bigint AS shut,
		(SELECT coalesce(sum(count), 0)::bigint FROM queries WHERE engagement_id = $1 AND `+queryBlocked+`) AS blocked_lookups,
		(SELECT coalesce(sum(count), 0)::bigint FROM proxy_requests WHERE engagement_id = $1 AND verdict = 'blocked') AS blocked_requests,
		coalesce(sum(unaccounted), 0)::bigint AS unaccounted,
		count(*) FILTER (WHERE ended IS NULL AND state <> 'queued') AS live_vms
		FROM vms WHERE engagement_id = $1`, engagementID)
}

// NoteBacklogs stores the number of the last batch that a worker has of each of some VMs, if that is yet to be stored.
func (q Queries) NoteBacklogs(ctx context.Context, vms []string, spooled []int64, now time.Time) error {
	return pg.Exec(ctx, q.conn, `INSERT INTO backlogs (vm, engagement_id, spooled, since)
		SELECT v.id, v.engagement_id, h.spooled, CASE WHEN v.batch < b.spooled THEN b.since ELSE $3 END
			FROM unnest($1::text[], $2::bigint[]) h (vm, spooled) JOIN vms v ON v.id = h.vm LEFT JOIN backlogs b ON b.vm = h.vm
			WHERE h.spooled > greatest(v.batch, b.spooled)
		ON CONFLICT (vm) DO UPDATE SET spooled = excluded.spooled, since = excluded.since`, vms, spooled, now)
}

// gaps selects the VMs whose record is not whole. A living VM is among them if
// its worker has been silent since $1, or has had evidence to hand over since $2.
// That evidence follows the last flow that is stored, to within the second of a batch.
const gaps = `WITH gaps AS (SELECT n, engagement_id, vm, until, packets, coalesce(reason, 'its worker has evidence that has not been stored yet') AS reason,
		CASE WHEN reason IS NOT NULL THEN began ELSE greatest(began,
			(SELECT max(upper(during)) - interval '2s' FROM flow_batches f WHERE f.engagement_id = t.engagement_id AND f.vm = t.vm)) END AS "from"
	FROM (SELECT n, engagement_id, id AS vm, coalesce(started, created) AS began, coalesce(ended, now()) AS until, unaccounted AS packets, CASE
			WHEN unaccounted > 0 THEN 'the records differ from the kernel''s counters'
			WHEN lost_batches > 0 THEN 'batches of its evidence never arrived'
			WHEN sealed OR state = 'queued' THEN NULL
			WHEN ended IS NOT NULL THEN 'it was never sealed with its final counters'
			WHEN NOT EXISTS (SELECT FROM workers WHERE name = worker AND last_seen >= $1) THEN 'its worker is silent'
		END AS reason, EXISTS (SELECT FROM backlogs b WHERE b.vm = id AND spooled > batch AND since <= $2) AS behind
		FROM vms WHERE unaccounted > 0 OR lost_batches > 0 OR NOT sealed) t WHERE reason IS NOT NULL OR behind) `

// Gaps lists the VMs whose record is not whole. A living VM is among them if its
// worker has been silent, or behind with its evidence, since the given time.
func (q Queries) Gaps(ctx context.Context, engagementID string, silent time.Time) ([]engagement.Gap, error) {
	return pg.Values[engagement.Gap](ctx, q.conn, gaps+`SELECT vm, "from", until, packets, reason FROM gaps WHERE engagement_id = $3 ORDER BY n`, silent, silent, engagementID)
}

// GapsDuring lists the gaps that overlap a search's period. Evidence that is on its way is one, however new.
func (q Queries) GapsDuring(ctx context.Context, s Search, silent time.Time) ([]engagement.EngagementGap, error) {
	return pg.Values[engagement.EngagementGap](ctx, q.conn, gaps+`SELECT e.name AS engagement, vm, "from", until, packets, reason
		FROM gaps g JOIN engagements e ON e.id = g.engagement_id WHERE ($3 OR e.id = ANY($4)) AND until >= $5 AND "from" <= $6
		UNION ALL SELECT e.name, '', e.started, p.at, 0, 'the engagement was purged'
		FROM engagements e JOIN events p ON p.log = e.id AND p.kind = 'engagement.purged'
			WHERE e.state = 'purged' AND ($3 OR e.id = ANY($4)) AND p.at >= $5 AND e.started <= $6
		ORDER BY "from"`, silent, pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true}, s.All, s.IDs, s.Since, s.Until)
}
