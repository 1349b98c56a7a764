package findings

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func retest(t *testing.T, f Finding, doubt string, reports ...string) Result {
	t.Helper()
	r := NewRetest([]Finding{f})
	if doubt != "" {
		r.Doubt(doubt)
	}
	for _, content := range append(reports, "an artifact that is no report") {
		if _, err := r.Read(strings.NewReader(content)); err != nil && !errors.Is(err, ErrNotReport) {
			t.Fatal(err)
		}
	}
	return r.Results()[0]
}

func (r Result) is(t *testing.T, name string, verdict Verdict, reason string) {
	t.Helper()
	if r.Verdict != verdict || !strings.Contains(r.Reason, reason) {
		t.Errorf("%s: %s (%s), want %s (%s)", name, r.Verdict, r.Reason, verdict, reason)
	}
}

func TestRetestNmap(t *testing.T) {
	weak, mended := fixture(t, "tls-weak.xml"), fixture(t, "tls-mended.xml")
	tls10 := mustRead(t, weak).Findings[1]
	scan := func(ports, host string) string {
		return fmt.Sprintf(`<nmaprun><scaninfo protocol="tcp" services="%s"/><host%s<address addr="203.0.113.7"/></host><runstats/></nmaprun>`, ports, host)
	}
	open := func(script string) string {
		return scan("443", `><ports><port protocol="tcp" portid="443"><state state="open"/>`+script+`</port></ports>`)
	}
	for _, c := range []struct {
		name, report string
		verdict      Verdict
		reason       string
	}{
		{"mended", mended, Fixed, "ssl-enum-ciphers completed"},
		{"cut after the host", strings.Split(mended, "<runstats")[0], Fixed, "completed"},
		{"unchanged", weak, Present, "again"},
		{"mended on one run of two", mended + weak, Present, "again"},
		{"cut in the host", mended[:strings.LastIndex(mended, "</host>")], Unverified, "no report shows"},
		{"another host", strings.ReplaceAll(mended, "203.0.113.7", "203.0.113.8"), Unverified, "no report shows"},
		{"another port", strings.ReplaceAll(mended, `portid="443"`, `portid="444"`), Unverified, "not open"},
		{"another name", damaged(t, "tls-mended.xml", "<hostnames>", `<hostnames><hostname name="b.example.com" type="user"/>`), Unverified, "no report shows"},
		{"host down", scan("443", `><status state="down"/>`), Unverified, "did not answer"},
		{"all filtered", scan("443", `><status state="up" reason="user-set"/>`), Unverified, "did not answer"},
		{"timed out", scan("443", ` timedout="true"><status state="up"/>`), Unverified, "gave up"},
		{"port not scanned", scan("80", `><status state="up"/>`), Unverified, "not scanned"},
		{"script not run", open(""), Unverified, "no report shows"},
		{"script failed", open(`<script id="ssl-enum-ciphers" output="ERROR: timeout"/>`), Unverified, "no report shows"},
		{"script saw no suite", open(`<script id="ssl-enum-ciphers" output="none"/>`), Unverified, "no report shows"},
		{"empty", "", Unverified, "no report shows"},
	} {
		retest(t, tls10, "", c.report).is(t, c.name, c.verdict, c.reason)
	}
	retest(t, tls10, "the run was throttled", mended).is(t, "throttled", Unverified, "throttled")
	retest(t, tls10, "the run was throttled", weak).is(t, "throttled, yet found", Present, "again")
	retest(t, Finding{Title: "By hand", Asset: tls10.Asset}, "", mended).is(t, "no check", Unverified, "no check")

	poodle := Finding{Asset: tls10.Asset, Tool: "nmap", Check: "ssl-poodle", Variant: "SSL POODLE information leak"}
	state := func(s string) string { return damaged(t, "tls-mended.xml", `"state">NOT VULNERABLE`, `"state">`+s) }
	retest(t, poodle, "", mended).is(t, "not vulnerable", Fixed, "completed")
	retest(t, poodle, "", state("LIKELY VULNERABLE")).is(t, "likely", Present, "again")
	retest(t, poodle, "", state("UNKNOWN (unable to test)")).is(t, "unknown", Unverified, "no report shows")
}

func TestRetestNuclei(t *testing.T) {
	const name = "nuclei.jsonl"
	clean := fixture(t, name)
	git := Finding{
		Asset: Asset{"192.0.2.7", "app.example.com", 443, "tcp"}, Tool: "nuclei", Check: "git-config",
		Location: "https://app.example.com/.git/config",
	}
	retest(t, git, "", clean).is(t, "did not match", Fixed, "completed")
	retest(t, git, "", damaged(t, name, `"git-config"`, `"other"`)).is(t, "not run", Unverified, "-matcher-status")
	retest(t, git, "", damaged(t, name, `"matcher-status":false`, `"matcher-status":false,"error":"timeout"`)).is(t, "failed", Unverified, "no report")
	retest(t, git, "", damaged(t, name, `"response":"HTTP/1.1 404`, `"request":"`)).is(t, "no answer", Unverified, "no report")
	retest(t, git, "", damaged(t, name, `"url":"https://app.example.com`, `"url":"https://app.example.com/.g`)).is(t, "another path", Unverified, "no report")
	retest(t, git, "", clean, `{"template-id":"git-config","inf`).is(t, "a record lost", Unverified, "incomplete")

	header := mustRead(t, clean).Findings[1]
	retest(t, header, "", damaged(t, name, `"csp"`, `"hsts"`)).is(t, "only another matcher", Fixed, "completed")
	header.Location += "admin"
	retest(t, header, "", clean).is(t, "matched elsewhere", Unverified, "no report")
}
