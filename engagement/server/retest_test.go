package server

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/engagement/internal/wire"
	"engage/findings"
)

// talked is a connection on which the service said something.
func talked(address string, port int) []engagement.Flow {
	flows := probes(address, engagement.Allowed, port)
	flows[0].ReplyPackets, flows[0].ReplyBytes = 4, 600
	return flows
}

// says plays the run that is queued, which prints the output.
func (p *puppet) says(output string, end wire.RunEnded, flows []engagement.Flow) {
	p.t.Helper()
	job, _ := p.win()
	var counters engagement.Counters
	for i := range flows {
		flows[i].Run = job.Run
		counters.Add(flows[i])
	}
	end.Run = job.Run
	p.report(job.VM,
		wire.Batch{Number: 1, RunStarted: &wire.RunStarted{Run: job.Run}},
		wire.Batch{Number: 2, Output: &wire.Output{Run: job.Run, Stream: engagement.Stdout, Data: []byte(output)}},
		wire.Batch{Number: 3, Traffic: &wire.Traffic{Flows: flows, Counters: &counters, Final: true}},
		wire.Batch{Number: 4, RunEnded: &end}, wire.Batch{Number: 5, VMEnded: &wire.VMEnded{}})
}

// judged waits for a retest's verdicts.
func (s stage) judged(r engagement.Retest) []engagement.Retested {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !r.Done; time.Sleep(10 * time.Millisecond) {
		if r = must(s.RetestInfo(s.t.Context(), owner, r.ID)); time.Now().After(deadline) {
			s.t.Fatalf("the retest is still %+v", r)
		}
	}
	return r.Results
}

var debugCheck = engagement.CheckRequest{
	Recheck: findings.Recheck{Argv: []string{"sh", "debug.sh"}, Present: findings.Sign{Output: "^debug on$"}, Gone: findings.Sign{Output: "^debug off$"}},
	Upload:  []engagement.File{{Path: "debug.sh", Data: []byte(`curl "$URL"`)}},
}

func (s stage) checkedFinding(name string, targets ...string) string {
	f := must(s.AddFinding(s.t.Context(), owner, name, engagement.FindingRequest{Title: "Debugging is on", Severity: findings.High, Targets: targets, Description: "It is **on**."}))
	return must(s.SetCheck(s.t.Context(), owner, f.ID, debugCheck)).ID
}

