package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/txn"
)

// A sweep makes the flows of a scan of all ports at 1,000 probes a second. They are as unlike each other as a
// scanner's get: it takes some hosts at a time and their ports in any order, with a new source port for each
// probe, and neither the gaps between probes nor the times of their answers are even.
type sweep struct {
	probe  engagement.Flow
	random *rand.Rand
	ports  []int
	hosts  int
	sent   int
	began  time.Time
}

func (r *testimony) sweep(hosts int, began time.Time) *sweep {
	random := rand.New(rand.NewPCG(1, 2))
	probe := r.flow("203.0.113.10:1", engagement.Allowed)
	probe.VM, probe.Actor = r.vm, r.admin.Name
	return &sweep{probe: probe, random: random, ports: random.Perm(65535), hosts: hosts, began: began}
}

// host returns the address of the nth probe.
func (s *sweep) host(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{203, 0, 113, byte(10 + (n/(s.hosts*len(s.ports))*s.hosts+n%s.hosts)%240)})
}

func (s *sweep) next(size int) []engagement.Flow {
	batch := make([]engagement.Flow, size)
	for i := range batch {
		f := s.probe
		f.Address, f.Port = s.host(s.sent), 1+s.ports[s.sent/s.hosts%len(s.ports)]
		f.GuestPort = 32768 + s.random.IntN(28000)
		f.NATPort = f.GuestPort
		f.First = s.began.Add(time.Duration(1000*s.sent+s.random.IntN(1000)) * time.Microsecond)
		f.Last = f.First.Add(time.Duration(s.random.IntN(20_000)) * time.Microsecond)
		batch[i], s.sent = f, s.sent+1
	}
	return batch
}

// size returns the room that all tables take, with their indexes.
func (w *witness) size() (bytes float64) {
	w.check(w.sql.QueryRow(w.t.Context(), `SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace`).Scan(&bytes))
	return bytes
}

func TestAFlowTakesUnder50Bytes(t *testing.T) {
	t.Parallel()
	// A batch is a second's flows: those of one host at the default cap, or as many as a worker puts in one.
	for _, c := range []struct{ hosts, size int }{{1, 225}, {240, 1000}} {
		const total = 45_000
		w := newWitness(t)
		r := w.begin(w.start("a"))
		scan, before := r.sweep(c.hosts, txn.Now()), w.size()
		for range total / c.size {
			r.send(scan.next(c.size)...)
		}
		w.check(w.db.FoldFlows(t.Context()))
		w.exec(`VACUUM FULL tried`) // whose old rows are room for the next
		each := (w.size() - before) / total
		if t.Logf("%+v: %.1f bytes", c, each); each > 50 {
			t.Errorf("of %d hosts in batches of %d, a flow takes %.0f bytes", c.hosts, c.size, each)
		}
	}
}

// flowRows is the table in which 0.1.0 kept a row for each flow, as the migration to batches finds it.
const flowRows = `CREATE TABLE flows (
		n bigint, engagement_id text, vm text, batch bigint, run text, actor text, first timestamptz, last timestamptz, protocol text, address inet, port integer,
		name text, guest_address inet, guest_port integer, nat_address inet, nat_port integer, origin text, summary boolean, verdict text, code text, line integer,
		reason text, revision integer, packets bigint, bytes bigint, reply_packets bigint, reply_bytes bigint, server_name text, router_replies bigint,
		PRIMARY KEY (engagement_id, n));
	CREATE INDEX ON flows (vm, last) WHERE verdict <> 'allowed'`

var flowColumns = []string{
	"n", "engagement_id", "vm", "batch", "run", "actor", "first", "last", "protocol", "address", "port", "name", "guest_address", "guest_port", "nat_address", "nat_port",
	"origin", "summary", "verdict", "code", "line", "reason", "revision", "packets", "bytes", "reply_packets", "reply_bytes", "server_name", "router_replies",
}

