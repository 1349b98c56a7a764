package main

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"engage/findings"
)

func TestFindingsParse(t *testing.T) {
	const report = `<nmaprun><host><address addr="192.0.2.7"/><ports>
<port protocol="tcp" portid="21"><state state="open"/><service name="ftp" product="a&#x1b;[2J"/><script id="ftp-anon" output="Anonymous FTP login allowed"/></port>
<port protocol="udp" portid="53"><state state="open"/></port></ports></host><host>`
	parse := func(input string, args ...string) (stdout, stderr string, err error) {
		var out, notices strings.Builder
		cmd := rootCommand()
		cmd.SetArgs(append([]string{"findings", "parse", "-"}, args...))
		cmd.SetIn(strings.NewReader(input))
		cmd.SetOut(&out)
		cmd.SetErr(&notices)
		err = cmd.ExecuteContext(t.Context())
		return out.String(), notices.String(), err
	}

	want := `open      192.0.2.7:21/tcp            ftp a\x1b[2J
medium    192.0.2.7:21/tcp            FTP allows anonymous login
open      192.0.2.7:53/udp
`
	if out, notices, err := parse(report); err != nil || out != want || !strings.Contains(notices, "warning: line 3") {
		t.Errorf("as text: %v\n%s%s", err, out, notices)
	}

	for input, want := range map[string][3]int{report: {2, 1, 2}, "": {0, 0, 1}} {
		out, _, err := parse(input, "--json")
		var got struct{ Services, Findings, Warnings []any }
		if err = errors.Join(err, json.Unmarshal([]byte(out), &got)); err != nil || got.Services == nil || got.Findings == nil ||
			[3]int{len(got.Services), len(got.Findings), len(got.Warnings)} != want {
			t.Errorf("as JSON: %v\n%s", err, out)
		}
	}

	const paths = "/old (Status: 301) [Size: 9] [--> /new]\n"
	if out, _, err := parse(paths, "--target", "https://192.0.2.7"); err != nil || !strings.Contains(out, "path      192.0.2.7:443/tcp           /old (301, to /new)\n") {
		t.Errorf("with a target: %v\n%s", err, out)
	}
	if _, notices, err := parse(paths); err != nil || !strings.Contains(notices, "--target") {
		t.Errorf("without one: %v\n%s", err, notices)
	}

	if out, _, err := parse("hello", "--json"); !errors.Is(err, findings.ErrNotReport) || out != "" {
		t.Errorf("no report gave %v and %q", err, out)
	}
}
