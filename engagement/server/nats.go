package server

import (
	"context"
	"crypto/tls"
	"net/url"
	"strings"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/bus/broker"
	"engage/engagement/internal/dispatch"
)

// NATS says which NATS to use: the one at URL, or else one inside the server.
type NATS struct {
	// URL names an external NATS, and may hold a user and a password.
	URL string
	// CredentialsFile is a NATS .creds file for it.
	CredentialsFile string

	// Listen is the embedded NATS' HOST:PORT, and Dir its folder.
	Listen, Dir string
	// Advertise is the URL that workers are told, if not the obvious one.
	Advertise string

	// TLS holds the embedded NATS' certificate, or the roots for an external one.
	TLS *tls.Config
}

// connect joins the NATS of the configuration, and first starts it if it is the embedded one.
func (s *Server) connect() (err error) {
	c := s.config.NATS
	options := bus.Options{URL: c.URL, CredentialsFile: c.CredentialsFile, TLS: c.TLS, Log: s.log}
	if c.URL == "" {
		admit := func(ctx context.Context, name, password string) bool {
			return dispatch.Admit(ctx, s.db, name, password)
		}
		if s.broker, err = broker.Start(broker.Config{Listen: c.Listen, Dir: c.Dir, TLS: c.TLS, Admit: admit, Log: s.log}); err != nil {
			return err
		}
		options = s.broker.Options()
	}
	s.bus, err = bus.Connect(options)
	return err
}

func (s *Server) disconnect(worker string) {
	if s.broker != nil {
		s.broker.Disconnect(worker)
	}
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
