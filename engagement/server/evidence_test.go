package server

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/engagement/internal/flowpack"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// fullRun reports one of everything.
func (w *witness) fullRun(name string) *testimony {
	r := w.begin(w.start(name), "203.0.113.7")
	named, artifact := r.flow("192.0.2.5:443", engagement.Allowed), bytes.Repeat([]byte("loot\x00"), 20_000)
	named.Name, named.Reason = "app.example.com", "<\b\u2028>"
	r.report(wire.Batch{Traffic: &wire.Traffic{Queries: []engagement.Query{
		{At: txn.Now(), Name: "app.example.com", Type: "A", Verdict: engagement.Allowed, Revision: 1, Count: 1, Answers: []netip.Addr{named.Address, netip.MustParseAddr("::ffff:192.0.2.6")}},
	}, Requests: []engagement.Request{{At: txn.Now(), Name: "api.example.com", Port: 443, Method: "GET", Verdict: engagement.Blocked, Revision: 1, Count: 1}}}})
	r.send(named, r.flow("[2001:db8:5::1]:80", engagement.Allowed), r.flow("203.0.113.9:80", engagement.Blocked),
		engagement.Flow{First: txn.Now(), Last: txn.Now(), Summary: true, Verdict: engagement.Throttled, Packets: 1000})
	r.report(
		wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stdout, Data: []byte("open ")}},
		wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stderr, Data: []byte("warning")}},
		wire.Batch{Output: &wire.Output{Run: r.run, Stream: engagement.Stdout, Data: []byte("open ports")}},
		wire.Batch{Part: &wire.ArtifactPart{Run: r.run, Data: artifact}})
	r.end(engagement.Artifact{Name: "loot.bin", Size: int64(len(artifact)), SHA256: fmt.Sprintf("%x", sha256.Sum256(artifact))})
	return r
}

func (w *witness) verify(name string, checkpoints ...string) (*evidence.Report, error) {
	return evidence.Verify(bytes.NewReader(w.export(name)), evidence.Options{Keys: []string{w.EvidenceKey().Key}, Checkpoints: checkpoints})
}

// agree fails unless the server and the offline check reach the same verdict, with this result.
func (w *witness) agree(name string, want engagement.Result) engagement.Verdict {
	w.t.Helper()
	status, err := w.Status(w.t.Context(), w.admin, name)
	w.check(err)
	report, err := w.verify(name)
	w.check(err)
	diff := cmp.Diff(status.Verdict, report.Verdict, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(engagement.Gap{}, "From", "Until"))
	if diff != "" || status.Verdict.Result != want {
		w.t.Errorf("%s is %s, want %s; the server (-) and the bundle (+) differ by %s", name, status.Verdict.Result, want, diff)
	}
	return report.Verdict
}

func TestVerdictsAgree(t *testing.T) {
	w := newWitness(t)
	w.fullRun("clean")
	if v := w.agree("clean", engagement.InScope); v.Counters != (engagement.Counters{Allowed: 4, Blocked: 1, Throttled: 1000}) {
		t.Errorf("the counters are %+v", v.Counters)
	}

	r := w.begin(w.start("stray"))
	r.send(r.flow("203.0.113.7:80", engagement.Allowed), r.flow("203.0.113.9:80", engagement.Allowed))
	r.end()
	if v := w.agree("stray", engagement.Violation); v.Violations != 1 || v.Breaches[0].Destination != "203.0.113.9:80/tcp" || v.Breaches[0].Run != r.run {
		t.Errorf("the verdict is %+v", v)
	}

	for name, want := range map[string]engagement.State{"clean": engagement.Open, "stray": engagement.Paused} {
		if status, err := w.Status(t.Context(), w.admin, name); err != nil || status.State != want {
			t.Errorf("%s is %s, want %s: %v", name, status.State, want, err)
		}
	}

	r = w.begin(w.start("lossy"))
	r.counters.Allowed += 17
	r.send(r.flow("203.0.113.7:80", engagement.Allowed))
	r.end()
	if v := w.agree("lossy", engagement.Incomplete); v.Unaccounted != 17 {
		t.Errorf("the verdict is %+v", v)
	}

	r = w.begin(w.start("torn"))
	r.batch++
	r.end()
	w.agree("torn", engagement.Incomplete)

	// A VM that was given up for lost is a gap until its worker returns with the seal.
	e := w.start("lost")
	r = w.begin(e)
	r.send(r.flow("203.0.113.7:80", engagement.Allowed))
	if report, err := w.verify("lost"); err != nil || report.Verdict.Result != engagement.Incomplete || report.Verdict.LiveVMs != 1 {
		t.Errorf("with a VM alive the bundle shows %+v, %v", report, err)
	}
	w.check(w.dispatcher.GiveUp(t.Context(), "w1"))
	w.agree("lost", engagement.Incomplete)
	r.send(r.flow("203.0.113.7:81", engagement.Allowed))
	r.end()
	w.agree("lost", engagement.InScope)

	r = w.begin(w.start("bereft"))
	r.end(engagement.Artifact{Name: "never-sent", Size: 5, SHA256: "00"})
	if report, err := w.verify("bereft"); err != nil || report.Verdict.Result != engagement.Incomplete || !strings.Contains(report.Verdict.Gaps[0].Reason, "never-sent") {
		t.Errorf("without an artifact the bundle shows %+v, %v", report, err)
	}
}

