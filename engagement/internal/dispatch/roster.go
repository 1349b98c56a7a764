package dispatch

import (
	"context"
	"crypto/subtle"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// A Roster keeps the list of workers, and their credentials.
type Roster struct {
	db         *txn.DB
	url        string
	disconnect func(worker string)
}

// NewRoster returns a roster that sends workers to the NATS at url, and calls
// disconnect for one whose credentials have changed.
func NewRoster(db *txn.DB, url string, disconnect func(worker string)) *Roster {
	return &Roster{db, url, disconnect}
}

// Workers lists every enrolled worker.
func (s *Roster) Workers(ctx context.Context, a engagement.Actor) ([]engagement.Worker, error) {
	if err := txn.Needs(a, engagement.Viewer); err != nil {
		return nil, err
	}
	workers, err := fleet.Load(ctx, s.db.Queries)
	if err != nil {
		return nil, err
	}
	unstored, err := s.db.Parcels().CountUnstored(ctx)
	list := []engagement.Worker{}
	for _, c := range workers {
		list = append(list, engagement.Worker{
			Name: c.Name, Offer: c.Offer, Online: fleet.Online(c.Worker), LastSeen: c.LastSeen, VMs: c.VMs, Unstored: unstored[c.Name],
			Draining: c.Draining, Drained: c.Draining && c.VMs == 0 && unstored[c.Name] == 0,
		})
	}
	return list, err
}

// EnrolWorker makes a worker's credentials, in place of any that it had.
func (s *Roster) EnrolWorker(ctx context.Context, a engagement.Actor, name string) (engagement.Enrolment, error) {
	password, hash := identity.NewSecret("worker")
	err := s.editWorker(ctx, a, name, "worker.enrolled", func(tx *txn.Tx) error { return tx.SaveWorker(ctx, name, hash) })
	if err != nil {
		return engagement.Enrolment{}, err
	}
	s.disconnect(name)
	return engagement.Enrolment{Name: name, Password: password, NATS: s.url}, nil
}

// DrainWorker keeps new VMs from a worker, or lets it have them again.
func (s *Roster) DrainWorker(ctx context.Context, a engagement.Actor, name string, draining bool) error {
	kind := "worker.undrained"
	if draining {
		kind = "worker.drained"
	}
	return s.editWorker(ctx, a, name, kind, func(tx *txn.Tx) error { return tx.DrainWorker(ctx, name, draining) })
}

// RemoveWorker revokes a worker's credentials. Its traffic stops when its
// authority runs out, and what it still held is lost.
func (s *Roster) RemoveWorker(ctx context.Context, a engagement.Actor, name string) error {
	err := s.editWorker(ctx, a, name, "worker.removed", func(tx *txn.Tx) error { return tx.RemoveWorker(ctx, name) })
	if err == nil {
		s.disconnect(name)
	}
	return err
}

func (s *Roster) editWorker(ctx context.Context, a engagement.Actor, name, kind string, f func(*txn.Tx) error) error {
	if err := txn.Needs(a, engagement.Admin); err != nil {
		return err
	}
	if !wire.ValidWorker(name) {
		return engagement.Refuse(engagement.CodeInvalid, "%q cannot name a worker; use up to 63 lowercase letters, digits and hyphens", name)
	}
	return s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		if err := f(tx); errors.Is(err, pg.ErrNotFound) {
			return engagement.Refuse(engagement.CodeNotFound, "there is no worker %q", name)
		} else if err != nil {
			return err
		}
		return tx.Record(ctx, kind, name, nil)
	})
}

// Admit checks a worker's password for the embedded NATS.
func Admit(ctx context.Context, db *txn.DB, name, password string) bool {
	w, err := db.Worker(ctx, name)
	return err == nil && subtle.ConstantTimeCompare(w.Hash, identity.HashSecret(password)) == 1
}
