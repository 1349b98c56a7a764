package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// Holdings are the VMs that one worker has claimed and that have not ended.
type Holdings struct {
	conn   pg.Conn
	worker string
}

// HoldingsOf returns a worker's.
func (q Queries) HoldingsOf(worker string) Holdings { return Holdings{q.conn, worker} }

const claimed = `v.worker = $1 AND v.ended IS NULL AND v.state <> 'queued'`

// VMs reads them whole.
func (h Holdings) VMs(ctx context.Context) ([]*VM, error) {
	return pg.Many[VM](ctx, h.conn, selectVMs+`WHERE `+claimed+` ORDER BY v.n`, h.worker)
}

// A Held is as much of a claimed VM as its worker's beat is held against. That is read every second.
type Held struct {
	ID, EngagementID, Ending string
	Tick, Batch              int64
	// Runs are those that have not ended.
	Runs []HeldRun
}

// A HeldRun is as much of a run.
type HeldRun struct {
	ID, Ending string
	State      engagement.RunState
	Tick       int64
}

// Brief reads those of one engagement with their runs, or else all, without.
func (h Holdings) Brief(ctx context.Context, engagementID string) (held []Held, err error) {
	var (
		v Held
		r HeldRun
	)
	into := []any{&v.ID, &v.EngagementID, &v.Ending, &v.Tick, &v.Batch}
	sql, args := `SELECT id, engagement_id, ending, tick, batch FROM vms v WHERE `+claimed, []any{h.worker}
	if engagementID != "" {
		into, args = append(into, &r.ID, &r.Ending, (*string)(&r.State), &r.Tick), append(args, engagementID)
		// Only the worker is to choose the index: an engagement may have a hundred times its VMs.
		sql = `SELECT v.id, v.engagement_id, v.ending, v.tick, v.batch, coalesce(r.id, ''), coalesce(r.ending, ''), coalesce(r.state, ''), coalesce(r.tick, 0)
			FROM (SELECT id, n, engagement_id, ending, tick, batch FROM vms v WHERE ` + claimed + ` OFFSET 0) v
				LEFT JOIN LATERAL (SELECT id, n, ending, state, tick FROM runs WHERE vm = v.id AND ended IS NULL OFFSET 0) r ON true
			WHERE v.engagement_id = $2 ORDER BY v.n, r.n`
	}
	rows, _ := h.conn.Query(ctx, sql, args...) // rows repeats the error
	_, err = pgx.ForEachRow(rows, into, func() error {
		if len(held) == 0 || held[len(held)-1].ID != v.ID {
			held = append(held, v)
		}
		if last := &held[len(held)-1]; r.ID != "" {
			last.Runs = append(last.Runs, r)
		}
		return nil
	})
	return held, pg.Translate(err)
}