func TestAChecksVerdicts(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	s.begin("shop", "")
	p := s.puppet("one", 1)
	id := s.checkedFinding("shop", "http://203.0.113.7/debug")
	replies := func(packets, bytes int64) []engagement.Flow {
		flows := talked("203.0.113.7", 80)
		flows[0].ReplyPackets, flows[0].ReplyBytes = packets, bytes
		return flows
	}
	for _, c := range []struct {
		output  string
		end     wire.RunEnded
		flows   []engagement.Flow
		dry     bool
		verdict findings.Verdict
		reason  string
		status  engagement.FindingStatus
	}{
		{"debug on\r\ndebug off\n", cleanEnd, replies(4, 600), false, findings.Present, "debug on", "open"},
		{"debug on\n", cleanEnd, nil, false, findings.Unverified, "did not reach", "open"},
		{"debug off\n", cleanEnd, replies(2, 80), false, findings.Unverified, "did not reach", "open"}, // resets
		{"debug off\n", cleanEnd, replies(1, 88), false, findings.Unverified, "did not reach", "open"}, // an ICMP error
		{"debug off\n", cleanEnd, talked("203.0.113.7", 22), false, findings.Unverified, "did not reach", "open"},
		{"502\n", cleanEnd, replies(4, 600), false, findings.Unverified, "neither", "open"},
		{"debug off\n", wire.RunEnded{State: engagement.RunFinished, ExitCode: new(28)}, replies(4, 600), false, findings.Unverified, "failed", "open"},
		{"debug off\n", wire.RunEnded{State: engagement.RunTimedOut}, replies(4, 600), false, findings.Unverified, "timed_out", "open"},
		{"debug off\n", cleanEnd, append(replies(4, 600), probes("203.0.113.7", engagement.Throttled, 80)...), false, findings.Unverified, "throttled", "open"},
		{"debug off\n", cleanEnd, replies(4, 600), true, findings.Fixed, "debug off", "open"},
		{"debug off\n", cleanEnd, replies(4, 600), false, findings.Fixed, "debug off", "fixed"},
		{"debug on\n", cleanEnd, replies(4, 600), false, findings.Present, "debug on", "open"},
	} {
		r := must(s.StartRetest(ctx, owner, "shop", engagement.CheckOrder{Findings: []string{id}, DryRun: c.dry}))
		if run := must(s.Run(ctx, owner, r.Runs[0])); r.Done || run.Env["URL"] != "http://203.0.113.7/debug" || run.Env["PORT"] != "80" {
			t.Fatalf("%+v queued %+v", r, run)
		}
		p.says(c.output, c.end, c.flows)
		v, status := s.judged(r)[0], must(s.Finding(ctx, owner, id)).Status
		if v.Verdict != c.verdict || !strings.Contains(v.Reason, c.reason) || status != c.status {
			t.Errorf("%q gives %s (%s) and the status %s, want %s (%s) and %s", c.output, v.Verdict, v.Reason, status, c.verdict, c.reason, c.status)
		}
	}

	t.Run("every place counts", func(t *testing.T) {
		must(s.EditFinding(ctx, owner, id, engagement.FindingEdit{AddTargets: []string{"http://198.51.100.7/debug"}}))
		r := must(s.StartRetest(ctx, owner, "shop", engagement.CheckOrder{}))
		p.says("debug off\n", cleanEnd, replies(4, 600))
		if v := s.judged(r)[0]; len(r.Runs) != 1 || v.Verdict != findings.Unverified || !strings.Contains(v.Reason, "outside the scope") {
			t.Errorf("the runs %v gave %+v", r.Runs, v)
		}
	})
	t.Run("weaknesses of one service share engage's own check", func(t *testing.T) {
		p.scanned("shop", cleanEnd, nil, s.fixture("tls-weak.xml"))
		var ids []string
		for _, f := range s.found("shop", engagement.FindingFilter{Text: "ssl-enum-ciphers"}) {
			ids = append(ids, f.ID)
		}
		for _, c := range []struct {
			report  string
			verdict findings.Verdict
		}{{s.fixture("tls-weak.xml"), findings.Present}, {"", findings.Unverified}, {s.fixture("tls-mended.xml"), findings.Fixed}} {
			r := must(s.StartRetest(ctx, owner, "shop", engagement.CheckOrder{Findings: ids}))
			p.play(cleanEnd, talked("203.0.113.7", 443), c.report)
			if got := s.judged(r); len(r.Runs) != 1 || len(got) != 4 || slices.ContainsFunc(got, func(v engagement.Retested) bool { return v.Verdict != c.verdict }) {
				t.Errorf("the runs %v gave %+v, want all %s", r.Runs, got, c.verdict)
			}
		}
	})
	t.Run("it passes the gate", func(t *testing.T) {
		frugal := s.holder(engagement.TokenRequest{Role: engagement.Agent, Budget: engagement.Budget{Runs: 1}})
		s.refusedAs(engagement.CodeForbidden, failure(s.SetCheck(ctx, frugal, id, engagement.CheckRequest{Recheck: debugCheck.Recheck})))
		must(s.StartRetest(ctx, frugal, "shop", engagement.CheckOrder{Findings: []string{id}}))
		p.says("debug on\n", cleanEnd, nil)
		s.refusedAs(engagement.CodeBudget, failure(s.StartRetest(ctx, frugal, "shop", engagement.CheckOrder{Findings: []string{id}})))
		must(s.SetSecret(ctx, owner, "shop", "KEY", engagement.SecretRequest{Value: []byte("hunter2-hunter2")}))
		leaky := debugCheck
		leaky.Argv = []string{"curl", "-u", "admin:hunter2-hunter2"}
		s.refusedAs(engagement.CodeInvalid, failure(s.SetCheck(ctx, owner, id, leaky)))
		must(s.Pause(ctx, owner, "shop", ""))
		s.refusedAs(engagement.CodePaused, failure(s.StartRetest(ctx, owner, "shop", engagement.CheckOrder{})))
	})
}

