package record

import (
	"context"

	"engage/engagement/internal/attribution"
	"engage/engagement/internal/store/pg"
)

// Histories reads what was done in each of some VMs. Commands are left out unless they are asked for.
//
// The log says when a connection through a guest was asked for, by the server's
// clock. The guest then has 30 s to make it.
func (q Queries) Histories(ctx context.Context, vms []string, commands bool) (map[string]attribution.History, error) {
	// For one VM, as for each batch of flows, Postgres can keep its plan.
	chosen, ids := `id = ANY($1)`, any(vms)
	if len(vms) == 1 {
		chosen, ids = `id = $1`, vms[0]
	}
	rows, err := pg.Values[struct {
		attribution.Activity
		VM string
	}](ctx, q.conn, `WITH RECURSIVE lineage AS (
			SELECT id AS vm, engagement_id, id AS ancestor, snapshot, NULL::timestamptz AS saved FROM vms WHERE `+chosen+`
			UNION ALL SELECT l.vm, l.engagement_id, v.id, v.snapshot, s.created FROM lineage l JOIN snapshots s ON s.id = l.snapshot JOIN vms v ON v.id = s.vm)
		SELECT l.vm, r.id AS run, CASE WHEN $2 THEN r.argv END AS argv, '' AS connection, r.actor, coalesce(r.started, r.created) AS "from", least(r.ended, l.saved) AS until
			FROM lineage l JOIN runs r ON r.vm = l.ancestor
			WHERE (r.started IS NOT NULL OR r.state IN ('starting', 'lost') AND r.nonce <> '') AND r.created <= coalesce(l.saved, 'infinity')
		UNION ALL SELECT l.vm, '', NULL, e.data->>'target', e.actor, min(e.at) - interval '2s', max(e.at) + interval '32s'
			FROM lineage l JOIN events e ON e.log = l.engagement_id AND e.kind = 'vm.dial' AND e.subject = l.vm
			WHERE l.saved IS NULL GROUP BY 1, 4, 5, date_trunc('minute', e.at)
		ORDER BY "from" DESC, run`, ids, commands)
	histories := map[string]attribution.History{}
	for _, row := range rows {
		histories[row.VM] = append(histories[row.VM], row.Activity)
	}
	return histories, err
}
