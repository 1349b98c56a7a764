package formats

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"engage/findings"
	"engage/test/bench/figure"
)

// A shape makes a report of any length, each record with one finding.
type shape struct{ name, head, record, tail string }

const sarifDriver = `"tool":{"driver":{"name":"t","rules":[{"id":"r","name":"Rule"}]}}`

var (
	filler          = strings.Repeat("some output ", 80)
	sarifResultLine = `{"ruleId":"r","message":{"text":"%d ` + filler + `"}},` + "\n"
	shapes          = []shape{
		{"nmap", "<nmaprun>", `<host><address addr="192.0.2.7"/><ports><port protocol="tcp" portid="21"><state state="open"/>` +
			`<script id="ftp-anon" output="Anonymous FTP login allowed %d ` + filler + `"/></port></ports></host>` + "\n", "<runstats/></nmaprun>"},
		{"nuclei", "[", `{"template-id":"t","info":{"severity":"low"},"matched-at":"http://192.0.2.7/%d","response":"` + filler + `"},` + "\n", "]"},
		{"sarif", `{"version":"2.1.0","runs":[{` + sarifDriver + `,"results":[`, sarifResultLine, "]}]}"},
		{"nessus", `<NessusClientData_v2><ReportHost name="192.0.2.7">`,
			`<ReportItem port="80" protocol="tcp" pluginID="%d"><plugin_output>` + filler + "</plugin_output></ReportItem>\n", "</NessusClientData_v2>"},
		{"zap", `{"@version":"2","site":[{"@name":"http://192.0.2.7","alerts":[`, `{"pluginid":"%d","desc":"` + filler + `"},` + "\n", "]}]}"},
		{"csv", "id,fqdn/ip,port,severity,finding\n", "check%d,/192.0.2.7,443,LOW," + filler + "\n", ""},
		{"paths", "DIRB v2\n", "+ http://192.0.2.7/%d" + strings.Repeat("a", 400) + ".bak (CODE:200|SIZE:1)\n", "END_TIME: now\n"},
		{"sarif-rules-last", `{"version":"2.1.0","runs":[{"results":[`, sarifResultLine, "]," + sarifDriver + "}]}"},
	}
)

// peakHeap reads a report of n records that is made as it is read. It returns
// the report's size, and the most live memory that it saw on the way.
func (s shape) peakHeap(t testing.TB, n int) (size int64, peak uint64) {
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		fmt.Fprint(w, s.head)
		for i := range n {
			fmt.Fprintf(w, s.record, i)
		}
		fmt.Fprint(w, s.tail)
		w.Close()
	}()
	seen := 0
	summary, err := Read(r, Origin{}, findings.Handler{Finding: func(findings.Finding) error {
		if seen++; seen%(n/4) == 0 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			peak = max(peak, m.HeapAlloc)
		}
		return nil
	}})
	if err != nil || summary.Findings != n || summary.Partial {
		t.Fatalf("%s: %+v, %v", s.name, summary, err)
	}
	return int64(n * len(s.record)), peak
}

func TestMemoryDoesNotGrow(t *testing.T) {
	for _, s := range shapes {
		_, small := s.peakHeap(t, 500)
		size, large := s.peakHeap(t, 5000)
		if large > small+uint64(size)/10 {
			t.Errorf("%s: %d bytes live for 500 records, %d for 5,000", s.name, small, large)
		}
	}
}

// BenchmarkRead reads about 5 and 50 MB of each format.
func BenchmarkRead(b *testing.B) {
	for b.Loop() {
		for _, s := range shapes {
			heap := map[int]float64{}
			read := func(n int) func() float64 {
				return func() float64 {
					began := time.Now()
					_, peak := s.peakHeap(b, n)
					heap[n] = float64(peak) / (1 << 20)
					return figure.Since(began)
				}
			}
			figure.Pair("parse 50 MB, "+s.name, read(50_000), read(5_000))
			figure.Add("live heap, parsing them", heap[50_000], heap[5_000])
		}
	}
}
