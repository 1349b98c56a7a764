package server

import (
	"slices"
	"strings"
	"testing"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/findings"
	"engage/findings/formats"
)

func TestWrittenFindingsAndTriage(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	s.begin("hand", "")
	s.begin("other", "")
	p := s.puppet("one", 1)
	run, foreign := p.scanned("hand", cleanEnd, nil, "proof"), p.scanned("other", cleanEnd, nil)
	agent := engagement.Actor{ID: "a", Name: "agent", Role: engagement.Agent}

	req := engagement.FindingRequest{Title: "Default password", Severity: findings.High, Target: "203.0.113.5:161/udp", Citations: []engagement.Citation{{Run: run, Artifact: "file0", SHA256: "forged"}}}
	f, err := s.AddFinding(ctx, agent, "hand", req)
	if s.ok(err); f.Endpoint() != req.Target || f.Run != run || f.AddedBy != "agent" || len(f.Citations[0].SHA256) != 64 || f.OutOfScope {
		t.Errorf("added %+v", f)
	}
	if cited := must(s.Findings(ctx, agent, "hand", engagement.FindingFilter{Run: run})).Items; len(cited) != 1 {
		t.Errorf("the run is cited for %+v", cited)
	}
	for code, changes := range map[engagement.Code][]func(*engagement.FindingRequest){
		engagement.CodeExists: {func(r *engagement.FindingRequest) { r.Title = req.Title }},
		engagement.CodeNotFound: {
			func(r *engagement.FindingRequest) { r.Citations = []engagement.Citation{{Run: foreign}} },
			func(r *engagement.FindingRequest) { r.Citations = []engagement.Citation{{Run: run, Artifact: "none"}} },
		},
		engagement.CodeInvalid: {
			func(r *engagement.FindingRequest) { r.Title = " " },
			func(r *engagement.FindingRequest) { r.Severity = "dire" },
			func(r *engagement.FindingRequest) { r.Target = "203.0.113.0/24" },
			func(r *engagement.FindingRequest) { r.Evidence = strings.Repeat("é", 9000) },
			func(r *engagement.FindingRequest) { r.CVEs = []string{"2014-0160"} },
			func(r *engagement.FindingRequest) { r.References = []string{"ftp://example.com/"} },
		},
	} {
		for _, change := range changes {
			bad := req
			bad.Title = "Another"
			change(&bad)
			_, err := s.AddFinding(ctx, agent, "hand", bad)
			s.refusedAs(code, err)
		}
	}

	s.importText("hand", nucleiLine("a", "low", "203.0.113.1"))
	id := s.found("hand", engagement.FindingFilter{Text: "title of a"})[0].ID
	for _, triage := range []engagement.Triage{{Severity: findings.Critical, Note: "It guards payments."}, {Status: engagement.FindingFixed}, {Status: engagement.FindingFixed}} {
		_, err = s.Triage(ctx, agent, id, triage)
		s.ok(err)
	}
	if status, err := s.Status(ctx, owner, "hand"); err != nil || status.Findings["critical"] != 0 {
		t.Errorf("the status counts %v, with a finding that is fixed: %v", status.Findings, err)
	}
	if again := s.importText("hand", nucleiLine("a", "medium", "203.0.113.1")); again.Reopened != 1 {
		t.Errorf("seen again: %+v", again)
	}
	d, err := s.Finding(ctx, owner, id)
	if s.ok(err); d.Status != engagement.FindingOpen || d.Severity != findings.Critical || d.ReportedSeverity != findings.Medium || len(d.History) != 3 ||
		d.History[0].Actor != "agent" || d.History[0].Note != "It guards payments." || d.History[2].Status != engagement.FindingOpen {
		t.Errorf("in the end it is %+v", d)
	}
	_, err = s.Triage(ctx, agent, id, engagement.Triage{Status: engagement.FindingFalsePositive})
	s.ok(err)
	if s.importText("hand", nucleiLine("a", "info", "203.0.113.1")); len(s.found("hand", engagement.FindingFilter{Status: []string{"false_positive"}})) != 1 {
		t.Error("a false positive came back with the next scan")
	}
	kinds := s.logged("hand")
	if timesIn(kinds, "finding.added") != 1 || timesIn(kinds, "finding.found") != 1 || timesIn(kinds, "finding.triaged") != 4 {
		t.Errorf("the log holds %q", kinds)
	}
}

