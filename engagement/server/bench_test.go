package server

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/test/bench/figure"
)

// scanBatch is as many flows as a worker puts in a batch.
const scanBatch = 800

// BenchmarkIngest takes one VM's flows from a worker's encoding to their commit, and folds them
// for coverage. They are about a second's worth, so the fold comes as often as a server's does,
// and they come many batches to a message, as from a spool that has fallen behind. Its baseline copies them, in one statement, into a table with a row for each.
func BenchmarkIngest(b *testing.B) {
	const inMessage, total = 50 * scanBatch, 200 * scanBatch
	w := newWitness(b)
	r := w.begin(w.start("a"))
	scan, before := r.sweep(16, txn.Now()), w.size()
	ingest := func() float64 {
		flows := scan.next(total)
		return 1000 * total / figure.Milliseconds(func() {
			for some := range slices.Chunk(flows, inMessage) {
				var message []wire.Batch
				for batch := range slices.Chunk(some, scanBatch) {
					message = append(message, wire.Batch{Traffic: &wire.Traffic{Flows: batch}})
				}
				r.report(message...)
			}
			w.check(w.db.FoldFlows(b.Context()))
		})
	}
	ingest()
	rows, rounds := w.asRows(), 0
	w.exec(flowRows)
	for b.Loop() {
		rounds++
		for i, row := range rows {
			row[0] = int64(rounds*total + i)
		}
		figure.Pair("flows into Postgres", ingest, func() float64 { return 1000 * total / figure.Milliseconds(func() { w.copyRows(rows) }) })
	}
	if stored := len(w.asRows()); stored != scan.sent {
		b.Errorf("%d of %d flows are stored", stored, scan.sent)
	}
	with := w.size()
	w.exec(`DROP TABLE flows`)
	inRows := (with - w.size()) / float64(rounds*total)
	w.exec(`VACUUM FULL tried`) // whose old rows are room for the next
	figure.Add("a flow on disk", (w.size()-before)/float64(scan.sent), 0)
	figure.Add("the same, beside a row", (w.size()-before)/float64(scan.sent), inRows)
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
		for scan := r.sweep(16, txn.Now()); scan.sent < flows; {
			r.send(scan.next(scanBatch)...)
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
		figure.Pair("the same, on every core", timed(large), func() float64 {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			return timed(large)()
		})
	}
}

// BenchmarkWho asks about two minutes of a scan at 1,000 probes a second, of 16
// hosts at a time. Every flow of those minutes has the source that is asked for.
func BenchmarkWho(b *testing.B) {
	const total, atOnce = 100_000_000, 1000
	w, ctx := newWitness(b), b.Context()
	e := w.start("a")
	r := w.begin(e)
	scan := r.sweep(16, txn.Now().Add(-total*time.Millisecond))
	// The batches are what ingest would store, but for their entries in the log. They are not folded.
	for entry := int64(100); scan.sent < total; {
		var statements pgx.Batch
		for range atOnce {
			entry++
			must(flows.Pack(scan.next(scanBatch))).Queue(&statements, e.ID, entry*flows.PerEntry)
		}
		statements.Queue(`DELETE FROM unfolded`)
		w.check(w.sql.SendBatch(ctx, &statements).Close())
	}
	w.exec(`ANALYZE`)
	figure.Add("their batches on disk, for each flow", w.size()/total, 0)
	round := 0
	for b.Loop() {
		for _, by := range []string{"target", "source", "target and port"} {
			// Each question is about another time, whose pages Postgres does not hold.
			round++
			n := round * 3_700_001 % total
			req := engagement.WhoRequest{At: scan.began.Add(time.Duration(n) * time.Millisecond), Address: scan.host(n).String()}
			switch by {
			case "source":
				req.Address = witnessedSource.String()
			case "target and port":
				req.Port = 1 + scan.ports[n/scan.hosts%len(scan.ports)]
			}
			asked := time.Now()
			answer, err := w.Who(ctx, w.admin, req)
			figure.Add("who in 100 million flows, by "+by, figure.Since(asked), 0)
			if err != nil || len(answer.Matches) != 1 || answer.Matches[0].Run != r.run {
				b.Fatalf("by %s: %+v, %v", by, answer, err)
			}
		}
	}
	figure.Add("reading them all, as a report does", figure.Milliseconds(func() { must(w.db.Ends(ctx, e.ID)) }), 0)
}
