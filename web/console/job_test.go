package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"engage/engagement"
)

const clientsList = "Host,Test?,Notes\n203.0.113.7,yes,\n203.0.113.9,no,\n203.0.113.133/29,yes,\n"

func nucleiReport(name, host string) []byte {
	return fmt.Appendf(nil, `{"template-id": %q, "info": {"name": %[1]q, "severity": "low"}, "host": %q, "ip": %[2]q, "matched-at": "http://%[2]s/old/%[1]s"}`, name, host)
}

func TestTheWholeJob(t *testing.T) {
	t.Parallel()
	s := newStack(t, Config{})
	ours, theirs := s.open(t, "ours"), s.open(t, "theirs")
	ctx, v := t.Context(), s.holder(t, ownerToken)
	const in = "/engagements/ours"

	t.Run("a client's list asks, and then becomes a scope and an account", func(t *testing.T) {
		form, list := url.Values{"engagement": {"harbour"}, "reference": {"SOW-114"}}, sent{"lists", "hosts.csv", []byte(clientsList)}
		asked := v.postFiles("/new/import", form, list)
		checkPage(t, asked)
		asked.expect(t, http.StatusOK, "says yes or no")
		if asked.edited() != starter {
			t.Errorf("with a question open, the editor holds %s", asked.edited())
		}
		v.postFiles("/new/import/account", form, list).expect(t, http.StatusConflict, "answer those first")

		form.Set("answer-0", asked.field("answer-0"))
		done := v.postFiles("/new/import", form, list, sent{"exclusions", "never.txt", []byte("203.0.113.66\n")})
		checkPage(t, done)
		done.expect(t, http.StatusOK, "tick the box for nmap")
		targets, exclude, _ := strings.Cut(done.edited(), "\nexclude:")
		if !strings.Contains(targets, "203.0.113.7,") || strings.Contains(targets, "113.1") || !strings.Contains(exclude, "203.0.113.9,") || !strings.Contains(exclude, "203.0.113.66,") {
			t.Errorf("the scope is %s", done.edited())
		}
		if review := must(s.ReviewScope(ctx, s.owner, engagement.ReviewRequest{Scope: done.edited()})); review.Summary == nil {
			t.Errorf("the scope is refused: %+v", review.Problems)
		}
		v.postFiles("/new/import/account", form, list).expect(t, http.StatusOK, "left out")

		v.postFiles("/new/import", nil).expect(t, http.StatusOK, "choose a file")
		latin := sent{"lists", "hosts.csv", []byte("Host,Owner\n203.0.113.7,M\xfcller\n")}
		v.postFiles("/new/import", nil, latin).expect(t, http.StatusOK, "under Encoding")
		v.postFiles("/new/import", url.Values{"encoding": {"windows-1252"}}, latin).expect(t, http.StatusOK, "Müller")
		v.postFiles("/new/import", url.Values{"encoding": {"runes"}}, latin).expect(t, http.StatusOK, "cannot be read as")
	})

	t.Run("each scanner's file is read or refused by itself", func(t *testing.T) {
		files := []sent{{"file", "a.jsonl", nucleiReport("alpha", "203.0.113.8")}, {"file", "letter.txt", []byte("Dear all")}, {"file", "b.jsonl", nucleiReport("beta", "192.0.2.8")}}
		forger := *v
		forger.csrf = "forged"
		forger.postFiles(in+"/sources", nil, files...).expect(t, http.StatusForbidden, "another session")
		v.postFiles(in+"/sources", url.Values{"scanned_at": {"soon"}}, files...).expect(t, http.StatusBadRequest, "is not a time")
		v.postFiles(in+"/sources", nil).expect(t, http.StatusBadRequest, "choose a file")
		read := v.postFiles(in+"/sources", nil, files...)
		for _, words := range []string{"Read 2 of 3 files", "a.jsonl: nuclei, with", "1 new finding", "letter.txt: ", "Outside the scope"} {
			read.expect(t, http.StatusOK, words)
		}
		v.postFiles(in+"/sources", nil, files[0]).expect(t, http.StatusOK, "imported before")
		v.get(in+"/sources").expect(t, http.StatusOK, "b.jsonl")
		v.get(in+"/findings").expect(t, http.StatusOK, ">/old/alpha<")
	})

	t.Run("many findings are triaged, all or none", func(t *testing.T) {
		accepted := func() int {
			return len(must(s.Findings(ctx, s.owner, "ours", engagement.FindingFilter{Status: []string{"accepted"}})).Items)
		}
		triage := func(ids ...string) answer {
			return v.post(in+"/findings/triage", url.Values{"finding": ids, "status": {"accepted"}})
		}
		kept := must(s.AddFinding(ctx, s.owner, "ours", engagement.FindingRequest{Title: "Kept", Severity: "low"})).ID
		merged := must(s.AddFinding(ctx, s.owner, "ours", engagement.FindingRequest{Title: "Merged", Severity: "low"})).ID
		must(s.MergeFindings(ctx, s.owner, kept, engagement.MergeRequest{Findings: []string{merged}}))
		triage().expect(t, http.StatusBadRequest, "choose from 1")
		triage(ours["findings"], theirs["findings"]).expect(t, http.StatusNotFound, "has no finding")
		triage(ours["findings"], kept, merged).expect(t, http.StatusConflict, "was merged")
		if accepted() != 0 {
			t.Error("a triage that was refused changed something")
		}
		triage(ours["findings"], kept, kept).expect(t, http.StatusOK, "2 findings changed")
		triage(ours["findings"], kept).expect(t, http.StatusOK, "0 findings changed")
		if accepted() != 2 {
			t.Errorf("%d are accepted", accepted())
		}
	})

	t.Run("a retest is of what was ticked", func(t *testing.T) {
		v.post(in+"/retests", nil).expect(t, http.StatusBadRequest, "tick the findings")
		id := must(s.Findings(ctx, s.owner, "ours", engagement.FindingFilter{Text: "alpha"})).Items[0].ID
		check := url.Values{"command": {`curl -si "$URL"`}, "present": {"^HTTP/1.1 200"}, "gone": {"("}}
		if a := v.postFiles("/findings/"+id+"/check", check); a.status != http.StatusBadRequest {
			t.Errorf("a broken pattern got %d", a.status)
		}
		check.Set("gone", "^HTTP/1.1 404")
		v.postFiles("/findings/"+id+"/check", check).expect(t, http.StatusOK, "has its check")
		v.get("/findings/"+id).expect(t, http.StatusOK, "The team's check")
		page := v.get(v.post(in+"/retests", url.Values{"finding": {id}}).header.Get("Location"))
		checkPage(t, page)
		page.expect(t, http.StatusOK, ">All 1</a>")
		v.get(in+"/retests").expect(t, http.StatusOK, "1 pending")
		if sequel := v.get("/new?follows=ours").edited(); !strings.Contains(sequel, "follows: ours") || strings.Contains(sequel, "LAB-1") {
			t.Errorf("the follow-on's scope is %s", sequel)
		}
	})

	t.Run("long tables can be filtered", func(t *testing.T) {
		for path, want := range map[string]string{
			"/runs?text=ECHO": ours["runs"], "/runs?text=queued": ours["runs"], "/runs?text=nmap": "Nothing matches",
			"/queries?text=x": "Nothing matches", "/blocked?host=203.0.113.9": "Nothing matches",
			"/library?text=GIT": "served-git", "/library?text=no+such": "Nothing matches",
		} {
			v.get(in+path).expect(t, http.StatusOK, want)
		}
		v.get(in+"/hosts/2001:db8::1").expect(t, http.StatusOK, "Untouched")
		v.get(in+"/hosts/WWW.Example.com.").expect(t, http.StatusOK, ">www.example.com<")
		v.get(in+"/hosts/no%20host").expect(t, http.StatusNotFound, "neither an address nor a name")
	})

	t.Run("a plan shows its stages", func(t *testing.T) {
		must(s.Start(ctx, s.owner, engagement.ScopeFile{Scope: scopeOf("planned") + "plan: [discover, {nmap: {}}]\n"}))
		page := v.get("/engagements/planned/runs")
		checkPage(t, page)
		for _, words := range []string{"0 of 1 run ended", "1 queued", "not begun"} {
			page.expect(t, http.StatusOK, words)
		}
	})

	t.Run("the preview is the draft, in a sandbox", func(t *testing.T) {
		draft := v.get(in + "/reports/draft?min_severity=high")
		if !strings.Contains(draft.header.Get("Content-Security-Policy"), "; sandbox;") || strings.Contains(draft.body, "alpha") || strings.Contains(draft.body, markup) {
			t.Errorf("the draft comes with %v, or holds what it should not", draft.header)
		}
		v.get(in+"/reports/draft").expect(t, http.StatusOK, "alpha")
	})

	t.Run("a secret goes in and does not come out", func(t *testing.T) {
		const value = " hunter2 with spaces "
		v.postFiles(in+"/secrets", url.Values{"key": {"DB"}, "value": {value}}, sent{"file", "key.pem", []byte("a key")}).expect(t, http.StatusBadRequest, "not both")
		v.postFiles(in+"/secrets", url.Values{"key": {"DB"}, "value": {value}}).expect(t, http.StatusOK, "DB is set")
		v.postFiles(in+"/secrets", url.Values{"key": {"PEM"}}, sent{"file", "key.pem", []byte("a key\n")}).expect(t, http.StatusOK, "PEM is set")
		page := v.get(in + "/secrets")
		if checkPage(t, page); strings.Contains(page.body+v.get(in+"/audit").body, "hunter2") {
			t.Error("the value is shown")
		}
		v.post(in+"/runs", url.Values{"command": {"true"}, "secrets": {"DB, PEM"}}).expect(t, http.StatusSeeOther, "/runs/")
		v.post(in+"/secrets/remove", url.Values{"key": {"DB"}}).expect(t, http.StatusOK, "DB is removed")
		if a := v.post(in+"/runs", url.Values{"command": {"true"}, "secrets": {"DB"}}); a.status < 400 {
			t.Errorf("a run with a secret that is gone got %d", a.status)
		}
	})

	t.Run("a purge takes the engagement's name", func(t *testing.T) {
		v.post(in+"/purge", url.Values{"confirm": {"theirs"}}).expect(t, http.StatusBadRequest, "nothing was erased")
		v.get(in+"/findings").expect(t, http.StatusOK, "alpha")
		v.post(in+"/purge", url.Values{"confirm": {"ours"}}).expect(t, http.StatusOK, "ours is purged")
		if state := must(s.Status(ctx, s.owner, "ours")).State; state != engagement.Purged {
			t.Errorf("it is %s", state)
		}
	})
}
