package server

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

var longAgo = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

// scanAt is nmap's report of one flaw on a service of some version.
func scanAt(at time.Time, version, score string) string {
	return fmt.Sprintf(`<nmaprun start="%d"><host><address addr="203.0.113.7"/><ports><port protocol="tcp" portid="22"><state state="open"/>
<service name="ssh" product="exampled" version=%q method="probed"/><script id="vulners" output="x"><table key="exampled %[2]s">
<table><elem key="id">CVE-2099-0001</elem><elem key="cvss">%s</elem></table></table></script></port></ports></host><runstats/></nmaprun>`, at.Unix(), version, score)
}

func (s stage) onlyFinding(name string) engagement.FindingDetail {
	s.t.Helper()
	list := s.found(name, engagement.FindingFilter{})
	if len(list) != 1 {
		s.t.Fatalf("there are %d findings, want one: %+v", len(list), list)
	}
	d, err := s.Finding(s.t.Context(), owner, list[0].ID)
	s.ok(err)
	return d
}

func TestAnOlderScanImportedLater(t *testing.T) {
	s := newStage(t)
	s.begin("old", "")
	today := time.Now().UTC().Truncate(time.Second)
	oldest, recent, yesterday := today.AddDate(0, -2, 0), today.AddDate(0, 0, -7), today.AddDate(0, 0, -1)
	s.importText("old", scanAt(recent, "2.0", "9.8"))
	_, err := s.Triage(t.Context(), owner, s.onlyFinding("old").ID, engagement.Triage{Status: engagement.FindingFixed})
	s.ok(err)

	result := s.importText("old", scanAt(oldest, "1.0", "3.1"))
	d := s.onlyFinding("old")
	if result.Reopened != 0 || d.Status != engagement.FindingFixed {
		t.Errorf("an older scan left it %s", d.Status)
	}
	if d.Severity != findings.Critical || !strings.Contains(d.Evidence, "2.0") {
		t.Errorf("an older scan left it %s, with the evidence %q", d.Severity, d.Evidence)
	}
	if !d.FirstSeen.Equal(oldest) || !d.LastSeen.Equal(recent) {
		t.Errorf("it was seen from %v to %v, want from %v to %v", d.FirstSeen, d.LastSeen, oldest, recent)
	}
	services, err := s.AllServices(t.Context(), owner, "old", "")
	if s.ok(err); services[0].Version != "2.0" || !services[0].FirstSeen.Equal(oldest) || !services[0].LastSeen.Equal(recent) {
		t.Errorf("an older scan left the service as %+v", services[0])
	}

	s.importText("old", scanAt(yesterday, "2.1", "7.5"))
	if d := s.onlyFinding("old"); d.Status != engagement.FindingFixed || d.Severity != findings.High {
		t.Errorf("the newest scan, from before the fix, left it %s and %s", d.Status, d.Severity)
	}
	var sightings []string
	for _, o := range s.onlyFinding("old").Sightings {
		sightings = append(sightings, fmt.Sprint(o.Seen, o.Severity))
	}
	if want := []string{fmt.Sprint(yesterday, findings.High), fmt.Sprint(recent, findings.Critical), fmt.Sprint(oldest, findings.Low)}; !reflect.DeepEqual(sightings, want) {
		t.Errorf("its sightings are %q, want %q", sightings, want)
	}
	if result := s.importText("old", scanAt(today.AddDate(1, 0, 0), "2.1", "7.5")); result.Reopened != 1 || s.onlyFinding("old").LastSeen.After(time.Now()) {
		t.Errorf("a scan whose clock is ahead gave %+v, and was seen at %v", result, s.onlyFinding("old").LastSeen)
	}

	s.begin("late", "")
	s.importText("late", s.fixture("written/sslyze.json"))
	if seen := s.onlyFinding("late").LastSeen; !seen.Truncate(time.Second).Equal(longAgo) {
		t.Errorf("a report that ends with its date was seen at %v", seen)
	}

	s.begin("guest", "")
	s.puppet("one", 1).scanned("guest", cleanEnd, nil, scanAt(longAgo, "1.0", "3.1"))
	if seen := s.onlyFinding("guest").FirstSeen; seen.Before(today) {
		t.Errorf("a guest dated its run's finding to %v", seen)
	}
}

