package server

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

// scrape returns the value of each of engage's own series.
func (s stage) scrape() map[string]string {
	s.t.Helper()
	page := httptest.NewRecorder()
	if s.Metrics().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil)); page.Code != http.StatusOK {
		s.t.Fatalf("the scrape gives %d: %s", page.Code, page.Body)
	}
	series := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^(engage_\S+) (\S+)$`).FindAllStringSubmatch(page.Body.String(), -1) {
		series[m[1]] = m[2]
	}
	return series
}

func TestMetricsFollowTheWork(t *testing.T) {
	s := newStage(t)
	p := s.puppet("one", 3)
	// moved takes the series that should have changed, and holds the rest still.
	want := s.scrape()
	moved := func(when string, pairs ...string) {
		t.Helper()
		for pair := range slices.Chunk(pairs, 2) {
			if _, ok := want["engage_"+pair[0]]; !ok {
				t.Errorf("%s was missing before it rose", pair[0])
			}
			want["engage_"+pair[0]] = pair[1]
		}
		p.say(wire.Beat{Tick: -1}) // keeps it online, and is too early to disown a claim
		if got := s.scrape(); !maps.Equal(got, want) {
			t.Fatalf("%s the metrics are\n%v\nwant\n%v", when, got, want)
		}
	}
	for name := range want {
		want[name] = "0"
	}
	moved("at first", "server_ready", "1", "snapshot_store_limit_bytes", "5.36870912e+10", `worker_online{worker="one"}`, "1", `worker_capacity{worker="one"}`, "3")

	s.begin("client", "")
	s.submit("client")
	job := p.nextJob()
	moved("with a run queued", `engagements{state="open"}`, "1", `runs{state="queued"}`, "1", `vms{state="queued"}`, "1", `worker_load{worker="one"}`, "1")

	_, err := p.tryClaim(job, "nonce")
	s.ok(err)
	flows := append(probes("203.0.113.7", engagement.Allowed, 22, 80), probes("198.51.100.7", engagement.Blocked, 80)...)
	p.report(job.VM, wire.Batch{Number: 1, VMStarted: &wire.VMStarted{}}, wire.Batch{Number: 2, RunStarted: &wire.RunStarted{Run: job.Run}},
		wire.Batch{Number: 3, Traffic: &wire.Traffic{Flows: flows, Counters: &engagement.Counters{Allowed: 2, Blocked: 1}}})
	moved("while it sends", `runs{state="queued"}`, "0", `vms{state="queued"}`, "0", `runs{state="running"}`, "1", `vms{state="running"}`, "1",
		`packets{verdict="allowed"}`, "2", `packets{verdict="blocked"}`, "1")

	p.report(job.VM, wire.Batch{Number: 4, Traffic: &wire.Traffic{Counters: &engagement.Counters{Allowed: 7, Blocked: 1}}})
	moved("with packets missing", "gaps", "1", `packets{verdict="unaccounted"}`, "5")

	s.ok(s.dispatcher.GiveUp(t.Context(), "one"))
	moved("once it is lost", `runs{state="running"}`, "0", `vms{state="running"}`, "0", `runs{state="lost"}`, "1", `vms{state="lost"}`, "1", `worker_load{worker="one"}`, "0")

	p.say(wire.Beat{Leaving: true})
	if online := s.scrape()[`engage_worker_online{worker="one"}`]; online != "0" {
		t.Errorf("a worker that is leaving is online: %q", online)
	}
	s.db.Close()
	if got := s.scrape(); !maps.Equal(got, map[string]string{"engage_server_ready": "0"}) {
		t.Errorf("without Postgres the metrics are %v", got)
	}
}

func TestMetricsAreThoseInTheDocs(t *testing.T) {
	s := newStage(t)
	s.puppet("one", 1)
	docs, err := os.ReadFile("../../docs/operating.md")
	s.ok(err)
	// Each is a name, and its label if it has one.
	listed, served := map[string]string{}, map[string]string{}
	metric := regexp.MustCompile(`(engage_\w+)(?:\{(\w+))?`)
	for _, row := range regexp.MustCompile("(?m)^\\|([^|]*engage_[^|]*)\\| Server(?:, by `(\\w+)`)? \\|").FindAllStringSubmatch(string(docs), -1) {
		for _, m := range metric.FindAllStringSubmatch(row[1], -1) {
			listed[m[1]] = m[2] + row[2]
		}
	}
	for series := range s.scrape() {
		m := metric.FindStringSubmatch(series)
		if served[m[1]] = m[2]; strings.Contains(series, ",") {
			t.Errorf("%s has a second label", series)
		}
	}
	if len(served) == 0 || !maps.Equal(listed, served) {
		t.Errorf("the docs list\n%v\nand the server has\n%v", listed, served)
	}
}