// asRows returns all stored flows in the form of that table.
func (w *witness) asRows() (rows [][]any) {
	w.check(flows.Filter{Everywhere: true}.Each(w.t.Context(), w.sql, func(f flows.Flow) {
		rows = append(rows, []any{
			f.N, f.EngagementID, f.VM, int64(0), f.Run, f.Actor, f.First, f.Last, f.Protocol, f.Address, f.Port, f.Name, f.GuestAddress, f.GuestPort, f.NATAddress, f.NATPort,
			f.Origin, f.Summary, string(f.Verdict), f.Code, f.Line, f.Reason, f.Revision, f.Packets, f.Bytes, f.ReplyPackets, f.ReplyBytes, f.ServerName, f.RouterReplies,
		})
	}))
	return rows
}

func (w *witness) copyRows(rows [][]any) {
	_, err := w.sql.CopyFrom(w.t.Context(), pgx.Identifier{"flows"}, flowColumns, pgx.CopyFromRows(rows))
	w.check(err)
}

// TestStoredDatabasesOpen has the first release's own rows. This has enough for several commits.
func TestPackingTheOldRowsCanBeInterrupted(t *testing.T) {
	t.Parallel()
	w, ctx := newWitness(t), t.Context()
	names := []string{"a", "b"}
	for _, name := range names {
		r := w.begin(w.start(name))
		scan := r.sweep(16, txn.Now())
		for i := range 60 {
			r.send(append(scan.next(900+i), r.flow("203.0.113.9:22", engagement.Blocked))...)
		}
		r.end()
	}
	answers := func(w *witness) []byte {
		var all []any
		for _, name := range names {
			report, err := w.verify(name)
			w.check(err)
			all = append(all, report.Flows, report.Verdict, must(w.Coverage(ctx, w.admin, name)), must(w.Blocked(ctx, w.admin, name, engagement.BlockedFilter{})))
		}
		return must(json.Marshal(append(all, w.texts(`SELECT concat_ws(' ', engagement_id, first_n, last_n, vm, during) FROM flow_batches ORDER BY 1`))))
	}
	before, rows := answers(w), w.asRows()
	w.Close()

	// The database is put back to before the packing. What later migrations did stays, so the last start cannot go through them.
	last := must(store.Open(ctx, w.config.Postgres, slog.Default()))
	defer last.Close()
	w.exec(flowRows + `; TRUNCATE flow_batches, unfolded, tried;
		CREATE TABLE later AS SELECT version_id, is_applied FROM schema_versions WHERE version_id >= 25; DELETE FROM schema_versions WHERE version_id >= 25`)
	w.copyRows(rows)

	// Each start is ended as it is about to store a batch, with others before it in its transaction.
	w.exec(`CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF (SELECT count(*) FROM flow_batches) = TG_ARGV[0]::int THEN PERFORM pg_sleep(600); END IF; RETURN NEW; END'`)
	for _, c := range []struct{ at, kept int }{{10, 0}, {70, 53}, {119, 106}} {
		w.exec(fmt.Sprintf(`CREATE OR REPLACE TRIGGER hang BEFORE INSERT ON flow_batches FOR EACH ROW EXECUTE FUNCTION hang(%d)`, c.at))
		starting, cancel := context.WithCancel(ctx)
		defer cancel()
		ended := make(chan error, 1)
		go func() { _, err := store.Open(starting, w.config.Postgres, slog.Default()); ended <- err }()
		for w.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()`) == 0 && len(ended) == 0 {
			time.Sleep(20 * time.Millisecond)
		}
		if err, kept := <-ended, w.exec(`SELECT FROM flow_batches`); err == nil || int(kept) != c.kept {
			t.Fatalf("ended at batch %d, it keeps %d and gives %v", c.at, kept, err)
		}
	}
	w.exec(`DROP FUNCTION hang CASCADE`)
	w.check(flows.PackRows(ctx, last.Pool, slog.Default()))
	w.exec(`DROP TABLE flows; INSERT INTO schema_versions (version_id, is_applied) SELECT * FROM later ORDER BY 1`)

	again := openWitness(t, w.config)
	if after := answers(again); !bytes.Equal(after, before) {
		t.Errorf("before: %.3000s\nafter: %.3000s", before, after)
	}
}
