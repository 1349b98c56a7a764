package api_test

import (
	"bufio"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/server"
	"engage/test/lab"
)

// manyFindings streams a nuclei report of n findings, each padded with that many bytes.
func manyFindings(n, padding int) io.Reader {
	r, w := io.Pipe()
	go func() {
		out, pad := bufio.NewWriter(w), strings.Repeat("x", padding)
		for i := range n {
			fmt.Fprintf(out, `{"template-id":"check-%d","info":{"name":"Weakness %[1]d","severity":%q,"description":%q},"host":"203.0.113.%d:443","padding":%q}`+"\n",
				i/250, []string{"info", "info", "info", "info", "info", "low", "low", "medium", "medium", "high"}[i%10], strings.Repeat("Words. ", 100), i%250, pad)
		}
		w.CloseWithError(out.Flush())
	}()
	return r
}

func liveHeap() uint64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

func TestAnImportIsStreamed(t *testing.T) {
	s := newStack(t, server.Config{})
	name, records := s.open(t), 600
	if lab.Long() {
		records = 5000
	}
	before, done, peak := liveHeap(), make(chan struct{}), make(chan uint64)
	go func() {
		for most := before; ; {
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(100 * time.Millisecond):
				most = max(most, liveHeap())
			}
		}
	}()
	result, err := s.owner.Import(t.Context(), name, "big.jsonl", manyFindings(records, 100<<10))
	close(done)
	grown := <-peak - before
	t.Logf("%d MiB imported, and the live heap grew by %d MiB", result.Size>>20, grown>>20)
	if err != nil || result.NewFindings != records || grown > 30<<20 {
		t.Errorf("got %+v, %v", result, err)
	}

	refused(t, errOf(s.owner.Import(t.Context(), name, "notes.txt", strings.NewReader("hello"))), engagement.CodeInvalid, "not a scanner report")
	agent := s.client(s.token(t, name, engagement.Agent).Secret)
	refused(t, errOf(agent.Import(t.Context(), name, "report", strings.NewReader(""))), engagement.CodeForbidden, "operator")
	if lab.Long() {
		refused(t, errOf(s.owner.Import(t.Context(), name, "huge.jsonl", manyFindings(5300, 100<<10))), engagement.CodeTooLarge, "512 MiB")
	}
	// It fails on a division by zero if a refused upload has left parts behind.
	s.db.SQL(t, `SELECT 1 / (count(DISTINCT id) = 1)::int FROM blobs WHERE id LIKE 'import/%'`)
}

// The times are logged, and not asserted: they say more of the machine than of the code.
func TestListingManyFindings(t *testing.T) {
	s := newStack(t, server.Config{})
	name, n := s.open(t), 1500
	if lab.Long() {
		n = 10_000
	}
	timed := func(what string, f func()) {
		began := time.Now()
		f()
		t.Logf("%s: %s", what, time.Since(began).Round(time.Millisecond))
	}
	timed(fmt.Sprint("import of ", n), func() { must(s.owner.Import(t.Context(), name, "many.jsonl", manyFindings(n, 0))) })
	for what, c := range map[string]struct {
		filter engagement.FindingFilter
		want   int
	}{
		"first page":  {engagement.FindingFilter{}, 100},
		"by severity": {engagement.FindingFilter{BySeverity: true}, 100},
		"severity":    {engagement.FindingFilter{Severity: []string{"high", "critical"}, BySeverity: true}, 100},
		"status":      {engagement.FindingFilter{Status: []string{"fixed"}}, 0},
		"host":        {engagement.FindingFilter{Host: "203.0.113.77"}, n / 250},
		"text":        {engagement.FindingFilter{Text: "weakness 5", BySeverity: true}, 100},
		"run":         {engagement.FindingFilter{Run: "run-none"}, 0},
	} {
		timed(what, func() {
			items := must(s.owner.Findings(t.Context(), name, c.filter)).Items
			if len(items) != c.want || c.filter.BySeverity && items[0].Severity != "high" {
				t.Errorf("%s gave %d findings, want %d", what, len(items), c.want)
			}
		})
	}
	timed("csv", func() {
		file := must(s.owner.Export(t.Context(), name, "csv", engagement.FindingFilter{Severity: []string{"high"}}))
		defer file.Close()
		if rows := strings.Count(string(must(io.ReadAll(file))), "find-"); rows != n/10 {
			t.Errorf("the export has %d rows, want %d", rows, n/10)
		}
	})
	timed("report", func() {
		file := must(s.owner.Report(t.Context(), name, engagement.ReportRequest{MinSeverity: "medium"}))
		defer file.Close()
		if listed := strings.Count(string(must(io.ReadAll(file))), "<code>find-"); listed != 3*n/10 {
			t.Errorf("the report lists %d findings, want %d", listed, 3*n/10)
		}
	})
}