func TestAFollowOn(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	s.begin("shop", "")
	p := s.puppet("one", 1)
	id, picture := s.checkedFinding("shop", "http://203.0.113.7/debug"), screenshot(40)
	must(s.Attach(ctx, owner, id, engagement.AttachmentRequest{Name: "debug.png", Caption: "On"}, bytes.NewReader(picture)))
	s.importText("shop", nucleiLine("a", "low", "203.0.113.1")+nucleiLine("b", "low", "203.0.113.1")+nucleiLine("c", "low", "203.0.113.1"))
	scanned := s.found("shop", engagement.FindingFilter{Text: "title of"})
	must(s.Triage(ctx, owner, scanned[0].ID, engagement.Triage{Status: engagement.FindingFalsePositive, Note: "A banner only."}))
	must(s.MergeFindings(ctx, owner, scanned[1].ID, engagement.MergeRequest{Findings: []string{scanned[2].ID}}))
	must(s.CloseEngagement(ctx, owner, "shop", ""))
	s.refusedAs(engagement.CodeClosed, failure(s.StartRetest(ctx, owner, "shop", engagement.CheckOrder{})))

	s.begin("again", "follows: shop")
	d := must(s.Finding(ctx, owner, id+".2"))
	if d.Engagement != "again" || d.Description != "It is **on**." || d.Earlier.From != "shop" || len(d.History) != 2 || d.Attachments[0].Caption != "On" {
		t.Errorf("the copy is %+v", d)
	}
	if continued := must(s.Finding(ctx, owner, id)).Continued; continued["again"] != d.ID {
		t.Errorf("the first leads to %v", continued)
	}
	again := s.importText("again", nucleiLine("a", "low", "203.0.113.1")+nucleiLine("c", "low", "203.0.113.1"))
	if list := s.found("again", engagement.FindingFilter{Text: "title of"}); again.NewFindings != 0 || len(list) != 2 ||
		list[0].Status != engagement.FindingFalsePositive || !slices.Equal(list[1].Merged, []string{scanned[2].ID + ".2"}) {
		t.Errorf("a later scan gave %+v, and left %+v", again, list)
	}

	// The follow-on has all that it needs.
	must(s.Purge(ctx, owner, "shop", ""))
	if _, file, err := s.AttachmentFile(ctx, owner, d.Attachments[0].ID); err != nil || !bytes.Equal(must(io.ReadAll(file)), picture) {
		t.Errorf("the picture is lost: %v", err)
	}
	r := must(s.StartRetest(ctx, owner, "again", engagement.CheckOrder{Findings: []string{id}}))
	p.says("debug off\n", cleanEnd, talked("203.0.113.7", 80))
	if v := s.judged(r)[0]; v.Verdict != findings.Fixed || v.FirstID != id {
		t.Errorf("the retest gave %+v", v)
	}
	for _, name := range []string{"shop", "none"} {
		s.refusedAs(engagement.CodeScopeRefused, failure(s.Start(ctx, owner, engagement.ScopeFile{Scope: "name: third\nfollows: " + name + "\nauthorization: {reference: T-1}\ntargets: [203.0.113.7]"})))
	}
	s.begin("third", "follows: again")
	if f := must(s.Finding(ctx, owner, id+".3")); f.Status != engagement.FindingFixed {
		t.Errorf("in a third engagement it is %+v", f)
	}
}

func TestTheTestersFilesAreEvidence(t *testing.T) {
	d, ctx := newDoor(t, engagement.Operator, engagement.VMRequest{}), t.Context()
	const secret, words, script = "hunter2-hunter2", "admin\nbackup.sql\n", "echo copied\n"
	must(d.SetSecret(ctx, owner, "e", "KEY", engagement.SecretRequest{Value: []byte(secret)}))
	req := doorCommand
	req.Files = []engagement.File{{Path: "lists/words.txt", Data: []byte(words), Executable: true}, {Path: "empty"}}
	first := must(d.Submit(ctx, d.caller, "e", engagement.RunRequest{ExecRequest: req}))
	again := must(d.Rerun(ctx, d.caller, first.ID, engagement.RerunRequest{}))
	if files := must(d.db.Run(ctx, again.ID)).Files; again.VM == first.VM || len(files) != 2 || !slices.Equal(files, must(d.db.Run(ctx, first.ID)).Files) {
		t.Errorf("the rerun has the VM %s and the files %+v", again.VM, files)
	}
	d.refusedAs(engagement.CodeInvalid, failure(d.Rerun(ctx, d.caller, d.shell, engagement.RerunRequest{})))

	var archive bytes.Buffer
	packer, large := tar.NewWriter(&archive), strings.Repeat("x", 16<<20+1)
	for name, text := range map[string]string{"probe.sh": script, "login": secret, "large.txt": large} {
		d.ok(packer.WriteHeader(&tar.Header{Name: name, Size: int64(len(text))}))
		must(io.WriteString(packer, text))
	}
	d.ok(packer.Close())
	d.stay()
	d.ok(d.CopyIn(ctx, d.caller, d.vm, engagement.Copy{Path: "/opt"}, &archive))
	d.ok(d.CopyIn(ctx, d.caller, d.vm, engagement.Copy{Path: "/opt/one", File: true}, strings.NewReader("one file")))

	bundle := string(must(io.ReadAll(must(gzip.NewReader(must(d.Bundle(ctx, owner, "e")))))))
	must(evidence.Verify(strings.NewReader(bundle), evidence.Options{}))
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	piece := func(text string) string { return `{"piece":"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"}` }
	for text, times := range map[string]int{
		piece(words): 1, `"path":"/engage/lists/words.txt"`: 2,
		piece(script): 1, fmt.Sprintf(`{"path":"/opt/probe.sh","size":12,"sha256":%q,"kept":true}`, hash(script)): 1,
		fmt.Sprintf(`{"path":"/opt/large.txt","size":16777217,"sha256":%q,"kept":false}`, hash(large)): 1,
		piece("one file"): 1, `"path":"/opt/one"`: 1,
		piece(secret): 0, hash(secret): 0, `"redacted":true`: 1,
	} {
		if got := strings.Count(bundle, text); got != times {
			t.Errorf("the bundle has %s %d times, want %d", text, got, times)
		}
	}
}

