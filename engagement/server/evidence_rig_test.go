package server

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/test/lab"
)

// A witness is a server on a real Postgres, to which the test reports as a
// worker would. Nothing is sent.
type witness struct {
	*Server
	t     testing.TB
	sql   *pgx.Conn
	admin engagement.Actor
}

func newWitness(t testing.TB) *witness {
	t.Helper()
	return openWitness(t, Config{Postgres: lab.Postgres(t), EvidenceKeyFile: filepath.Join(t.TempDir(), "key")})
}

func openWitness(t testing.TB, c Config) *witness {
	t.Helper()
	w := &witness{t: t, admin: engagement.Actor{ID: "owner", Name: "owner", Role: engagement.Admin}}
	c.NATS, c.Log = NATS{Listen: "127.0.0.1:0", Dir: t.TempDir()}, slog.New(slog.DiscardHandler)
	var err error
	w.Server, err = Open(t.Context(), c)
	w.check(err)
	t.Cleanup(w.Close)
	w.sql, err = pgx.Connect(t.Context(), c.Postgres)
	w.check(err)
	t.Cleanup(func() { w.sql.Close(t.Context()) })
	return w
}

func (w *witness) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func witnessedScope(name string) engagement.ScopeFile {
	return engagement.ScopeFile{Scope: "name: " + name + `
authorization: {client: Example Corp, reference: SOW-114}
targets:
  - 203.0.113.0/24
  - 2001:db8:5::/64
  - app.example.com
exclude: [203.0.113.9]
`}
}

func (w *witness) start(name string) *store.Engagement {
	w.t.Helper()
	_, err := w.Start(w.t.Context(), w.admin, witnessedScope(name))
	w.check(err)
	e, err := w.db.EngagementNamed(w.t.Context(), name)
	w.check(err)
	return e
}

// A testimony is one run in a VM of its own, whose batches the test writes.
type testimony struct {
	*witness
	worker   string
	vm, run  string
	batch    int64
	revision int
	counters engagement.Counters
}

// begin takes a run as far as its start.
func (w *witness) begin(e *store.Engagement, args ...string) *testimony {
	w.t.Helper()
	ctx, r := w.t.Context(), &testimony{witness: w, worker: "w1"}
	w.heard()
	// With no capacity the worker could run it, and is never offered it.
	offer := engagement.Offer{MemoryMiB: 1 << 20, Toolkits: []string{"recon"}, Uplinks: []string{"host"}}
	_, err := w.sql.Exec(ctx, `UPDATE workers SET draining = false, offer = $1 WHERE name = 'w1'`, offer)
	w.check(err)
	run, err := w.Submit(ctx, w.admin, e.Name, engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: append([]string{"nmap"}, args...)}}})
	w.check(err)
	r.vm, r.run = run.VM, run.ID
	_, err = w.sql.Exec(ctx, `WITH drained AS (UPDATE workers SET draining = true WHERE name = 'w1') UPDATE vms SET worker = 'w1' WHERE id = $1`, r.vm)
	w.check(err)
	won, err := w.dispatcher.Claim(ctx, "w1", wire.Claim{Job: wire.Job{VM: r.vm, Run: r.run}, Nonce: "n", Level: wire.Level})
	w.check(err)
	r.revision = won.Grant.Revision
	r.report(wire.Batch{Applied: &wire.RulesApplied{Revision: r.revision, Began: txn.Now()}}, wire.Batch{VMStarted: &wire.VMStarted{}}, wire.Batch{RunStarted: &wire.RunStarted{Run: r.run}})
	return r
}

// heard keeps the worker from counting as silent, and from being offered work.
func (w *witness) heard() {
	_, err := w.sql.Exec(w.t.Context(), `INSERT INTO workers (name, hash, draining, last_seen) VALUES ('w1', '', true, now() + interval '1 hour') ON CONFLICT DO NOTHING`)
	w.check(err)
}

func (r *testimony) report(batches ...wire.Batch) {
	r.t.Helper()
	evidence := wire.Evidence{VM: r.vm}
	for _, b := range batches {
		r.batch++
		b.Number, b.At = r.batch, txn.Now()
		raw, err := json.Marshal(b)
		r.check(err)
		evidence.Batches = append(evidence.Batches, raw)
	}
	_, err := r.intake.Store(r.t.Context(), r.worker, evidence)
	r.check(err)
}

var witnessedSource = netip.MustParseAddr("192.0.2.1")

// flow returns a probe of the run's, just now.
func (r *testimony) flow(destination string, fate engagement.Fate) engagement.Flow {
	to, now := netip.MustParseAddrPort(destination), time.Now()
	f := engagement.Flow{
		First: now, Last: now, Address: to.Addr(), Port: int(to.Port()), Protocol: "tcp", Origin: "guest", Verdict: fate, Code: "target",
		GuestAddress: netip.MustParseAddr("240.0.0.2"), GuestPort: 40000, Revision: r.revision, Packets: 1, Bytes: 44, Run: r.run,
	}
	if fate == engagement.Allowed {
		f.NATAddress, f.NATPort, f.ReplyPackets, f.ReplyBytes = witnessedSource, 50000, 1, 40
	}
	return f
}

// send reports flows, with counters that agree.
func (r *testimony) send(flows ...engagement.Flow) {
	r.t.Helper()
	for _, f := range flows {
		r.counters.Add(f)
	}
	r.report(wire.Batch{Traffic: &wire.Traffic{Flows: flows, Counters: &r.counters}})
}

func (r *testimony) end(artifacts ...engagement.Artifact) {
	r.t.Helper()
	r.report(wire.Batch{Traffic: &wire.Traffic{Counters: &r.counters, Final: true}},
		wire.Batch{RunEnded: &wire.RunEnded{Run: r.run, State: engagement.RunFinished, ExitCode: new(0), Artifacts: artifacts}},
		wire.Batch{VMEnded: &wire.VMEnded{Reason: "its run ended"}})
}

func (w *witness) export(name string) []byte {
	w.t.Helper()
	r, err := w.Bundle(w.t.Context(), w.admin, name)
	w.check(err)
	defer r.Close()
	bundle, err := io.ReadAll(r)
	w.check(err)
	return bundle
}
