package store

import (
	"context"

	"go4.org/netipx"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/scope"
	"engage/scope/plan"
)

// A Plan is a row of plans.
type Plan struct {
	EngagementID string
	// Revision and ActorID are those of the last order.
	Revision int
	ActorID  string
	State    engagement.PlanState
	Reason   string
	// Stage is the last that was queued, counted from 1.
	Stage    int
	Runs     []PlannedRun
	Untested []scope.Untested
}

// A PlannedRun is a run, with what must be kept of its batch.
type PlannedRun struct {
	engagement.PlannedRun
	Digest string           `json:"digest"`
	Finds  plan.Finds       `json:"finds,omitempty"`
	Probed []netipx.IPRange `json:"probed,omitempty"`
}

// Plan reads an engagement's latest plan.
func (q Queries) Plan(ctx context.Context, engagementID string) (*Plan, error) {
	return pg.One[Plan](ctx, q.conn, `SELECT * FROM plans WHERE engagement_id = $1`, engagementID)
}

// SavePlan makes p its engagement's latest plan.
func (tx *Tx) SavePlan(ctx context.Context, p *Plan) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO plans (engagement_id, revision, actor_id, state, reason, stage, runs, untested) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (engagement_id) DO UPDATE SET revision = $2, actor_id = $3, state = $4, reason = $5, stage = $6, runs = $7, untested = $8`,
		p.EngagementID, p.Revision, p.ActorID, p.State, p.Reason, p.Stage, p.Runs, p.Untested)
}

// DuePlans lists the open engagements whose plan is running, and has no VM left.
func (q Queries) DuePlans(ctx context.Context) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT e.id FROM plans p JOIN engagements e ON e.id = p.engagement_id
		WHERE p.state = 'running' AND e.state = 'open' AND NOT EXISTS (SELECT FROM vms WHERE engagement_id = e.id AND ended IS NULL AND planned)`)
}

// RunsOf reads a plan's runs, oldest first.
func (q Queries) RunsOf(ctx context.Context, p *Plan) ([]*Run, error) {
	ids := make([]string, len(p.Runs))
	for i, r := range p.Runs {
		ids[i] = r.ID
	}
	return pg.Many[Run](ctx, q.conn, selectRuns+`WHERE r.id = ANY($1) ORDER BY r.n`, ids)
}
