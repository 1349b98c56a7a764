// Package server is engage's control plane. It admits scopes and runs, hands
// work and authority to workers, and stores what they report.
//
// Every exported method that takes an actor checks the actor's role itself, so
// that the API and the console cannot differ in what they allow. An error that
// is meant for the caller is an *engagement.Refusal.
//
// A server keeps no state of its own beyond caches: several can share one
// database and one NATS cluster.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"engage/engagement/internal/bus"
	"engage/engagement/internal/bus/broker"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/policies"
)

// Config describes a server.
type Config struct {
	// Postgres is the database's URL.
	Postgres string
	NATS     NATS
	// OwnerToken, if not empty, is accepted as an admin's bearer token. It is
	// how the first stored token is made.
	OwnerToken string
	// EvidenceKeyFile holds the key that signs checkpoints, and is made if it is
	// missing. Without one the key lasts only as long as the process.
	EvidenceKeyFile string
	// PolicyDir, if not empty, holds a team's own Rego.
	PolicyDir string
	// Protected addresses are cut out of every scope. Workers add their own,
	// and those of the NATS servers.
	Protected []netip.Prefix
	// SnapshotQuota is the bytes of snapshots that an engagement may hold;
	// 20 GiB by default.
	SnapshotQuota int64
	// SecretKey encrypts secrets in Postgres, and must be the same on every
	// server. Without one the key lasts only as long as the process.
	SecretKey [32]byte
	// MinterDir, if not empty, holds the programs that may mint secrets.
	MinterDir string
	// SecondPerson demands that another person than the one who asks grants
	// each approval, start and amendment.
	SecondPerson bool
	Webhooks     Webhooks
	Log          *slog.Logger
}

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

// A Server is a running control plane.
type Server struct {
	config    Config
	log       *slog.Logger
	db        *store.DB
	bus       *bus.Conn
	broker    *broker.Broker // nil if NATS is external
	policies  *policies.Set
	scopes    ledger.Scopes
	signer    *ledger.Signer
	hub       hub
	secretKey secrets.Key
	issuing   singleflight.Group
	// queues holds the time at which each worker's job queue was last checked.
	queues sync.Map

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Open migrates the database and starts to serve workers.
func Open(ctx context.Context, c Config) (_ *Server, err error) {
	c.SnapshotQuota = cmp.Or(c.SnapshotQuota, 20<<30)
	s := &Server{config: c, log: cmp.Or(c.Log, slog.Default())}
	s.secretKey = cmp.Or(c.SecretKey, secrets.NewKey())
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	if s.policies, err = policies.Load(ctx, c.PolicyDir); err != nil {
		return nil, err
	}
	if s.signer, err = openSigner(c.EvidenceKeyFile); err != nil {
		return nil, err
	}
	if s.db, err = store.Open(ctx, c.Postgres); err != nil {
		return nil, err
	}
	options := bus.Options{URL: c.NATS.URL, CredentialsFile: c.NATS.CredentialsFile, TLS: c.NATS.TLS, Log: s.log}
	if c.NATS.URL == "" {
		s.broker, err = broker.Start(broker.Config{Listen: c.NATS.Listen, Dir: c.NATS.Dir, TLS: c.NATS.TLS, Admit: s.admitWorker, Log: s.log})
		if err != nil {
			return nil, err
		}
		options = s.broker.Options()
	}
	if s.bus, err = bus.Connect(options); err != nil {
		return nil, err
	}
	if err := errors.Join(
		bus.Serve(s.bus, wire.ClaimJob, s.claim),
		bus.Serve(s.bus, wire.Heartbeat, s.beat),
		bus.Serve(s.bus, wire.StoreEvidence, s.ingest),
		bus.Serve(s.bus, wire.FetchRevision, s.revisionFor),
		bus.Serve(s.bus, wire.FetchSecrets, s.secretsFor),
		bus.Serve(s.bus, wire.FetchPart, s.partFor),
	); err != nil {
		return nil, err
	}

	if err := s.startWebhooks(ctx, life); err != nil {
		return nil, err
	}
	s.repeat(life, "listen", "", func(ctx context.Context) error { return s.db.Listen(ctx, s.hub.wake) })
	s.repeat(life, "schedule", store.QueueTopic, s.schedule)
	s.repeat(life, "erase secrets", "", s.db.EraseSpentSecrets)
	s.repeat(life, "fold", "", s.db.FoldFlows)
	s.repeat(life, "expire", "", s.expire)
	s.repeat(life, "forget scopes", purgeTopic, s.heedPurges())
	s.repeat(life, "forget requests", "", s.forgetRequests)
	s.repeat(life, "sweep", "", (&sweeper{Server: s}).sweep)
	return s, nil
}

// repeat calls step every second, and whenever topic is announced.
func (s *Server) repeat(ctx context.Context, name, topic string, step func(context.Context) error) {
	s.loops.Go(func() {
		failing := false
		_ = s.hub.await(ctx, topic, func() (bool, error) { // ends only with ctx
			err := step(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				s.log.Error("a task failed, and is tried again every second", "task", name, "error", err)
			}
			failing = err != nil
			return false, nil
		})
	})
}

// Ready returns why the server cannot do its work, if it cannot.
func (s *Server) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return errors.Join(s.db.Ping(ctx), s.bus.Check())
}

// Close stops the server. Workers go on until their authority runs out.
func (s *Server) Close() {
	s.stop()
	s.loops.Wait()
	if s.bus != nil {
		s.bus.Close()
	}
	if s.broker != nil {
		s.broker.Close()
	}
	if s.db != nil {
		s.db.Close()
	}
}
