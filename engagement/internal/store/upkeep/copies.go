package upkeep

import (
	"context"

	"engage/engagement/internal/store/pg"
)

// IsStored is the one definition of a snapshot s that has a copy: all its parcels are whole.
const IsStored = `(s.state = 'ready' AND coalesce(s.parcels <@ ARRAY(SELECT name FROM parcels WHERE name = ANY(s.parcels) AND state = 'whole'), false))`

// UnstoredSnapshots returns those of the IDs that name a snapshot which the worker holds, and which has no copy.
func (q Parcels) UnstoredSnapshots(ctx context.Context, worker string, ids []string) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT id FROM snapshots s
		WHERE id = ANY($2) AND state = 'ready' AND $1 = ANY(fetched_by || worker) AND NOT `+IsStored+` ORDER BY n`, worker, ids)
}

// CountUnstored returns, by worker, how many snapshots it holds or is making that have no copy.
func (q Parcels) CountUnstored(ctx context.Context) (map[string]int, error) {
	return pg.Scalar[map[string]int](ctx, q.conn, `SELECT coalesce(jsonb_object_agg(holder, count), '{}') FROM (
		SELECT holder, count(*) FROM snapshots s, unnest(fetched_by || worker) holder
		WHERE (state = 'ready' OR state = 'pending' AND created > now() - interval '1 hour') AND NOT `+IsStored+` GROUP BY 1) t`)
}

// PlanCopy says which parcels make up a snapshot's copy, and which workers can fork it.
func (q Parcels) PlanCopy(ctx context.Context, id, compatibility string, parcels []string) error {
	return pg.Exec(ctx, q.conn, `UPDATE snapshots SET compatibility = $2, parcels = $3 WHERE id = $1`, id, compatibility, parcels)
}

// NoteStoreProblem keeps why a snapshot could not be stored.
func (q Parcels) NoteStoreProblem(ctx context.Context, id, problem string) error {
	return pg.Exec(ctx, q.conn, `UPDATE snapshots SET store_problem = $2 WHERE id = $1`, id, problem)
}

// NoteFetch adds a worker to those that hold a snapshot.
func (q Parcels) NoteFetch(ctx context.Context, id, worker string) error {
	return pg.Exec(ctx, q.conn, `UPDATE snapshots SET fetched_by = array_append(fetched_by, $2) WHERE id = $1`, id, worker)
}
