package policies

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func scopeRules(t testing.TB, rules string) string {
	return folder(t, map[string]string{"team.rego": "package engage.scope\n" + rules})
}

func TestTheManualsExamples(t *testing.T) {
	manual, err := os.ReadFile("../docs/policies.md")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for i, m := range regexp.MustCompile("(?s)```rego\n(.*?)```").FindAllSubmatch(manual, -1) {
		files[fmt.Sprint(i, ".rego")] = string(m[1])
	}
	set, s := load(t, folder(t, files)), parse(t, "targets: [198.51.101.0/24, a.example]")
	expect(t, "beside the office", set.AdmitScope(t.Context(), s), "")
	// The last of many alike entries, which the built-in rules would not be shown.
	expect(t, "in the office", set.AdmitScope(t.Context(), parse(t, strings.ReplaceAll(manyHosts(300), "- 10.", "- 11.")+"  - 198.51.100.7")),
		"line 304: 198.51.100.7 reaches into our office; leave")
	expect(t, "no reason", set.AdmitRun(t.Context(), s, Run{Actor: agent, Kind: KindRun}), "must say why")
	expect(t, "a reason", set.AdmitRun(t.Context(), s, Run{Actor: agent, Kind: KindRun, Reason: "r"}), "")
}

func TestTeamCannotAdmitMore(t *testing.T) {
	set := load(t, scopeRules(t, "deny := set()\nranges := []\nexplained(_) := true"))
	expect(t, "loopback", set.AdmitScope(t.Context(), parse(t, "targets: [127.0.0.1]")), "never in scope")
	expect(t, "public", set.AdmitScope(t.Context(), parse(t, "targets: [192.0.2.1]")), "")
}

func TestSharedRules(t *testing.T) {
	set := load(t, folder(t, map[string]string{
		"names.rego":     "package lib.names\nbanned := {\"test\"}",
		"team.rego":      "\ufeffpackage engage.scope\r\ndeny contains \"banned\" if input.scope.name in data.lib.names.banned\r\n",
		"team_test.rego": "package anything",
	}))
	expect(t, "name", set.AdmitScope(t.Context(), parse(t, "targets: [192.0.2.1]")), "banned")
}

func TestWhatCannotDecideRefuses(t *testing.T) {
	s := parse(t, "targets: [192.0.2.1]")
	for rules, want := range map[string]string{
		`deny contains "x" if net.cidr_intersects(input.scope.targets[0].host, "10.0.0.0/8")`: "could not decide",
		`deny := {"x"} if input.scope.name == "other"`:                                        "undefined",
		`deny := false`:                "not a set",
		`deny contains 5`:              "neither a message",
		`deny contains ""`:             "neither a message",
		`deny contains {"msg": "why"}`: "neither a message",
	} {
		expect(t, rules, load(t, scopeRules(t, rules)).AdmitScope(t.Context(), s), want)
	}

	endless := load(t, scopeRules(t, "r := numbers.range(1, 9999)\ndeny contains \"x\" if { some a in r; some b in r; some c in r; a + b + c < 0 }"))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	expect(t, "endless", endless.AdmitScope(ctx, s), "could not decide")
}

func TestWhatCouldNeverApplyDoesNotLoad(t *testing.T) {
	for dir, want := range map[string]string{
		filepath.Join(t.TempDir(), "absent"): "not a folder",
		t.TempDir():                          "no .rego file",
		folder(t, map[string]string{"a.rego": "package engage.scopes\ndeny contains 1"}): "never asked",
		folder(t, map[string]string{"a.rego": "# to be written"}):                        "a.rego",
		folder(t, map[string]string{"data.json": "{}"}):                                  "not loaded",

		scopeRules(t, `denny contains "x"`):                                           "no rule named deny",
		scopeRules(t, `deny contains "x" if {`):                                       "team.rego:2",
		scopeRules(t, `deny contains "x" if input.scope.targets[_].gated`):            "gated",
		scopeRules(t, `deny contains "x" if input.actor.role == "agent"`):             "input.actor",
		scopeRules(t, `deny contains "x" if data.lib.absent.rule`):                    "data.lib.absent",
		scopeRules(t, `deny contains "x" if net.lookup_ip_addr("a.invalid")`):         "undefined function",
		scopeRules(t, `deny contains "x" if http.send({"method": "GET", "url": ""})`): "undefined function",
		scopeRules(t, `deny contains opa.runtime().env.HOME`):                         "undefined function",
	} {
		_, err := Load(t.Context(), dir)
		expect(t, want, err, want)
	}
}

func BenchmarkCheck100kWithTeamRule(b *testing.B) {
	set, body := load(b, scopeRules(b, `deny contains t.host if { some t in input.scope.targets; t.wide }`)), manyHosts(100_000)
	for b.Loop() {
		if err := set.AdmitScope(b.Context(), parse(b, body)); err != nil {
			b.Fatal(err)
		}
	}
}
