package upkeep

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A Census counts what the database holds, over all engagements.
type Census struct {
	Engagements map[engagement.State]float64
	Runs        map[engagement.RunState]float64
	VMs         map[engagement.VMState]float64
	// Packets also has the key "unaccounted".
	Packets map[engagement.Fate]float64
	Gaps    float64
}

// Census takes one. A VM whose worker is only silent is not among its gaps.
func (q Queries) Census(ctx context.Context) (*Census, error) {
	return pg.One[Census](ctx, q.conn, `SELECT
		(SELECT jsonb_object_agg(state, count) FROM (SELECT state, count(*) FROM engagements GROUP BY 1) t) AS engagements,
		(SELECT jsonb_object_agg(state, count) FROM (SELECT state, count(*) FROM runs GROUP BY 1) t) AS runs,
		(SELECT jsonb_object_agg(state, count) FROM (SELECT state, count(*) FROM vms GROUP BY 1) t) AS vms,
		(SELECT jsonb_object_agg(key, sum) FROM (SELECT key, sum(value::bigint)
			FROM vms, jsonb_each_text(recorded || jsonb_build_object('unaccounted', unaccounted)) GROUP BY 1) t) AS packets,
		(SELECT count(*)::float8 FROM vms WHERE unaccounted > 0 OR lost_batches > 0 OR ended IS NOT NULL AND NOT sealed) AS gaps`)
}
