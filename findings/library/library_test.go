package library

import (
	"reflect"
	"strings"
	"testing"

	"engage/findings"
)

const good = "---\ntitle: 'Reflected input: search'\ncvss: CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N\ncwes: [cwe-079]\ncovers: ['nuclei:reflected-*', CVE-2099-0001]\n---\n\n" +
	"## Description\n\nIt is **reflected**.\n\n### Cause\n\n```sh\n# a comment\n```\n\n## Remedy\nEncode it.\n"

func TestAFileIsRead(t *testing.T) {
	for _, text := range []string{good, strings.ReplaceAll(good, "\n", "\r\n"), "\n" + strings.TrimSpace(good)} {
		w, err := parse(`web\Reflected.MD`, text)
		if err != nil || w.Name != "reflected" || w.Severity != findings.Medium || w.Fields["cwes"] != "CWE-79" || w.Fields["remediation"] != "Encode it." ||
			w.Fields["description"] != "It is **reflected**.\n\n### Cause\n\n```sh\n# a comment\n```" {
			t.Fatalf("it reads as %+v, %v", w, err)
		}
		if again, err := parse("reflected.md", string(w.Text())); err != nil || !reflect.DeepEqual(again, w) {
			t.Errorf("written and read again it is %+v, %v", again, err)
		}
	}
}

func TestAFaultIsNamed(t *testing.T) {
	for cause, change := range map[string][2]string{
		"between two lines of ---":         {"---\ntitle", "title"},
		"line 4: cwe is no key":            {"cwes:", "cwe:"},
		"in quotes":                        {"'Reflected input: search'", "Reflected input: search"},
		"the title must be":                {"'Reflected input: search'", ""},
		"upgrade engage":                   {"title:", "version: 2\nnovel: 1\ntitle:"},
		"no vector of CVSS 3.1":            {"/A:N", ""},
		`line 18: the heading "Remmedy"`:   {"Remedy", "Remmedy"},
		"comes twice":                      {"Remedy", "Description"},
		"line 8: put this text under":      {"## Description", "Description"},
		"starts with ``` does not end":     {"comment\n```", "comment"},
		`unknown severity "bad"`:           {"cwes:", "severity: bad\ncwes:"},
		"remediation must be at most 32 K": {"Encode it.", strings.Repeat("x", 33<<10)},
	} {
		if _, err := parse("a.md", strings.Replace(good, change[0], change[1], 1)); err == nil || !strings.HasPrefix(err.Error(), "a.md: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if _, err := ParseAll([]File{{"web/a.md", good}, {"net/A.md", good}}); err == nil || !strings.Contains(err.Error(), "have one name") {
		t.Errorf("two files with one name give %v", err)
	}
}

func TestShippedWriteupsAreWholeAndPlain(t *testing.T) {
	for _, w := range shipped() {
		for _, field := range []string{"description", "impact", "remediation"} {
			// A scanner's finding shows them as plain text, and a written one as Markdown.
			if text := w.Fields[field]; !strings.HasSuffix(text, ".") || strings.ContainsAny(text, "*_`[<#\n") {
				t.Errorf("the %s of %s is %q", field, w.Name, text)
			}
		}
	}
}

func TestWhatAWriteupCovers(t *testing.T) {
	own, err := ParseAll([]File{{"a.md", good}, {"tls-1.0.md", "---\ntitle: Old TLS\ncovers: [TLS 1.0 is accepted, nuclei:reflected-tls]\n---"}})
	if err != nil {
		t.Fatal(err)
	}
	covering := Matcher(WithShipped(own))
	for _, c := range []struct {
		findings.Finding
		want string
	}{
		{findings.Finding{Title: "tls 1.0 is accepted"}, "Old TLS"},
		{findings.Finding{Tool: "nuclei", Check: "reflected-tls"}, "Old TLS"},
		{findings.Finding{Tool: "nuclei", Check: "reflected-name"}, "Reflected input: search"},
		{findings.Finding{CVEs: []string{"CVE-2099-0001"}}, "Reflected input: search"},
		{findings.Finding{Title: "Redis answers without a password"}, "Data store answers without a password"},
		{findings.Finding{Tool: "zap", Check: "reflected-name"}, ""},
	} {
		if w, _ := covering(c.Finding); w.Title() != c.want {
			t.Errorf("%+v is covered by %q, want %q", c.Finding, w.Title(), c.want)
		}
	}
}
