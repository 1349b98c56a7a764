// Package server is engage's control plane. It wires together the parts in
// engagement/internal, which admit scopes and runs, hand work and authority to
// workers, and store what they report.
//
// Every exported method that takes an actor checks the actor's role itself, so
// that the API and the console cannot differ in what they allow. An error that
// is meant for the caller is an *engagement.Refusal.
//
// A server keeps no state of its own, beyond caches and the brakes that a full
// disk has no room for: several can share one database and one NATS cluster.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/bus/broker"
	"engage/engagement/internal/catalog"
	"engage/engagement/internal/control"
	"engage/engagement/internal/delivery"
	"engage/engagement/internal/depot"
	"engage/engagement/internal/dispatch"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/intake"
	"engage/engagement/internal/lifecycle"
	"engage/engagement/internal/links"
	"engage/engagement/internal/monitor"
	"engage/engagement/internal/planner"
	"engage/engagement/internal/results"
	"engage/engagement/internal/retests"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/engagement/internal/wire"
	"engage/engagement/internal/writeups"
	"engage/policies"
)

// Config describes a server.
type Config struct {
	// Postgres is the database's URL.
	Postgres string
	NATS     NATS
	// OwnerToken, if not empty, is accepted as an admin's bearer token. It is
	// how the first stored token is made. AcceptOwnerToken adds one that expires.
	OwnerToken string
	// EvidenceKeyFile holds the key that signs checkpoints, and is made for a
	// database without engagements. Without one the key lasts only as long as the process.
	EvidenceKeyFile string
	// PolicyDir, if not empty, holds a team's own Rego.
	PolicyDir string
	// URL, if not empty, is where people reach the server.
	URL string
	// Protected addresses are cut out of every scope, besides the server's own and
	// those of URL, Postgres and NATS, as they are at its start. Workers add their own.
	Protected []netip.Prefix
	// SnapshotQuota is the bytes of snapshots that an engagement may hold;
	// 20 GiB by default.
	SnapshotQuota int64
	// SnapshotStore keeps their copies: in JetStream, and up to 50 GiB, by default.
	SnapshotStore SnapshotStore
	// SecretKey encrypts secrets in Postgres, and must be the same on every
	// server. Without one the key lasts only as long as the process.
	SecretKey [32]byte
	// MinterDir, if not empty, holds the programs that may mint secrets.
	MinterDir string
	// SecondPerson demands that another person than the one who asks grants
	// each approval, start and amendment.
	SecondPerson bool
	Recovery     Recovery
	Webhooks     Webhooks
	Log          *slog.Logger
}

// What the parts take and give, under names that other packages can use.
type (
	Session       = identity.Session
	Identity      = identity.Identity
	Proof         = identity.Proof
	OwnSession    = identity.OwnSession
	Tunnel        = control.Tunnel
	Recovery      = lifecycle.Recovery
	SnapshotStore = depot.Config
)

