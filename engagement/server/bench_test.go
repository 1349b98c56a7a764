package server

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/engagement/internal/txn"
	"engage/test/bench/figure"
)

// scanBatch is as many flows as a worker puts in a batch.
const scanBatch = 800

// scan returns batches of probes, each to a port of its own.
func (r *testimony) scan(total int) (batches [][]engagement.Flow) {
	for n := range total {
		if n%scanBatch == 0 {
			batches = append(batches, nil)
		}
		last := &batches[len(batches)-1]
		*last = append(*last, r.flow(fmt.Sprint("203.0.113.", 10+n%16, ":", 1+n/16), engagement.Allowed))
	}
	return batches
}

// BenchmarkIngest takes one VM's flows from a worker's encoding to their commit.
// Its baseline copies them into a like table, in one statement.
func BenchmarkIngest(b *testing.B) {
	const total = 50 * scanBatch
	w := newWitness(b)
	r := w.begin(w.start("a"))
	_, err := w.sql.Exec(b.Context(), `CREATE TABLE plain (LIKE flows INCLUDING ALL)`)
	w.check(err)
	batches, rounds := r.scan(total), 0
	ingest := func() float64 {
		return 1000 * total / figure.Milliseconds(func() {
			for _, flows := range batches {
				r.send(flows...)
			}
		})
	}
	ingest()
	stored, err := w.sql.Query(b.Context(), `SELECT * FROM flows`)
	w.check(err)
	var columns []string
	for _, field := range stored.FieldDescriptions() {
		columns = append(columns, field.Name)
	}
	rows, err := pgx.CollectRows(stored, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	w.check(err)

	for b.Loop() {
		rounds++
		for i, row := range rows {
			row[0] = int64(rounds*total + i)
		}
		figure.Pair("flows into Postgres", ingest, func() float64 {
			return 1000 * total / figure.Milliseconds(func() {
				_, err := w.sql.CopyFrom(b.Context(), pgx.Identifier{"plain"}, columns, pgx.CopyFromRows(rows))
				w.check(err)
			})
		})
	}
	var count int
	if w.check(w.sql.QueryRow(b.Context(), `SELECT count(*) FROM flows`).Scan(&count)); count != (rounds+1)*total {
		b.Errorf("%d of %d flows are stored", count, (rounds+1)*total)
	}
}

// A heapWatcher notes the most live memory at a few points of its reading.
type heapWatcher struct {
	*bytes.Reader
	next int
	peak uint64
}

func liveHeap() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

func (h *heapWatcher) Read(p []byte) (int, error) {
	if h.Len() <= h.next {
		h.peak, h.next = max(h.peak, liveHeap()), h.Len()-int(h.Size()/8)
	}
	return h.Reader.Read(p)
}

func BenchmarkVerify(b *testing.B) {
	w := newWitness(b)
	bundle := func(name string, flows int) []byte {
		r := w.begin(w.start(name))
		for _, batch := range r.scan(flows) {
			r.send(batch...)
		}
		r.end()
		return w.export(name)
	}
	verify := func(r io.Reader) {
		_, err := evidence.Verify(r, evidence.Options{})
		w.check(err)
	}
	timed := func(bundle []byte) func() float64 {
		return func() float64 { return figure.Milliseconds(func() { verify(bytes.NewReader(bundle)) }) }
	}
	heap := func(bundle []byte) float64 {
		liveHeap() // a pool's contents take two collections
		before, h := liveHeap(), &heapWatcher{Reader: bytes.NewReader(bundle), next: len(bundle)}
		verify(h)
		return (float64(h.peak) - float64(before)) / (1 << 20)
	}
	small, large := bundle("small", 20_000), bundle("large", 200_000)
	figure.Add("live heap, verifying them", heap(large), heap(small))
	for b.Loop() {
		figure.Pair("verify 200,000 flows", timed(large), timed(small))
	}
}

// BenchmarkWho asks about two minutes of a scan at 1,000 probes a second, of 16
// hosts at a time. Every flow of those minutes has the source that is asked for.
func BenchmarkWho(b *testing.B) {
	const total = 10_000_000
	w := newWitness(b)
	e := w.start("a")
	r, began := w.begin(e), txn.Now().Add(-total*time.Millisecond)
	// The rows are what ingest would store, but for their entries in the log.
	for _, statement := range []string{
		`ALTER TABLE flows SET UNLOGGED`,
		`INSERT INTO flows (n, engagement_id, vm, batch, run, actor, first, last, protocol, address, port, name, guest_address, guest_port,
				nat_address, nat_port, origin, summary, verdict, code, line, reason, revision, packets, bytes, reply_packets, reply_bytes)
			SELECT (i / @batch << 20) + i % @batch, @engagement, @vm, i / @batch, @run, 'owner', at, at, 'tcp', '203.0.113.0'::inet + (i % 16 + i / 1000000 * 16),
				1 + i / 16 % 62500, '', '240.0.0.2', 40000, @source, 50000, 'guest', false, 'allowed', 'target', 4, '', 1, 1, 44, 1, 40
			FROM (SELECT generate_series(0, @total::bigint - 1) AS i) s, LATERAL (SELECT @began::timestamptz + i * interval '1 ms' AS at) t`,
		`INSERT INTO flow_batches (engagement_id, first_n, last_n, vm, during, runs, verdicts, addresses, ports, summed)
			SELECT @engagement, b << 20, (b << 20) + @batch - 1, @vm, f.*, true FROM generate_series(0, @total::bigint / @batch - 1) b, LATERAL (
				SELECT tstzrange(min(first), max(last), '[]'), ARRAY[@run::text], ARRAY['allowed'], array_agg(DISTINCT address) || @source::inet, array_agg(DISTINCT port) || 50000
				FROM flows WHERE engagement_id = @engagement AND n BETWEEN b << 20 AND (b << 20) + @batch - 1) f`,
		`INSERT INTO flow_sums (engagement_id, run, verdict, nat_address, address, n, first, last, flows, packets)
			SELECT @engagement, @run, 'allowed', @source, f.* FROM flow_batches b, LATERAL (
				SELECT address, min(n), min(first), max(last), count(*), sum(packets + reply_packets)
				FROM flows WHERE engagement_id = @engagement AND n BETWEEN b.first_n AND b.last_n GROUP BY 1) f`,
		`ANALYZE`,
	} {
		_, err := w.sql.Exec(b.Context(), statement, pgx.NamedArgs{
			"total": total, "batch": scanBatch, "engagement": e.ID, "vm": r.vm, "run": r.run, "source": witnessedSource, "began": began,
		})
		w.check(err)
	}
	round := 0
	for b.Loop() {
		// Each round asks about another time, whose pages Postgres does not hold.
		round++
		n := round * 370_000 % total
		for by, address := range map[string]string{"target": fmt.Sprint("203.0.113.", n/1_000_000*16+3), "source": witnessedSource.String()} {
			asked := time.Now()
			answer, err := w.Who(b.Context(), w.admin, engagement.WhoRequest{At: began.Add(time.Duration(n) * time.Millisecond), Address: address})
			figure.Add("who in 10 million flows, by "+by, figure.Since(asked), 0)
			if err != nil || len(answer.Matches) != 1 || answer.Matches[0].Run != r.run {
				b.Fatalf("by %s: %+v, %v", by, answer, err)
			}
		}
	}
}
