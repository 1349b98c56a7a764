// Package lifecycle starts, amends, pauses, stops and closes engagements.
package lifecycle

import (
	"context"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/planner"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/policies"
)

// Lifecycle takes callers' orders about an engagement as a whole.
type Lifecycle struct {
	// CarryOver gives a new engagement the findings of the one that it follows.
	CarryOver func(ctx context.Context, tx *txn.Tx, earlier *store.Engagement) error

	db        *txn.DB
	bus       *bus.Conn
	policies  *policies.Set
	approvals *approvals.Desk
	planner   *planner.Planner
	watch     *Watch
}

// New returns a Lifecycle that begins each engagement with its plan.
func New(db *txn.DB, conn *bus.Conn, rules *policies.Set, desk *approvals.Desk, plans *planner.Planner, watch *Watch) *Lifecycle {
	return &Lifecycle{db: db, bus: conn, policies: rules, approvals: desk, planner: plans, watch: watch}
}
