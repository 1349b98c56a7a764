// Package approvals keeps what only a person can allow: gated targets, listeners,
// and a second person for starts and amendments.
package approvals

import (
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
)

// A Desk takes requests for approval, and their answers.
type Desk struct {
	db  *txn.DB
	bus *bus.Conn
	// secondPerson demands that another person than the one who asks answers.
	secondPerson bool
}

// New returns a desk.
func New(db *txn.DB, conn *bus.Conn, secondPerson bool) *Desk { return &Desk{db, conn, secondPerson} }
