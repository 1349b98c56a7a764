package server

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/findings"
)

func (s stage) fixture(name string) string {
	s.t.Helper()
	data, err := os.ReadFile("../../findings/testdata/" + name)
	s.ok(err)
	return string(data)
}

func (s stage) importText(name, report string) engagement.Import {
	s.t.Helper()
	result, err := s.Import(s.t.Context(), owner, name, "report", strings.NewReader(report))
	s.ok(err)
	return result
}

func (s stage) found(name string, f engagement.FindingFilter) []engagement.Finding {
	s.t.Helper()
	list, err := s.AllFindings(s.t.Context(), owner, name, f)
	s.ok(err)
	return list
}

// logged returns the kinds of an engagement's events.
func (s stage) logged(name string) (kinds []string) {
	s.t.Helper()
	page, err := s.Events(s.t.Context(), owner, name, engagement.EventFilter{Paging: engagement.Paging{Limit: 5000}}, 0)
	s.ok(err)
	for _, e := range page.Items {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

func timesIn(kinds []string, kind string) int {
	return len(slices.DeleteFunc(slices.Clone(kinds), func(k string) bool { return k != kind }))
}

func (s stage) refusedAs(code engagement.Code, err error) {
	s.t.Helper()
	if engagement.CodeOf(err) != code {
		s.t.Errorf("got %v, want a refusal as %s", err, code)
	}
}

// scanned plays a whole run that sends flows, leaves files and ends as end says.
func (p *puppet) scanned(name string, end wire.RunEnded, flows []engagement.Flow, files ...string) string {
	p.t.Helper()
	p.submit(name)
	return p.play(end, flows, files...)
}

// play is scanned for the run that is queued.
func (p *puppet) play(end wire.RunEnded, flows []engagement.Flow, files ...string) string {
	p.t.Helper()
	job, _ := p.win()
	return p.jobEnds(job, end, flows, files...)
}

func (p *puppet) jobEnds(job wire.Job, end wire.RunEnded, flows []engagement.Flow, files ...string) string {
	p.t.Helper()
	batches := []wire.Batch{{RunStarted: &wire.RunStarted{Run: job.Run}}}
	var counters engagement.Counters
	for i := range flows {
		flows[i].Run = job.Run
		counters.Add(flows[i])
	}
	batches = append(batches, wire.Batch{Traffic: &wire.Traffic{Flows: flows, Counters: &counters, Final: true}})
	for i, file := range files {
		if file != "" {
			batches = append(batches, wire.Batch{Part: &wire.ArtifactPart{Run: job.Run, Index: i, Data: []byte(file)}})
		}
		end.Artifacts = append(end.Artifacts, engagement.Artifact{Name: fmt.Sprint("file", i), Size: int64(len(file)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(file)))})
	}
	end.Run = job.Run
	batches = append(batches, wire.Batch{RunEnded: &end}, wire.Batch{VMEnded: &wire.VMEnded{}})
	for i := range batches {
		batches[i].Number = int64(i + 1)
	}
	p.report(job.VM, batches...)
	return job.Run
}

var cleanEnd = wire.RunEnded{State: engagement.RunFinished, ExitCode: new(0)}

func probes(address string, fate engagement.Fate, ports ...int) (flows []engagement.Flow) {
	for _, port := range ports {
		flows = append(flows, engagement.Flow{
			First: txn.Now(), Last: txn.Now(), Address: netip.MustParseAddr(address), Port: port, Protocol: "tcp", Origin: "guest", Verdict: fate, Revision: 1, Packets: 1,
		})
		if fate == engagement.Allowed {
			flows[len(flows)-1].NATAddress = witnessedSource
		}
	}
	return flows
}

func nucleiLine(template, severity, host string) string {
	return fmt.Sprintf(`{"template-id":%q,"info":{"name":"Title of %[1]s","severity":%q},"type":"tcp","host":"%s:443","matched-at":"%[3]s:443"}`+"\n", template, severity, host)
}

func TestImports(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	s.begin("in", "exclude: [{host: 203.0.113.7, ports: [22]}]")
	weak := s.fixture("tls-weak.xml")
	first := s.importText("in", weak)
	if first.NewHosts != 1 || first.NewServices != 2 || first.NewFindings != 6 || first.OutOfScope != 2 || first.Repeated {
		t.Errorf("the first import gave %+v", first)
	}
	raw, err := s.SourceFile(ctx, owner, first.ID)
	if s.ok(err); iotest.TestReader(raw, []byte(weak)) != nil {
		t.Error("the file was not kept as it came")
	}

	everything := func() []any {
		hosts, err := s.Hosts(ctx, owner, "in", engagement.AssetFilter{})
		s.ok(err)
		services, err := s.AllServices(ctx, owner, "in", "")
		s.ok(err)
		sources, err := s.Sources(ctx, owner, "in", engagement.TextFilter{})
		s.ok(err)
		return []any{hosts, services, sources, s.found("in", engagement.FindingFilter{}), s.logged("in")}
	}
	before := everything()
	if again := s.importText("in", weak); !again.Repeated || again.ID != first.ID {
		t.Errorf("the second import gave %+v", again)
	}
	for _, bad := range []io.Reader{strings.NewReader("hello"), io.MultiReader(strings.NewReader(weak+" "), iotest.ErrReader(io.ErrUnexpectedEOF))} {
		_, err := s.Import(ctx, owner, "in", "bad", bad)
		s.refusedAs(engagement.CodeInvalid, err)
	}
	if after := everything(); !reflect.DeepEqual(before, after) {
		t.Errorf("repeated and refused imports changed\n%+v\nto\n%+v", before, after)
	}

	if later := s.importText("in", weak+"\n"); later.Repeated || later.NewHosts+later.NewServices+later.NewFindings != 0 {
		t.Errorf("another file with the same records gave %+v", later)
	}
	if other := s.importText("in", strings.ReplaceAll(weak, "203.0.113.7", "203.0.113.8")); other.NewFindings != 6 || other.OutOfScope != 0 {
		t.Errorf("the same findings on another host gave %+v", other)
	}
	if cut := s.importText("in", nucleiLine("a", "high", "203.0.113.1")+`{"template-id":`); !cut.Partial || cut.NewFindings != 1 || len(cut.Warnings) == 0 {
		t.Errorf("a report that is cut off gave %+v", cut)
	}
	var racing sync.WaitGroup
	var ids [3]string
	for i := range ids {
		racing.Go(func() {
			result, _ := s.Import(ctx, owner, "in", "same", strings.NewReader(nucleiLine("b", "critical", "203.0.113.1")))
			ids[i] = result.ID
		})
	}
	if racing.Wait(); ids[0] == "" || ids[0] != ids[1] || ids[1] != ids[2] {
		t.Errorf("one file imported three times at once became %q", ids)
	}
	if n := timesIn(s.logged("in"), "finding.found"); n != 2 {
		t.Errorf("%d findings were announced, want the high one and the critical one", n)
	}

	outside := func() (n int) {
		return len(slices.DeleteFunc(s.found("in", engagement.FindingFilter{}), func(f engagement.Finding) bool { return !f.OutOfScope }))
	}
	if outside() != 1 {
		t.Errorf("%d findings are flagged, want that on the excluded port", outside())
	}
	for _, targets := range []string{"203.0.113.0/24", "203.0.113.1, 203.0.113.7"} {
		_, err = s.Amend(ctx, owner, "in", engagement.ScopeFile{Scope: "name: in\nauthorization: {reference: T-1}\ntargets: [" + targets + "]"})
		if s.ok(err); outside() != 0 {
			t.Errorf("with the targets %s, %d findings are flagged", targets, outside())
		}
	}

	_, err = s.CloseEngagement(ctx, owner, "in", "")
	s.ok(err)
	s.importText("in", nucleiLine("c", "low", "203.0.113.1"))
	purge, err := s.Purge(ctx, owner, "in", "")
	if s.ok(err); len(s.found("in", engagement.FindingFilter{})) != 0 {
		t.Errorf("findings outlived the purge %+v", purge)
	}
	_, err = s.Import(ctx, owner, "in", "late", strings.NewReader(weak))
	s.refusedAs(engagement.CodeClosed, err)
}

func TestEveryArtifactIsRead(t *testing.T) {
	s := newStage(t)
	s.begin("runs", "")
	p := s.puppet("one", 1)
	id := p.scanned("runs", cleanEnd, nil, "", "notes", " \n", s.fixture("tls-weak.xml"), nucleiLine("a", "high", "203.0.113.1")+"{")
	var warned []string
	for _, artifact := range s.wantState(id, engagement.RunFinished).Artifacts {
		if len(artifact.Warnings) > 0 {
			warned = append(warned, artifact.Name)
		}
	}
	if !slices.Equal(warned, []string{"file4"}) {
		t.Errorf("there are warnings about %q, want only the one that is cut off", warned)
	}

	second := p.scanned("runs", cleanEnd, nil, nucleiLine("a", "high", "203.0.113.1")+nucleiLine("b", "low", "203.0.113.1"))
	list := s.found("runs", engagement.FindingFilter{Run: second, BySeverity: true})
	if len(list) != 2 || list[0].Run != id || list[1].Run != second || !list[0].LastSeen.After(list[0].FirstSeen) {
		t.Fatalf("the second run saw %+v", list)
	}
	d, err := s.Finding(t.Context(), owner, list[0].ID)
	if s.ok(err); len(d.Sources) != 2 || len(d.Path) != 1 || d.Path[0].Runs[0].ID != id {
		t.Errorf("its sources are %+v and its path %+v", d.Sources, d.Path)
	}
	diff, err := s.Compare(t.Context(), owner, id, second)
	if s.ok(err); len(diff.Findings.New) != 1 || len(diff.Findings.Both) != 1 || len(diff.Findings.Gone) != 6 || len(diff.Services.Gone) != 2 {
		t.Errorf("the runs differ by %+v", diff)
	}
	s.begin("next", "")
	s.importText("next", s.fixture("tls-mended.xml"))
	diff, err = s.Compare(t.Context(), owner, "runs", "next")
	if s.ok(err); !slices.ContainsFunc(diff.Findings.Gone, func(f engagement.Finding) bool { return f.Title == "TLS 1.0 is accepted" }) || len(diff.Services.Both) == 0 {
		t.Errorf("the engagements differ by %+v", diff)
	}
	stranger := engagement.Actor{Name: "stranger", Roles: map[string]engagement.Role{"eng-other": engagement.Operator}}
	_, err = s.Compare(t.Context(), stranger, id, "next")
	s.refusedAs(engagement.CodeNotFound, err)
}

func TestFindingFilters(t *testing.T) {
	s := newStage(t)
	s.begin("list", "")
	s.importText("list", nucleiLine("a", "low", "203.0.113.1")+nucleiLine("b", "critical", "203.0.113.200")+
		nucleiLine("c", "info", "shop.example.com")+nucleiLine("d", "critical", "203.0.113.1")+nucleiLine("e%", "medium", "[2001:db8::1]"))
	_, err := s.Triage(t.Context(), owner, s.found("list", engagement.FindingFilter{})[0].ID, engagement.Triage{Status: engagement.FindingAccepted, Severity: findings.High})
	s.ok(err)
	type filter = engagement.FindingFilter
	for _, c := range []struct {
		filter filter
		want   string
	}{
		{filter{}, "a b c d e%"},
		{filter{BySeverity: true}, "b d a e% c"},
		{filter{BySeverity: true, Paging: engagement.Paging{Newest: true}}, "d b a e% c"},
		{filter{Severity: []string{"High,critical"}}, "a b d"},
		{filter{Severity: []string{"low"}}, ""},
		{filter{Status: []string{"accepted", "fixed"}}, "a"},
		{filter{Host: "203.0.113.1"}, "a d"},
		{filter{Host: "203.0.113.128/25"}, "b"},
		{filter{Host: "2001:DB8::1"}, "e%"},
		{filter{Host: "Shop.Example.com."}, "c"},
		{filter{Text: "TITLE OF D"}, "d"},
		{filter{Text: "%"}, "e%"},
		{filter{Run: "run-none"}, ""},
	} {
		var got []string
		for c.filter.Limit = 2; ; {
			page, err := s.Findings(t.Context(), owner, "list", c.filter)
			s.ok(err)
			for _, f := range page.Items {
				got = append(got, f.Check)
			}
			if c.filter.Cursor = page.Next; page.Next == "" {
				break
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gave %q, want %q", c.filter, got, c.want)
		}
	}
	for _, bad := range []filter{{Severity: []string{"dire"}}, {Status: []string{"gone"}}, {Host: "203.0.113.1:443"}, {Text: "\x00"}} {
		_, err := s.Findings(t.Context(), owner, "list", bad)
		if refusal, ok := errors.AsType[*engagement.Refusal](err); !ok || refusal.Code != engagement.CodeInvalid {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}
