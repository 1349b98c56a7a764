package soak_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/test/rig"
	"engage/web/client"
)

// checkRecovery has work of every kind done once the faults are over, when nothing excuses a failure.
func (s *soak) checkRecovery(u *user) {
	s.rest()
	s.faults.forget()
	u.branch()
	req, word := u.command("")
	run, err := u.api.Submit(s.Context(), u.job.name, engagement.RunRequest{ExecRequest: req})
	s.must(err)
	u.follow("run", run.ID, word, rig.Patience)
	s.rest()
}

// checkRecord compares what an engagement's targets received with its flows.
// A difference passes only if the verdict owns up to it.
func (s *soak) checkRecord(j *job) {
	_, err := s.owner.Close(s.Context(), j.name, "the soak is over")
	s.must(err)
	status, err := s.owner.Status(s.Context(), j.name)
	s.must(err)
	var recorded engagement.Counters
	var sent int64 // the counters also have the replies
	for flow, err := range client.All(func(p engagement.Paging) (engagement.Page[engagement.Flow], error) {
		p.Limit = 5000
		return s.owner.Flows(s.Context(), j.name, engagement.FlowFilter{Paging: p})
	}) {
		s.must(err)
		if recorded.Add(flow); flow.Verdict == engagement.Allowed {
			sent += flow.Packets
		}
	}
	packets, v := s.site.AtDMZ.Packets(s), status.Verdict
	arrived := int64(len(rig.To(j.fixed, packets)) + len(rig.To(j.toggled, packets)))
	s.Logf("%s: %s after %d revisions; %d packets arrived and %d are on record, of %+v; gaps: %v", j.name, v.Result, status.Revision, arrived, sent, recorded, v.Gaps)
	switch whole := arrived == sent && recorded == v.Counters; {
	case v.Result == engagement.InScope && whole:
	case v.Result == engagement.Incomplete && len(v.Gaps) > 0:
	default:
		s.Errorf("the verdict on %s is %+v", j.name, v)
	}
	for state, n := range status.Runs {
		if !state.Final() {
			s.Errorf("%d runs of %s are still %s", n, j.name, state)
		}
	}

	bundle := s.stack.File(s, j.name+".bundle", "")
	s.stack.Must(s, "evidence", "export", j.name, "-o", bundle)
	if r := s.stack.Try(s, "evidence", "verify", bundle); (r.Status == 0) != (v.Result == engagement.InScope) {
		s.Errorf("the server says %s, but %s", v.Result, r)
	}
}

func (s *soak) checkCaptures() {
	s.site.CheckUntouched(s)
	for _, p := range s.site.AtDMZ.Packets(s) {
		if to := p.Dst.String(); !slices.ContainsFunc(s.jobs, func(j *job) bool {
			return to == j.fixed || to == j.toggled && !j.withdrawn.overlap(p.Time, p.Time)
		}) {
			s.Fatalf("a packet arrived that no revision in force allowed: %s", p)
		}
	}
}

// checkTally fails a soak that did not do all that it claims to.
func (s *soak) checkTally() {
	for _, outcome := range slices.Sorted(maps.Keys(s.tally)) {
		s.Logf("%6d %s", s.tally[outcome], outcome)
	}
	for _, outcome := range strings.Split("run: finished,amend,read,fork,fault: full disk,fault: slow Postgres", ",") {
		if s.tally[outcome] == 0 {
			s.Errorf("there was no %q", outcome)
		}
	}
}

// A gauge follows what a process holds.
type gauge struct {
	name string
	pid  int
	// before is at rest, and slack the descriptors that it may have more at the next rest.
	before  rig.Usage
	slack   int
	private []float64
}

// newGauge allows for a connection or two from each client, and for full pools.
func (s *soak) newGauge(name string, pid, clients int) *gauge {
	return &gauge{name: name, pid: pid, before: rig.UsageOf(s, pid), slack: 4 + 3*clients}
}

func (g *gauge) sample(t *testing.T) { g.private = append(g.private, rig.UsageOf(t, g.pid).PrivateMiB) }

func (g *gauge) check(t *testing.T) {
	var medians []float64
	for i, n := 0, len(g.private); i < 4 && n >= 4; i++ {
		quarter := slices.Sorted(slices.Values(g.private[i*n/4 : (i+1)*n/4]))
		medians = append(medians, quarter[len(quarter)/2])
	}
	after := rig.UsageOf(t, g.pid)
	t.Logf("%s: private MiB by quarter %.0f; at rest before and after, %d and %d descriptors, %d and %d threads",
		g.name, medians, g.before.Descriptors, after.Descriptors, g.before.Threads, after.Threads)
	if after.Descriptors > g.before.Descriptors+g.slack {
		t.Errorf("the %s leaks descriptors", g.name)
	}
	// The first quarter fills caches, and a collected heap swings by some MiB.
	if len(medians) == 4 && medians[3] > 1.2*medians[1]+24 {
		t.Errorf("the %s's memory grows", g.name)
	}
}
