package store

import "context"

// A Count is how many of something there are, over all engagements.
type Count struct {
	// Of is engagements, runs, vms, packets or gaps, and State what tells them apart.
	Of, State string
	Count     float64
}

// Census counts what the database holds. It names no engagement.
func (q Queries) Census(ctx context.Context) ([]Count, error) {
	return values[Count](ctx, q, `SELECT 'engagements' AS of, state, count(*)::float8 AS count FROM engagements GROUP BY 2
		UNION ALL SELECT 'runs', state, count(*) FROM runs GROUP BY 2
		UNION ALL SELECT 'vms', state, count(*) FROM vms GROUP BY 2
		UNION ALL SELECT 'packets', key, sum(value::bigint) FROM vms, jsonb_each_text(recorded) GROUP BY 2
		UNION ALL SELECT 'packets', 'unaccounted', coalesce(sum(unaccounted), 0) FROM vms
		UNION ALL SELECT 'gaps', '', count(*) FROM vms WHERE unaccounted > 0 OR lost_batches > 0 OR ended IS NOT NULL AND NOT sealed`)
}
