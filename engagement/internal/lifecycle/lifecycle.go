// Package lifecycle starts, amends, pauses, stops and closes engagements.
package lifecycle

import (
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/control"
	"engage/engagement/internal/txn"
	"engage/policies"
)

// Lifecycle takes callers' orders about an engagement as a whole.
type Lifecycle struct {
	db        *txn.DB
	bus       *bus.Conn
	policies  *policies.Set
	approvals *approvals.Desk
	control   *control.Control
	watch     *Watch
}

// New returns a Lifecycle that queues its plans with vms.
func New(db *txn.DB, conn *bus.Conn, rules *policies.Set, desk *approvals.Desk, vms *control.Control, watch *Watch) *Lifecycle {
	return &Lifecycle{db, conn, rules, desk, vms, watch}
}
