// Package control starts, reaches and ends what runs: commands, VMs and snapshots.
// Whatever touches a VM passes the gate in gate.go.
package control

import (
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/policies"
)

// A Reader answers questions about VMs, runs and snapshots. It has no way to a worker, and so needs no gate.
type Reader struct {
	db    *txn.DB
	vault *vault.Vault
}

// Control takes callers' orders about VMs.
type Control struct {
	Reader
	bus      *bus.Conn
	policies *policies.Set
	// snapshotQuota is the bytes of snapshots that an engagement may hold.
	snapshotQuota int64
}

// New returns a Control that reaches workers through conn.
func New(db *txn.DB, conn *bus.Conn, rules *policies.Set, secrets *vault.Vault, snapshotQuota int64) *Control {
	return &Control{Reader{db, secrets}, conn, rules, snapshotQuota}
}
