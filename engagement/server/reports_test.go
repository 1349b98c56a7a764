package server

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"

	"engage/engagement"
	"engage/findings"
)

func TestIssuedReports(t *testing.T) {
	const name = "acme"
	w, ctx := newWitness(t), t.Context()
	r := w.begin(w.start(name), "-p", "443", "203.0.113.7")
	named := r.flow("192.0.2.5:443", engagement.Allowed)
	named.Name = "app.example.com"
	r.send(r.flow("203.0.113.7:443", engagement.Allowed), r.flow("203.0.113.7:443", engagement.Allowed), r.flow("203.0.113.7:80", engagement.Allowed), r.flow("203.0.113.9:443", engagement.Blocked), named)
	r.end()
	add := func(title string, severity findings.Severity, target string) string {
		return must(w.AddFinding(ctx, owner, name, engagement.FindingRequest{Title: title, Severity: severity, Target: target, Citations: []engagement.Citation{{Run: r.run}}})).ID
	}
	draft := func(since int) string {
		return string(must(w.Report(ctx, owner, name, engagement.ReportRequest{Format: "markdown", Since: since})))
	}
	fetch := func(version int, format string) []byte {
		_, body, err := w.IssuedFile(ctx, owner, name, version, format)
		return must(io.ReadAll(must(body, err)))
	}
	says := func(report string, wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			if !strings.Contains(report, want) {
				t.Errorf("it lacks %q:\n%s", want, report)
			}
		}
	}
	refused := func(err error, code engagement.Code, want string) {
		t.Helper()
		if engagement.CodeOf(err) != code || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s with %q, got %v", code, want, err)
		}
	}
	password, banner := add("Default password", findings.High, "203.0.113.7:443/tcp"), add("Talkative banner", findings.Low, "https://app.example.com/")
	add("Unproven", findings.Info, "203.0.113.9:443/tcp")
	must(w.Triage(ctx, owner, banner, engagement.Triage{Note: "Not real, ignore"}))
	says(draft(0), "**DRAFT**", "`nmap -p 443 203.0.113.7`", "**Packets** 2 to `203.0.113.7:443/tcp` and 2 back", "**Packets** 1 to `app.example.com:443/tcp`", "has no packet to here")

	_, err := w.IssueReport(ctx, owner, name, engagement.IssueRequest{})
	refused(err, engagement.CodeInvalid, "no summary yet")
	must(w.EditReport(ctx, owner, name, engagement.ReportEdit{Summary: new("One **password** opens it.\n\nCookie: id=abcdef123456")}))
	_, err = w.EditReport(ctx, owner, name, engagement.ReportEdit{Version: new(0), Summary: new("Written at the same time.")})
	refused(err, engagement.CodeConflict, "since you read them")
	_, err = w.IssueReport(ctx, owner, name, engagement.IssueRequest{Template: []byte("PK and no more")})
	refused(err, engagement.CodeInvalid, "the template: it is damaged")

	first := must(w.IssueReport(ctx, owner, name, engagement.IssueRequest{}))
	issued := string(fetch(1, "markdown"))
	says(issued, "**Version 1**", "One **password** opens it.", "### F1. Default password", "### F2. Talkative banner")
	if strings.Contains(issued, "DRAFT") || strings.Contains(issued, "Not real") || strings.Contains(issued, "abcdef123456") {
		t.Errorf("it is marked as a draft, or has a note or a cookie:\n%s", issued)
	}

	must(w.Triage(ctx, owner, password, engagement.Triage{Status: engagement.FindingFixed}))
	add("Open database", findings.Critical, "203.0.113.7:80/tcp")
	must(w.EditReport(ctx, owner, name, engagement.ReportEdit{Summary: new("It is better.")}))
	says(draft(0), "### F4. Open database", "### F2. Talkative banner")
	must(w.CloseEngagement(ctx, owner, name, "over"))
	must(w.IssueReport(ctx, owner, name, engagement.IssueRequest{Since: 1}))
	says(string(fetch(2, "markdown")), "# Retest report", "**1 is fixed and 2 are not verified**", "| F1 | fixed | Default password (high)", "| F4 | new | Open database")
	_, err = w.Report(ctx, owner, name, engagement.ReportRequest{Since: 3})
	refused(err, engagement.CodeNotFound, "version 3")

	if len(first.Files) != len(engagement.ReportFormats) {
		t.Errorf("it was issued as %v", first.Files)
	}
	for _, f := range first.Files {
		if sum := fmt.Sprintf("%x", sha256.Sum256(fetch(1, f.Format))); sum != f.SHA256 || w.exec(`SELECT FROM events WHERE kind = 'report.issued' AND strpos(attached::text, $1) > 0`, sum) != 1 {
			t.Errorf("the %s has changed, or the log does not vouch for it", f.Format)
		}
	}
	if !bytes.HasPrefix(fetch(1, "pdf"), []byte("%PDF-")) {
		t.Error("the PDF is none")
	}
	w.agree(name, engagement.InScope)

	must(w.Purge(ctx, owner, name, "retention"))
	if tables := w.mentions("It is better", "Default password"); len(tables) > 0 {
		t.Errorf("after a purge the report is still in %v", tables)
	}
}