func TestAnExportIsReadBack(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	s.begin("shop", "")
	s.importText("shop", s.fixture("tls-weak.xml"))
	tls := s.found("shop", engagement.FindingFilter{Text: "TLS 1.0"})[0].ID
	must(s.EditFinding(ctx, owner, tls, engagement.FindingEdit{Title: new("Old TLS"), Severity: findings.Low, Impact: new(strings.Repeat("Long. ", 3000))}))
	must(s.Triage(ctx, owner, tls, engagement.Triage{Status: engagement.FindingAccepted}))
	must(s.SetCheck(ctx, owner, s.checkedFinding("shop", "http://203.0.113.7/a", "http://203.0.113.7/b"), engagement.CheckRequest{Recheck: debugCheck.Recheck}))
	masked := engagement.CheckRequest{Recheck: debugCheck.Recheck}
	masked.Argv = []string{"curl", "-H", "Cookie: session=abcdef0123456789"}
	must(s.SetCheck(ctx, owner, s.found("shop", engagement.FindingFilter{Text: "TLS 1.1"})[0].ID, masked))
	export := func(name string) string {
		return string(must(s.Export(ctx, owner, name, "json", engagement.FindingFilter{})))
	}
	first := export("shop")
	if strings.Count(first, `"recheck"`) != 1 {
		t.Errorf("want only the check without a cookie in %s", first)
	}

	s.begin("again", "")
	if got := s.importText("again", first); got.NewFindings != 7 || len(got.Warnings) > 0 || export("again") != first {
		t.Errorf("the import gave %+v, and then the export\n%s\nwant\n%s", got, export("again"), first)
	}
	if got := s.importText("shop", first); got.NewFindings != 0 || export("shop") != first {
		t.Errorf("its own export changed an engagement: %+v", got)
	}
	got := s.importText("again", s.fixture("tls-weak.xml"))
	if d := must(s.Finding(ctx, owner, tls+".2")); got.NewFindings != 0 || d.Title != "Old TLS" || d.Severity != findings.Low || !d.Checks[0].Own {
		t.Errorf("a scan gave %+v, and left %+v", got, d)
	}

	old := s.fixture("written/export-0.1.0.json")
	s.begin("guest", "")
	s.puppet("one", 1).scanned("guest", cleanEnd, nil, old)
	if f := s.found("guest", engagement.FindingFilter{Text: "TLS"})[0]; f.Status != engagement.FindingOpen || strings.HasPrefix(f.ID, "find-y3p2b5byrvwc") {
		t.Errorf("a guest's file gave %+v", f)
	}
	s.begin("old", "")
	s.importText("old", old)
	s.importText("old", s.fixture("tls-weak.xml"))
	if list := s.found("old", engagement.FindingFilter{Text: "TLS 1.0"}); len(list) != 1 || list[0].ID != "find-y3p2b5byrvwc" || list[0].Status != engagement.FindingAccepted {
		t.Errorf("the export of 0.1.0 gave %+v", list)
	}
}

func TestTheReportShowsApprovalsAndTheScopesHash(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	file := engagement.ScopeFile{Scope: "name: e\nauthorization: {reference: T-1}\ntargets: [{host: 203.0.113.4, approval: true}, {host: 203.0.113.5, approval: true}]"}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(file.Scope)))
	if review := must(s.ReviewScope(ctx, owner, engagement.ReviewRequest{Scope: file.Scope})); review.SHA256 != hash {
		t.Errorf("the review has the hash %s, want %s", review.SHA256, hash)
	}
	must(s.Start(ctx, owner, file))
	asker := s.holder(engagement.TokenRequest{Name: "scout", Role: engagement.Agent})
	must(s.Approve(ctx, owner, must(s.RequestApproval(ctx, asker, "e", engagement.ApprovalRequest{Target: "203.0.113.4", Reason: "it holds the shop"})).ID, engagement.Answer{}))
	must(s.Deny(ctx, owner, must(s.RequestApproval(ctx, asker, "e", engagement.ApprovalRequest{Target: "203.0.113.5", Reason: "just curious"})).ID, engagement.Answer{}))
	report := string(must(s.Report(ctx, owner, "e", engagement.ReportRequest{Format: "markdown"})))
	for _, want := range []string{hash, `203\.0\.113\.4.*\| it holds the shop \| by .*scout.*\| granted by owner`, `203\.0\.113\.5.*\| just curious \| by .*scout.*\| denied by owner`} {
		if !regexp.MustCompile(want).MatchString(report) {
			t.Errorf("no %s in\n%s", want, report)
		}
	}
}