func TestAReportCannotRewriteAWrittenFinding(t *testing.T) {
	s := newStage(t)
	s.begin("own", "")
	const report = `{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"manual"}},"results":[{"level":"note","message":{"text":"Mine"}}]}]}`
	var forged findings.Finding
	_, err := formats.Read(strings.NewReader(report), formats.Origin{}, findings.Handler{Finding: func(f findings.Finding) error { forged = f; return nil }})
	s.ok(err)
	e, err := s.db.EngagementNamed(t.Context(), "own")
	s.ok(err)
	written := forged
	written.Severity, written.Evidence = findings.Critical, "what the tester saw"
	s.ok(s.db.Edit(t.Context(), owner, e.ID, func(tx *txn.Tx) error {
		return tx.AddFinding(t.Context(), &inventory.Finding{
			ID: "find-written", EngagementID: e.ID, Doc: written, Severity: written.Severity, Status: engagement.FindingOpen, AddedBy: owner.Name,
			Sighting: engagement.Sighting{FirstSeen: tx.Now, LastSeen: tx.Now},
		})
	}))
	s.importText("own", report)
	if list := s.found("own", engagement.FindingFilter{}); len(list) != 1 || list[0].Severity != findings.Critical || list[0].Evidence != written.Evidence {
		t.Errorf("afterwards there is %+v", list)
	}
}

func TestOnlyAnUndisturbedRetestFixes(t *testing.T) {
	s := newStage(t)
	s.begin("again", "")
	p := s.puppet("one", 1)
	weak, mended := s.fixture("tls-weak.xml"), s.fixture("tls-mended.xml")
	answered := func(address string, port int) []engagement.Flow {
		flows := probes(address, engagement.Allowed, port)
		flows[0].ReplyPackets = 1
		return flows
	}
	tooEarly := p.scanned("again", cleanEnd, answered("203.0.113.7", 443), mended)
	found := p.scanned("again", cleanEnd, nil, weak)
	id := s.found("again", engagement.FindingFilter{Text: "TLS 1.0"})[0].ID
	retest := func(req engagement.RetestRequest, verdict findings.Verdict, reason string, status engagement.FindingStatus) {
		t.Helper()
		verdicts, err := s.Retest(t.Context(), owner, "again", req)
		s.ok(err)
		v := verdicts[slices.IndexFunc(verdicts, func(v engagement.Retested) bool { return v.Finding == id })]
		d, err := s.Finding(t.Context(), owner, id)
		if s.ok(err); v.Verdict != verdict || !strings.Contains(v.Reason, reason) || d.Status != status {
			t.Errorf("got %s (%s) and the status %s, want %s (%s) and %s", v.Verdict, v.Reason, d.Status, verdict, reason, status)
		}
	}
	by := func(runs ...string) engagement.RetestRequest { return engagement.RetestRequest{Runs: runs} }
	with := func(c engagement.Condition) wire.RunEnded {
		return wire.RunEnded{State: engagement.RunFinished, ExitCode: new(0), Conditions: []engagement.Condition{c}}
	}
	for reason, run := range map[string]string{
		"seen since":        tooEarly,
		"throttled":         p.scanned("again", cleanEnd, probes("203.0.113.7", engagement.Throttled, 443), mended),
		"blocked":           p.scanned("again", cleanEnd, probes("198.51.100.7", engagement.Blocked, 80), mended),
		"paused":            p.scanned("again", with(engagement.WasPaused), nil, mended),
		"artifacts_cut":     p.scanned("again", with(engagement.ArtifactsWereCut), nil, mended),
		"cut_short":         p.scanned("again", wire.RunEnded{State: engagement.RunCutShort}, nil, mended),
		"command failed":    p.scanned("again", wire.RunEnded{State: engagement.RunFinished, ExitCode: new(1)}, nil, mended),
		"no report shows":   p.scanned("again", cleanEnd, nil),
		"no answer from":    p.scanned("again", cleanEnd, nil, mended),
		"holds no answer":   p.scanned("again", cleanEnd, probes("203.0.113.7", engagement.Allowed, 443), mended),
		"the run's packets": p.scanned("again", cleanEnd, answered("203.0.113.7", 22), mended),
	} {
		retest(by(run), findings.Unverified, reason, engagement.FindingOpen)
	}
	clean := p.scanned("again", with(engagement.OutputWasCut), answered("203.0.113.7", 443), mended)
	retest(by(found, clean), findings.Present, "found again", engagement.FindingOpen)
	retest(engagement.RetestRequest{Runs: []string{clean}, Findings: []string{id}, DryRun: true}, findings.Fixed, "completed", engagement.FindingOpen)
	retest(by(clean, tooEarly), findings.Fixed, "completed", engagement.FindingFixed)

	_, err := s.Retest(t.Context(), owner, "again", by(s.submit("again").ID))
	s.refusedAs(engagement.CodeConflict, err)
}

