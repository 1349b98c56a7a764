package formats

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"engage/findings"
)

func retest(t *testing.T, f findings.Finding, doubt string, reports ...string) result {
	t.Helper()
	r := findings.NewRetest([]findings.Finding{f})
	if doubt != "" {
		r.Doubt(doubt)
	}
	for _, content := range append(reports, "an artifact that is no report") {
		if _, err := r.Read(func(h findings.Handler) (findings.Summary, error) {
			return Read(strings.NewReader(content), Origin{}, h)
		}); err != nil && !errors.Is(err, findings.ErrNotReport) {
			t.Fatal(err)
		}
	}
	return result(r.Results()[0])
}

type result findings.Result

func (r result) is(t *testing.T, name string, verdict findings.Verdict, reason string) {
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
		verdict      findings.Verdict
		reason       string
	}{
		{"mended", mended, findings.Fixed, "ssl-enum-ciphers completed"},
		{"cut after the host", strings.Split(mended, "<runstats")[0], findings.Fixed, "completed"},
		{"unchanged", weak, findings.Present, "again"},
		{"mended on one run of two", mended + weak, findings.Present, "again"},
		{"cut in the host", mended[:strings.LastIndex(mended, "</host>")], findings.Unverified, "no report shows"},
		{"another host", strings.ReplaceAll(mended, "203.0.113.7", "203.0.113.8"), findings.Unverified, "no report shows"},
		{"another port", strings.ReplaceAll(mended, `portid="443"`, `portid="444"`), findings.Unverified, "not open"},
		{"another name", damaged(t, "tls-mended.xml", "<hostnames>", `<hostnames><hostname name="b.example.com" type="user"/>`), findings.Unverified, "no report shows"},
		{"host down", scan("443", `><status state="down"/>`), findings.Unverified, "did not answer"},
		{"all filtered", scan("443", `><status state="up" reason="user-set"/>`), findings.Unverified, "did not answer"},
		{"timed out", scan("443", ` timedout="true"><status state="up"/>`), findings.Unverified, "gave up"},
		{"port not scanned", scan("80", `><status state="up"/>`), findings.Unverified, "not scanned"},
		{"script not run", open(""), findings.Unverified, "no report shows"},
		{"script failed", open(`<script id="ssl-enum-ciphers" output="ERROR: timeout"/>`), findings.Unverified, "no report shows"},
		{"script saw no suite", open(`<script id="ssl-enum-ciphers" output="none"/>`), findings.Unverified, "no report shows"},
		{"empty", "", findings.Unverified, "no report shows"},
	} {
		retest(t, tls10, "", c.report).is(t, c.name, c.verdict, c.reason)
	}
	retest(t, tls10, "the run was throttled", mended).is(t, "throttled", findings.Unverified, "throttled")
	retest(t, tls10, "the run was throttled", weak).is(t, "throttled, yet found", findings.Present, "again")
	retest(t, findings.Finding{Title: "By hand", Asset: tls10.Asset}, "", mended).is(t, "no check", findings.Unverified, "no check")

	poodle := findings.Finding{Asset: tls10.Asset, Tool: "nmap", Check: "ssl-poodle", Variant: "SSL POODLE information leak"}
	state := func(s string) string { return damaged(t, "tls-mended.xml", `"state">NOT VULNERABLE`, `"state">`+s) }
	retest(t, poodle, "", mended).is(t, "not vulnerable", findings.Fixed, "completed")
	retest(t, poodle, "", state("LIKELY VULNERABLE")).is(t, "likely", findings.Present, "again")
	retest(t, poodle, "", state("UNKNOWN (unable to test)")).is(t, "unknown", findings.Unverified, "no report shows")
}

func TestRetestNuclei(t *testing.T) {
	const name = "nuclei.jsonl"
	clean := fixture(t, name)
	git := findings.Finding{
		Asset: findings.Asset{Address: "192.0.2.7", Hostname: "app.example.com", Port: 443, Protocol: "tcp"}, Tool: "nuclei", Check: "git-config",
		Location: "https://app.example.com/.git/config",
	}
	retest(t, git, "", clean).is(t, "did not match", findings.Fixed, "completed")
	retest(t, git, "", damaged(t, name, `"git-config"`, `"other"`)).is(t, "not run", findings.Unverified, "-matcher-status")
	retest(t, git, "", damaged(t, name, `"matcher-status":false`, `"matcher-status":false,"error":"timeout"`)).is(t, "failed", findings.Unverified, "no report")
	retest(t, git, "", damaged(t, name, `"response":"HTTP/1.1 404`, `"request":"`)).is(t, "no answer", findings.Unverified, "no report")
	retest(t, git, "", damaged(t, name, `"url":"https://app.example.com`, `"url":"https://app.example.com/.g`)).is(t, "another path", findings.Unverified, "no report")
	retest(t, git, "", clean, `{"template-id":"git-config","inf`).is(t, "a record lost", findings.Unverified, "incomplete")

	header := mustRead(t, clean).Findings[1]
	retest(t, header, "", damaged(t, name, `"csp"`, `"hsts"`)).is(t, "only another matcher", findings.Fixed, "completed")
	header.Location += "admin"
	retest(t, header, "", clean).is(t, "matched elsewhere", findings.Unverified, "no report")
}
