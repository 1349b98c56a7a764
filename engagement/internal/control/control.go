// Package control starts, reaches and ends what runs: commands, VMs and snapshots.
// Whatever touches a VM passes the gate in gate.go.
package control

import (
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/policies"
)

// Control takes callers' orders about VMs.
type Control struct {
	db       *txn.DB
	bus      *bus.Conn
	policies *policies.Set
	vault    *vault.Vault
	// snapshotQuota is the bytes of snapshots that an engagement may hold.
	snapshotQuota int64
}

// New returns a Control that reaches workers through conn.
func New(db *txn.DB, conn *bus.Conn, rules *policies.Set, secrets *vault.Vault, snapshotQuota int64) *Control {
	return &Control{db, conn, rules, secrets, snapshotQuota}
}