func TestCoverageComesFromFlows(t *testing.T) {
	s := newStage(t)
	s.begin("cover", "exclude: [203.0.113.9, 203.0.113.10]")
	p := s.puppet("one", 1)
	answered := probes("203.0.113.1", engagement.Allowed, 80, 81, 82, 65535)
	answered[0].ReplyPackets = 1
	resolver := probes("203.0.113.53", engagement.Allowed, 53)
	resolver[0].Origin = "resolver"
	p.scanned("cover", cleanEnd, slices.Concat(answered, resolver, probes("203.0.113.2", engagement.Allowed, 80),
		probes("203.0.113.9", engagement.Blocked, 22), probes("198.51.100.7", engagement.Blocked, 80)))
	p.scanned("cover", wire.RunEnded{State: engagement.RunTimedOut}, slices.Concat(probes("203.0.113.1", engagement.Allowed, 80), probes("203.0.113.2", engagement.Allowed, 80, 443)))
	p.scanned("cover", cleanEnd, slices.Concat(probes("203.0.113.3", engagement.Allowed, 80), probes("203.0.113.3", engagement.Throttled, 81)))
	s.importText("cover", s.fixture("tls-weak.xml")) // a scanner's word covers nothing

	c, err := s.Coverage(t.Context(), owner, "cover")
	if s.ok(err); c.CoverageCounts != (engagement.CoverageCounts{Tested: 1, CutShort: 2, Blocked: 1, Excluded: 1, Untouched: 251}) {
		t.Errorf("the counts are %+v", c.CoverageCounts)
	}
	want := []engagement.HostCoverage{
		{Host: "203.0.113.2", State: engagement.CoverageCutShort, Tested: "80", TestedPorts: 1, CutShort: "443", CutShortPorts: 1},
		{Host: "203.0.113.3", State: engagement.CoverageCutShort, CutShort: "80-81", CutShortPorts: 2},
		{Host: "203.0.113.9", State: engagement.CoverageBlocked, Blocked: "22", BlockedPorts: 1},
		{Host: "203.0.113.1", State: engagement.CoverageTested, Answered: true, Tested: "80-82, 65535", TestedPorts: 4},
		{Host: "198.51.100.7", State: engagement.CoverageBlocked, Blocked: "80", BlockedPorts: 1},
	}
	for i, untried := range []string{"1-79, 81-442, 444-65535", "1-79, 82-65535", "", "1-79, 83-65534"} {
		if untried != "" {
			want[i].Untried, want[i].UntriedPorts = untried+", udp/1-65535, icmp", 2*65535+1-want[i].TestedPorts-want[i].CutShortPorts
		}
	}
	if got := slices.Concat(c.Hosts, c.Outside); !slices.Equal(got, want) {
		t.Errorf("the hosts are\n%+v, want\n%+v", got, want)
	}
}

func TestCleanups(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	s.begin("tidy", "")
	var ids []string
	for _, change := range []string{"made an account", "left a file"} {
		c, err := s.AddCleanup(ctx, owner, "tidy", engagement.CleanupRequest{Target: "203.0.113.5", Change: change})
		s.ok(err)
		ids = append(ids, c.ID)
	}
	_, err := s.AddCleanup(ctx, owner, "tidy", engagement.CleanupRequest{Target: "203.0.113.5", Change: " "})
	s.refusedAs(engagement.CodeInvalid, err)
	_, err = s.CloseEngagement(ctx, owner, "tidy", "")
	s.ok(err)
	done, err := s.FinishCleanup(ctx, owner, ids[0], "it is gone")
	if s.ok(err); done.Done == nil || done.DoneBy != owner.Name {
		t.Errorf("marked done, it is %+v", done)
	}
	_, err = s.FinishCleanup(ctx, owner, ids[0], "")
	s.refusedAs(engagement.CodeConflict, err)
	pending, err := s.Cleanups(ctx, owner, "tidy", engagement.CleanupFilter{Pending: true})
	if s.ok(err); len(pending.Items) != 1 || pending.Items[0].ID != ids[1] {
		t.Errorf("pending: %+v", pending.Items)
	}
}