// A Server is a running control plane. Its methods are those of its parts.
type Server struct {
	*txn.Idempotency
	txn.Shorthand
	*identity.Accounts
	*vault.Vault
	*approvals.Desk
	*control.Control
	*planner.Planner
	*lifecycle.Lifecycle
	*dispatch.Roster
	*catalog.Catalog
	*results.Results
	*writeups.Writeups
	*retests.Checker
	*monitor.Monitor
	*delivery.Delivery
	*links.Links

	config     Config
	log        *slog.Logger
	db         *txn.DB
	bus        *bus.Conn
	broker     *broker.Broker // nil if NATS is external
	dispatcher *dispatch.Dispatcher
	depot      *depot.Depot
	intake     *intake.Intake

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// Open migrates the database and starts to serve workers.
func Open(ctx context.Context, c Config) (_ *Server, err error) {
	c.Log = cmp.Or(c.Log, slog.Default())
	s := &Server{config: c, log: c.Log}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	rules, err := policies.Load(ctx, c.PolicyDir)
	if err != nil {
		return nil, err
	}
	stored, err := store.Open(ctx, c.Postgres, c.Log)
	if err != nil {
		return nil, err
	}
	s.db = &txn.DB{DB: stored}
	if err := delivery.CheckKeyKept(ctx, stored.Queries, c.EvidenceKeyFile); err != nil {
		return nil, err
	}
	signer, err := delivery.OpenSigner(c.EvidenceKeyFile)
	if err != nil {
		return nil, err
	}
	postgres, err := stored.Location(ctx)
	if err != nil {
		return nil, err
	}
	if s.db.Protected, err = controlPlane(ctx, c, postgres); err != nil {
		return nil, err
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	s.db.Nudge = s.bus.Nudge

	watch := lifecycle.NewWatch(s.db, c.Recovery)
	// With a full disk the server still starts, to take brakes and to say why.
	if err := watch.Attend(ctx); err != nil && (c.Recovery.Restored || !errors.Is(err, pg.ErrFull)) {
		return nil, err
	}

	s.Idempotency = txn.NewIdempotency(s.db, s.log)
	s.Shorthand = txn.ShorthandOf(stored.Queries)
	secretKey := cmp.Or(c.SecretKey, secrets.NewKey())
	s.Accounts = identity.New(s.db, c.OwnerToken, secretKey)
	s.EndWork = func(ctx context.Context, a engagement.Actor) error { return lifecycle.AwaitDisowned(ctx, s.db, a) }
	s.Vault = vault.New(s.db, secretKey, c.MinterDir)
	s.db.KnownSecrets = vault.Known(s.Vault)
	s.Desk = approvals.New(s.db, s.bus, c.SecondPerson)
	s.Control = control.New(s.db, s.bus, rules, s.Vault, cmp.Or(c.SnapshotQuota, 20<<30))
	s.Planner = planner.New(s.db, s.bus, s.Control)
	s.Lifecycle = lifecycle.New(s.db, s.bus, rules, s.Desk, s.Planner, watch)
	s.Roster = dispatch.NewRoster(s.db, s.natsURL(), s.disconnect)
	s.Catalog = catalog.New(s.db, s.bus)
	c.SnapshotStore.Limit = cmp.Or(c.SnapshotStore.Limit, 50<<30)
	if s.depot, err = depot.New(s.db, s.bus, s.Vault, secretKey, c.SnapshotStore); err != nil {
		return nil, err
	}
	s.dispatcher = dispatch.New(s.db, s.bus, s.Control, s.depot, watch, s.log)
	s.Results = results.New(s.db, s.Vault, s.log)
	s.Writeups = writeups.New(s.db, s.Control, s.Results)
	s.Checker = retests.New(s.db, s.Control, s.Results)
	s.CarryOver = retests.CarryOver
	s.intake = intake.New(s.db, s.Results, s.log)
	s.Delivery = delivery.New(s.db, signer, s.Control, s.Lifecycle, s.Results, s.log)
	s.Monitor = monitor.New(s.db, s.Control)
	s.Links = links.New(s.db, s.Lifecycle, s.Delivery, c.URL)

	if err := errors.Join(
		bus.Serve(s.bus, wire.ClaimJob, s.dispatcher.Claim),
		bus.Serve(s.bus, wire.Heartbeat, s.dispatcher.Beat),
		bus.Serve(s.bus, wire.FetchRevision, s.dispatcher.Revision),
		bus.Serve(s.bus, wire.FetchPart, s.dispatcher.Part),
		bus.Serve(s.bus, wire.FetchImage, catalog.Part(s.db)),
		bus.Serve(s.bus, wire.BeginCopy, s.depot.Begin),
		bus.Serve(s.bus, wire.PutPart, s.depot.Put),
		bus.Serve(s.bus, wire.FailCopy, s.depot.Fail),
		bus.Serve(s.bus, wire.FindCopy, s.depot.Find),
		bus.Serve(s.bus, wire.GetPart, s.depot.Get),
		bus.Serve(s.bus, wire.StoreEvidence, s.intake.Store),
		bus.Serve(s.bus, wire.ReportHealth, monitor.TakeReports(s.db)),
		bus.Serve(s.bus, wire.FetchSecrets, s.SecretsFor),
	); err != nil {
		return nil, err
	}

	if err := s.startWebhooks(ctx, life); err != nil {
		return nil, err
	}
	s.repeat(life, "listen", "", func(ctx context.Context) error { return s.db.Listen(ctx, s.db.Wake) })
	s.repeat(life, "schedule", pg.QueueTopic, s.dispatcher.Schedule)
	s.repeat(life, "advance plans", pg.QueueTopic, planner.Advancer(s.Planner, watch.Attend))
	s.repeat(life, "judge checks", pg.QueueTopic, retests.Judge(s.Checker))
	s.repeat(life, "erase secrets", "", s.db.EraseSpentSecrets)
	s.repeat(life, "fold", "", s.db.FoldFlows)
	s.repeat(life, "expire", "", s.ExpireApprovals)
	s.repeat(life, "forget scopes", delivery.PurgeTopic, s.HeedPurges())
	s.repeat(life, "forget requests", "", s.ForgetRequests)
	s.repeat(life, "sweep the snapshot store", "", s.depot.Sweeper())
	s.repeat(life, "watch", "", watch.Attend)
	s.repeat(life, "end disowned work", "", func(ctx context.Context) error { return lifecycle.EndDisowned(ctx, s.db, txn.System) })
	s.repeat(life, "sweep", "", s.dispatcher.Sweeper(s.Ready))
	return s, nil
}

// repeat calls step every second, and whenever topic is announced.
func (s *Server) repeat(ctx context.Context, name, topic string, step func(context.Context) error) {
	s.loops.Go(func() {
		failing := false
		_ = s.db.Await(ctx, topic, func() (bool, error) { // ends only with ctx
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