func TestAnImportIsToldWhatItsReportLacks(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	s.begin("told", "")
	send := func(req engagement.ImportRequest) (engagement.Import, error) {
		return s.ImportScan(ctx, owner, "told", req, strings.NewReader("/.git/HEAD (Status: 200) [Size: 21]\n"))
	}
	for want, req := range map[string]engagement.ImportRequest{
		"give the target": {}, "is no target": {Target: "203.0.113.0/24"}, "in the future": {Target: "203.0.113.7", ScannedAt: time.Now().Add(time.Hour)},
	} {
		_, err := send(req)
		if s.refusedAs(engagement.CodeInvalid, err); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gave %v", req, err)
		}
	}
	for i, target := range []string{"http://203.0.113.7/", "http://203.0.113.8/", "http://203.0.113.7/"} {
		result, err := send(engagement.ImportRequest{Target: target, ScannedAt: longAgo})
		if s.ok(err); result.Repeated != (i == 2) {
			t.Errorf("import %d gave %+v", i, result)
		}
	}
	if list := s.found("told", engagement.FindingFilter{}); len(list) != 2 || list[1].Address != "203.0.113.8" || !list[1].FirstSeen.Equal(longAgo) {
		t.Errorf("the findings are %+v", list)
	}

	p := s.puppet("one", 1)
	argv := strings.Fields("gobuster dir -w words -u https://203.0.113.9/ -o /engage/out/file0")
	_, err := s.Submit(ctx, owner, "told", engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: argv}}})
	s.ok(err)
	run := p.play(cleanEnd, nil, s.fixture("lab/gobuster.txt"))
	services, err := s.AllServices(ctx, owner, "told", run)
	if s.ok(err); len(services) != 1 || services[0].Endpoint() != "203.0.113.9:443/tcp" || len(services[0].Paths) != 3 {
		t.Errorf("a run's report, which names no host, gave %+v", services)
	}
}

// The row is as version 0.1 stored one of two logins.
func TestAFindingOfTheFirstReleaseKeepsItsID(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	s.begin("kept", "")
	e, err := s.db.EngagementNamed(ctx, "kept")
	s.ok(err)
	doc := findings.Finding{Tool: "nuclei", Check: "default-login", Location: "http://203.0.113.7/login", Asset: findings.Asset{Address: "203.0.113.7", Port: 80}}.Normal()
	s.ok(s.db.Edit(ctx, owner, e.ID, func(tx *txn.Tx) error {
		return tx.AddFinding(ctx, &inventory.Finding{ID: "find-old", EngagementID: e.ID, Doc: doc, Severity: doc.Severity, Sighting: engagement.Sighting{FirstSeen: longAgo}})
	}))
	for i, report := range []string{fmt.Sprintf(login, "admin"), fmt.Sprintf(login, "guest") + fmt.Sprintf(login, "admin")} {
		s.importText("kept", report)
		list := s.found("kept", engagement.FindingFilter{})
		if len(list) != i+1 || list[0].ID != "find-old" || !list[0].FirstSeen.Equal(longAgo) || !strings.Contains(list[0].Evidence, "admin") {
			t.Errorf("after scan %d the findings are %+v", i, list)
		}
	}
}

func TestAnInterruptedImportLeavesNothing(t *testing.T) {
	s := newStage(t)
	ctx := t.Context()
	s.begin("whole", "")
	conn, err := pgx.Connect(ctx, s.config.Postgres)
	s.ok(err)
	defer conn.Close(ctx)
	sql := func(statements string) {
		_, err := conn.Exec(ctx, statements)
		s.ok(err)
	}
	var report strings.Builder
	for i := range 1200 {
		report.WriteString(nucleiLine(fmt.Sprint("t", i), "high", "203.0.113.1"))
	}
	everything := func() []any {
		sources, err := s.Sources(ctx, owner, "whole", engagement.TextFilter{})
		s.ok(err)
		return []any{sources.Items, len(s.found("whole", engagement.FindingFilter{})), timesIn(s.logged("whole"), "finding.found")}
	}
	before := everything()
	// The connection dies when most of the report has been written.
	sql(`CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END';
		CREATE TRIGGER die BEFORE INSERT ON findings FOR EACH ROW WHEN (NEW.title = 'Title of t1100') EXECUTE FUNCTION die()`)
	_, err = s.Import(ctx, owner, "whole", "report", strings.NewReader(report.String()))
	if s.refusedAs(engagement.CodeUnavailable, err); !strings.Contains(fmt.Sprint(err), "import the file again") {
		t.Errorf("the error is %q, and does not say what to do", err)
	}
	if after := everything(); !reflect.DeepEqual(before, after) {
		t.Errorf("the sources, findings and events went from %v to %v", before, after)
	}

	// Now it stalls there. A brake must not wait for it, nor for those who do.
	sql(`CREATE OR REPLACE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1100); RETURN NEW; END';
		SELECT pg_advisory_lock(1100)`)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		if again, err := s.Import(ctx, owner, "whole", "report", strings.NewReader(report.String())); err != nil || again.NewFindings != 1200 || again.Repeated {
			t.Errorf("imported again, it gave %+v, %v", again, err)
		}
	})
	sql(`DO 'BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE objid = 1100 AND NOT granted) LOOP PERFORM pg_sleep(0.05); END LOOP; END'`)
	for i := range 25 { // more than there are connections
		waiting.Go(func() {
			if _, err := s.AddFinding(ctx, owner, "whole", engagement.FindingRequest{Title: fmt.Sprint("Written ", i), Severity: findings.Low}); err != nil {
				t.Error(err)
			}
		})
	}
	patience, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if _, err := s.Pause(patience, owner, "whole", ""); err != nil {
		t.Errorf("a pause during the import: %v", err)
	}
	if during := everything(); !reflect.DeepEqual(before, during) {
		t.Errorf("half an import shows as %v", during)
	}
	sql(`SELECT pg_advisory_unlock(1100)`)
	if waiting.Wait(); timesIn(s.logged("whole"), "finding.found") != 1200 {
		t.Errorf("%d findings were announced", timesIn(s.logged("whole"), "finding.found"))
	}
}
