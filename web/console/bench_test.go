package console

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkPages times each page of an engagement that has 10,000 findings and
// a million flows, over HTTP. It fails a page whose median is over 300 ms.
func BenchmarkPages(b *testing.B) {
	s := newStack(b, Config{})
	s.open(b, "large")
	s.seed(b, 1000, 10000)
	s.db.SQL(b, `VACUUM ANALYZE`)
	owner := s.holder(b, ownerToken)

	const in = "/engagements/large"
	for _, path := range []string{
		"/account", // the baseline: a session and the frame
		"/", in, in + "/scope", in + "/runs", "/runs/run-7", in + "/vms?all=1", in + "/tree", in + "/tree?node=vm-7",
		in + "/findings", in + "/findings?text=no+such+text", in + "/findings?host=203.0.113.77&severity=high", "/findings/find-9999",
		in + "/hosts", in + "/services", in + "/coverage",
		in + "/flows", in + "/flows?verdict=blocked", in + "/flows?address=203.0.113.77&port=443", in + "/flows?address=192.0.2.1", in + "/flows?run=run-7",
		in + "/flows?since=2027-01-11+08:05&until=2027-01-11+08:06", "/who?at=2027-01-11+08:08&address=203.0.113.77",
		in + "/evidence", in + "/audit",
		in + "/findings?rows=500", in + "/runs?text=no+such+text", in + "/blocked", in + "/blocked?host=192.0.2.1", in + "/coverage/tried",
		in + "/hosts/203.0.113.77", in + "/hosts/192.0.2.1", in + "/requests", in + "/requests?path=no+such+path", in + "/health", in + "/retests",
		in + "/sources", in + "/secrets", in + "/reports/preview", "/vms/vm-7/terminal",
	} {
		b.Run(strings.ReplaceAll(strings.TrimPrefix(path, in+"/"), "/", "_"), func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				owner.get(path).expect(b, http.StatusOK, "</html>")
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			median := times[len(times)/2]
			b.ReportMetric(median.Seconds()*1000, "median-ms")
			b.ReportMetric(times[0].Seconds()*1000, "least-ms")
			if median > 300*time.Millisecond {
				b.Errorf("the median is %v", median)
			}
		})
	}
}
