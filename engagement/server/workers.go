package server

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/url"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
)

// Workers lists every enrolled worker.
func (s *Server) Workers(ctx context.Context, a engagement.Actor) ([]engagement.Worker, error) {
	if err := needs(a, engagement.Viewer); err != nil {
		return nil, err
	}
	fleet, err := loadFleet(ctx, s.db.Queries)
	list := []engagement.Worker{}
	for _, c := range fleet {
		list = append(list, engagement.Worker{Name: c.Name, Offer: c.Offer, Online: online(c.Worker), Draining: c.Draining, LastSeen: c.LastSeen, VMs: c.vms})
	}
	return list, err
}

// EnrolWorker makes a worker's credentials, in place of any that it had.
func (s *Server) EnrolWorker(ctx context.Context, a engagement.Actor, name string) (engagement.Enrolment, error) {
	password, hash := newSecret("worker")
	err := s.editWorker(ctx, a, name, "worker.enrolled", func(ed *edit) error { return ed.SaveWorker(ctx, name, hash) })
	if err != nil {
		return engagement.Enrolment{}, err
	}
	s.disconnect(name)
	return engagement.Enrolment{Name: name, Password: password, NATS: s.natsURL()}, nil
}

// DrainWorker keeps new VMs from a worker, or lets it have them again.
func (s *Server) DrainWorker(ctx context.Context, a engagement.Actor, name string, draining bool) error {
	kind := "worker.undrained"
	if draining {
		kind = "worker.drained"
	}
	return s.editWorker(ctx, a, name, kind, func(ed *edit) error { return ed.DrainWorker(ctx, name, draining) })
}

// RemoveWorker revokes a worker's credentials. Its traffic stops when its
// authority runs out, and what it still held is lost.
func (s *Server) RemoveWorker(ctx context.Context, a engagement.Actor, name string) error {
	err := s.editWorker(ctx, a, name, "worker.removed", func(ed *edit) error { return ed.RemoveWorker(ctx, name) })
	if err == nil {
		s.disconnect(name)
	}
	return err
}

func (s *Server) editWorker(ctx context.Context, a engagement.Actor, name, kind string, f func(*edit) error) error {
	if err := needs(a, engagement.Admin); err != nil {
		return err
	}
	if !wire.ValidWorker(name) {
		return engagement.Refuse(engagement.CodeInvalid, "%q cannot name a worker; use up to 63 lowercase letters, digits and hyphens", name)
	}
	return s.transact(ctx, a, func(ed *edit) error {
		if err := f(ed); errors.Is(err, store.ErrNotFound) {
			return engagement.Refuse(engagement.CodeNotFound, "there is no worker %q", name)
		} else if err != nil {
			return err
		}
		return ed.record(ctx, kind, name, nil)
	})
}

func (s *Server) disconnect(worker string) {
	if s.broker != nil {
		s.broker.Disconnect(worker)
	}
}

// admitWorker checks a worker's password for the embedded NATS.
func (s *Server) admitWorker(ctx context.Context, name, password string) bool {
	w, err := s.db.Worker(ctx, name)
	return err == nil && subtle.ConstantTimeCompare(w.Hash, hashSecret(password)) == 1
}

// natsURL is where workers are to connect. It never holds the server's own credentials.
func (s *Server) natsURL() string {
	switch c := s.config.NATS; {
	case c.Advertise != "":
		return c.Advertise
	case s.broker != nil && c.TLS != nil:
		return "tls://" + s.broker.Addr()
	case s.broker != nil:
		return "nats://" + s.broker.Addr()
	}
	var urls []string
	for text := range strings.SplitSeq(s.config.NATS.URL, ",") {
		if u, err := url.Parse(strings.TrimSpace(text)); err == nil && u.Host != "" {
			urls = append(urls, u.Scheme+"://"+u.Host)
		}
	}
	return strings.Join(urls, ",")
}
