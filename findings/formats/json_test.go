package formats

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"engage/findings"
)

func TestNuclei(t *testing.T) {
	r := mustRead(t, fixture(t, "nuclei.jsonl"))
	equal(t, "findings", r.headlines(), []string{
		"high|app.example.com:443/tcp (192.0.2.7)|Café panel traversal",
		"info|[2001:db8::7]:8080/tcp|Missing header (csp)",
		"critical|db.example.com:3306/tcp (192.0.2.8)|Open database",
		"info|example.com|CAA record",
	})
	equal(t, "the first", r.Findings[0], findings.Finding{
		Title: "Café panel traversal", Severity: findings.High, Asset: findings.Asset{Address: "192.0.2.7", Hostname: "app.example.com", Port: 443, Protocol: "tcp"},
		Location: "https://app.example.com/panel/%zz?a&r", Tool: "nuclei", Check: "CVE-2099-0003",
		Description: "Reads files.", Remediation: "Update.", CVSS: 7.5,
		Evidence: "Matched at: https://user:pw@App.Example.com:443/panel/%zz?r=8271&a=1\n\n" +
			"Request:\nGET /panel HTTP/1.1\n\nResponse:\nHTTP/1.1 200 OK\n\nhello",
		CVEs: []string{"CVE-2099-0003"}, CWEs: []string{"CWE-22"}, References: []string{"https://example.com/advisory"},
	})

	array := "[" + strings.ReplaceAll(strings.TrimSpace(fixture(t, "nuclei.jsonl")), "\n", ",") + "]"
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(array), "", "  "); err != nil {
		t.Fatal(err)
	}
	equal(t, "as an array", mustRead(t, array), r)
	equal(t, "indented", mustRead(t, indented.String()), r)
	mustRead(t, array[:len(array)-1]).warned(t, "cut off")
}

func TestNucleiDamage(t *testing.T) {
	for _, c := range []struct {
		name, old, replacement string
		findings               int
		warning                string
	}{
		{"150 KB line", "hello", strings.Repeat("A", 150<<10), 4, ""},
		{"escaped NUL", "hello", `a\u0000b`, 4, ""},
		{"raw NUL", "hello", "a\x00b", 4, ""},
		{"half a surrogate pair", "hello", `\ud800`, 4, ""},
		{"number for a port", `"port":"443"`, `"port":443`, 4, ""},
		{"wrong type", `"ip":"192.0.2.8"`, `"ip":[]`, 4, "line 3: ignored IP"},
		{"odd severity", `"critical"`, `"urgent"`, 4, `unknown severity "urgent"`},
		{"log line", "\n", "\n[INF] Scan completed\n", 4, "line 2: ignored"},
		{"cut in a string", `hello","matcher-status":true}`, "hel", 3, "line 1: skipped a record: it is cut off"},
		{"cut between values", `"matcher-status":true}`, "", 3, "line 1: skipped a record: it is cut off"},
		{"bad syntax", `"type":"dns"`, `"type":dns`, 3, "line 4: skipped a record"},
		{"huge line", "hello", strings.Repeat("A", 33<<20), 3, "too large"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := mustRead(t, damaged(t, "nuclei.jsonl", c.old, c.replacement))
			equal(t, "findings", len(r.Findings), c.findings)
			equal(t, "warnings", len(r.Summary.Warnings), min(1, len(c.warning)))
			r.warned(t, c.warning)
			storable(t, r)
		})
	}
}

func TestSARIF(t *testing.T) {
	r := mustRead(t, fixture(t, "code.sarif"))
	equal(t, "findings", r.headlines(), []string{
		"high||Unchecked query",
		"critical||OldLibrary",
		"low|app.example.com:443/tcp|Header",
		"medium||No such rule",
	})
	f := r.Findings[0]
	equal(t, "the first", []string{f.Tool, f.Check, f.Location, f.Evidence, f.CWEs[0]},
		[]string{"example", "R1", "src/a.go:12", "café reaches {sink}\n\nsrc/a.go:12\nquery(x)", "CWE-89"})
	equal(t, "CVEs", r.Findings[1].CVEs, []string{"CVE-2099-0004"})
	equal(t, "checks", r.Checks, []findings.Check{{Tool: "example", ID: "R1", Location: "src/b.go"}})
	equal(t, "finished", r.Scans[0].Finished, true)

	content := fixture(t, "code.sarif")
	results, tool := strings.Index(content, `"results"`), strings.Index(content, `"tool":`)
	end := strings.LastIndex(content, "\n    }\n")
	toolFirst := content[:results] + content[tool:end] + "," + strings.TrimRight(content[results:tool], ", \n") + content[end:]
	equal(t, "seen", f.Seen, r.Scans[0].End)
	for i := range r.Findings {
		r.Findings[i].Seen = time.Time{} // results that do not wait for the tool come before the date
	}
	equal(t, "with the tool first", mustRead(t, toolFirst), r)
	equal(t, "two logs", len(mustRead(t, content+toolFirst).Findings), 8)
}

func TestSARIFDamage(t *testing.T) {
	for _, c := range []struct {
		name, old, replacement string
		findings               int
		warning                string
	}{
		{"index out of range", `"ruleIndex": 1`, `"ruleIndex": -7`, 4, ""},
		{"bad result", `"ruleIndex": 1`, `"ruleIndex": one`, 3, "line 7: skipped a record"},
		{"null result", `"results": [`, `"results": [null, 7,`, 4, "neither a rule nor a message"},
		{"bad tool", `"name": "Example"`, `"name": Example`, 4, "skipped a record"},
		{"endless rules", `"rules": [`, `"rules": [` + strings.Repeat("{},", maxRules), 4, "ignored the tool's rules"},
		{"failed", `"executionSuccessful": true`, `"executionSuccessful": false`, 4, "says that it failed"},
		{"missing comma", `"Old library"}},`, `"Old library"}}`, 2, "stopped reading"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := mustRead(t, damaged(t, "code.sarif", c.old, c.replacement))
			equal(t, "findings", len(r.Findings), c.findings)
			equal(t, "partial", r.Summary.Partial, c.warning != "")
			r.warned(t, c.warning)
		})
	}
}

func TestSARIFSpellings(t *testing.T) {
	want := mustRead(t, fixture(t, "code.sarif"))
	for _, level := range []string{`"Note"`, `" note "`, `"LOW"`} {
		equal(t, level, mustRead(t, damaged(t, "code.sarif", `"note"`, level)), want)
	}
	for _, line := range []string{`"12"`, "12.0"} {
		equal(t, line, mustRead(t, damaged(t, "code.sarif", `"startLine": 12`, `"startLine": `+line)), want)
	}
	mustRead(t, damaged(t, "code.sarif", `"note"`, `"minor"`)).warned(t, `rated W1 medium: its level "minor"`)
}