func (w *witness) exec(sql string, args ...any) int64 {
	w.t.Helper()
	tag, err := w.sql.Exec(w.t.Context(), sql, args...)
	w.check(err)
	return tag.RowsAffected()
}

func (w *witness) texts(sql string, args ...any) []string {
	w.t.Helper()
	rows, _ := w.sql.Query(w.t.Context(), sql, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	w.check(err)
	return texts
}

// Whoever has the database, and the server's key too, changes what was logged.
func TestChangedRowsAreDetected(t *testing.T) {
	w := newWitness(t)
	ctx := t.Context()
	w.fullRun("a")
	kept, err := w.Checkpoint(ctx, w.admin, "a")
	w.check(err)
	e, err := w.db.EngagementNamed(ctx, "a")
	w.check(err)

	// passes reports whether an export still verifies as in scope. A thorough
	// forger takes the entries' hashes and the tree again first.
	passes := func(thorough bool) bool {
		if thorough {
			entries, err := w.db.Entries(ctx, e.ID, 0, 1000)
			w.check(err)
			for _, entry := range entries {
				hash, _ := entry.Entry.Hash()
				w.exec(`UPDATE events SET hash = $1 WHERE log = $2 AND number = $3`, hash[:], e.ID, entry.Number)
			}
			w.exec(`DELETE FROM log_heads`)
		}
		bundle, err := w.Bundle(ctx, w.admin, "a")
		if engagement.CodeOf(err) == engagement.CodeConflict {
			return false
		}
		w.check(err)
		defer bundle.Close()
		report, err := evidence.Verify(bundle, evidence.Options{Checkpoints: []string{kept.Note}})
		return err == nil && report.Verdict.Result == engagement.InScope
	}
	changes := map[string]string{
		"text": `%s || 'x'`, "bigint": `%s + 1`, "integer": `%s + 1`, "boolean": `NOT %s`, "inet": `coalesce(%s + 1, '192.0.2.9')`,
		"timestamp with time zone": `%s + interval '1 microsecond'`, "bytea": `set_byte(%[1]s, 0, get_byte(%[1]s, 0) # 1)`,
		"json": `CASE WHEN %s IS NULL THEN '[{}]'::json END`, "ARRAY": `CASE WHEN %[1]s IS NULL THEN '{192.0.2.9}' ELSE %[1]s || %[1]s END`,
	}
	// These say where a row is kept, and are no part of what it says.
	addresses := []string{"n", "number", "log", "engagement_id", "batch", "hash"}
	tried := 0
	for table, only := range map[string]string{"events": "", "flow_batches": "flows", "queries": "", "proxy_requests": "", "chunks": "data", "blobs": "data"} {
		w.exec(`CREATE TABLE saved AS TABLE ` + table)
		try := func(sql string) {
			if w.exec(sql) == 0 {
				return
			}
			if tried++; passes(false) || table == "events" && tried%4 == 0 && passes(true) {
				t.Errorf("%s: not detected", sql)
			}
			w.exec(`DELETE FROM log_heads; DELETE FROM ` + table + `; INSERT INTO ` + table + ` TABLE saved`)
			_, err := w.Checkpoint(ctx, w.admin, "a")
			w.check(err)
		}
		columns := w.texts(`SELECT column_name || ':' || data_type FROM information_schema.columns WHERE table_name = $1`, table)
		for i := range w.exec(`SELECT FROM saved`) {
			row := fmt.Sprintf(" WHERE ctid = (SELECT ctid FROM %s t ORDER BY t::text OFFSET %d LIMIT 1)", table, i)
			try(`DELETE FROM ` + table + row)
			for _, column := range columns {
				if name, kind, _ := strings.Cut(column, ":"); only == name || only == "" && !slices.Contains(addresses, name) {
					try(fmt.Sprintf(`UPDATE %s SET %s = %s`, table, name, fmt.Sprintf(changes[kind], name)) + row)
				}
			}
		}
		switch table {
		case "events":
			try(`UPDATE events SET number = -number WHERE number IN (3, 4); UPDATE events SET number = 7 + number WHERE number < 0`)
			try(`UPDATE events SET salt = NULL WHERE kind = 'run.queued'`)
		case "flow_batches":
			try(`UPDATE flow_batches SET first_n = first_n - 100`)
			try(`UPDATE flow_batches SET first_n = first_n - 100, last_n = last_n - 100; INSERT INTO flow_batches TABLE saved`)
			for _, change := range []func([]engagement.Flow){
				slices.Reverse[[]engagement.Flow], func(f []engagement.Flow) { f[0].Port++ }, func(f []engagement.Flow) { f[1].Actor = "" },
			} {
				flows := must(w.db.Flows(ctx, must(w.db.EngagementNamed(ctx, "a")).ID, engagement.FlowFilter{}, netip.Prefix{})).Items
				change(flows)
				try(fmt.Sprintf(`UPDATE flow_batches SET flows = '\x%x'`, must(flowpack.Pack(flows))))
			}
		}
		w.exec(`DROP TABLE saved`)
	}
	if t.Logf("%d changes", tried); !passes(true) {
		t.Error("the log that was put back does not verify, so the test proves nothing")
	}
}
