package policies

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"engage/scope"
)

// parse puts the body after two lines, so it starts at line 3.
func parse(t testing.TB, body string) *scope.Scope {
	t.Helper()
	s, err := scope.Parse([]byte("name: test\nauthorization: {reference: SOW-1}\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func load(t testing.TB, dir string) *Set {
	t.Helper()
	set, err := Load(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// expect fails unless err holds want, or is nil if want is empty.
func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestAddressTable(t *testing.T) {
	set := load(t, "")
	const meta = "targets: [{host: 169.254.169.254, metadata: true, reason: r}]"
	for body, want := range map[string]string{
		"targets: [203.0.113.0/24, 10.0.5.0/24, '2001:db8::/48', 'fd12::/64']": "",

		"targets: [126.255.255.255]":           "",
		"targets: [126.255.255.255-127.0.0.0]": "line 3: 126.255.255.255-127.0.0.0 reaches into 127.0.0.0/8 (loopback)",
		"targets: ['::ffff:127.0.0.1']":        "127.0.0.1 is in 127.0.0.0/8",
		"targets: ['::1']":                     "loopback",
		"targets: [0.1.2.3]":                   "unspecified",
		"targets: [224.0.0.251]":               "multicast",
		"targets: ['ff02::1']":                 "multicast",
		"targets: [255.255.255.255]":           "reserved",
		"targets: ['fd65:6e67:6167::1']":       "link between a guest",
		"targets: ['64:ff9b::c000:201']":       "NAT64",
		"targets: ['2002:c000:201::1']":        "6to4",
		"targets: ['2001::1']":                 "Teredo",
		"targets: ['2001:1::1']":               "",

		"targets: [10.1.0.0/16]":                                "",
		"targets: [10.1.0.0-10.2.0.0]":                          "wide: true",
		"targets: ['2001:db8::/47']":                            "wide: true",
		"targets: [{host: 10.0.0.0/8, wide: true}]":             "no reason",
		"targets: [{host: 10.0.0.0/8, wide: true, reason: r}]":  "",
		"targets: [{host: 172.0.0.0/8, wide: true, reason: r}]": "straddles the private block 172.16.0.0/12",
		"targets: [9.255.255.255-10.0.0.0]":                     "straddles",
		"targets: [192.0.2.1]\nexclude: [0.0.0.0/0, 127.0.0.1]": "",

		"targets: [169.254.0.0/16]":  "",
		"targets: [168.63.129.16]":   "metadata: true",
		"targets: ['fd00:ec2::254']": "metadata: true",
		meta:                         "worker's own",
		meta + "\nuplink: host":      "worker's own",
		meta + "\nuplink: vpn":       "",
		"targets: [{host: 169.254.169.254, metadata: true}]\nuplink: vpn":             "no reason",
		"targets: [{host: 169.254.169.0/24, metadata: true, reason: r}]\nuplink: vpn": "not a single",

		"targets: ['*.example.co.uk', '*.corp', github.io]": "",
		"targets: ['*.com']":                                           "public suffix",
		"targets: ['*.github.io']":                                     "public suffix",
		"targets: ['*.compute.amazonaws.com']":                         "public suffix",
		"targets: [a.example.com]\ntool_sources: ['*.org']":            "line 4: *.org",
		"targets: [a.example.com]\ndns: {zones: [com]}":                "public suffix",
		"targets: [a.example.com]\ndns: {zones: [corp]}":               "",
		"targets: [a.example.com]\ndns: {networks: [10.0.0.0/16]}":     "",
		"targets: [a.example.com]\ndns: {networks: [10.0.0.0/8]}":      "wide: true",
		"targets: [a.example.com]\ndns: {networks: [198.51.100.0/24]}": "not private",
	} {
		expect(t, body, set.AdmitScope(t.Context(), parse(t, body)), want)
	}
}

func manyHosts(n int) string {
	var b strings.Builder
	b.WriteString("targets:\n")
	for i := range n {
		fmt.Fprintf(&b, "  - 10.%d.%d.%d\n", i>>15, i>>7&255, i&127*2)
	}
	return b.String()
}

func TestOneBadEntryAmongMany(t *testing.T) {
	err := load(t, "").AdmitScope(t.Context(), parse(t, manyHosts(5000)+"  - 10.128.0.0/9\n"))
	var ps scope.Problems
	if !errors.As(err, &ps) || len(ps) != 1 || ps[0].Line != 5004 {
		t.Errorf("got %v, want one problem, at line 5004", err)
	}
}

func TestDenialsAreBounded(t *testing.T) {
	err := load(t, "").AdmitScope(t.Context(), parse(t, strings.ReplaceAll(manyHosts(500), "- 10.", "- 127.")))
	var ps scope.Problems
	if !errors.As(err, &ps) || len(ps) != maxDenials+1 || ps[0].Line != 4 {
		t.Errorf("got %d problems, want %d from line 4 on", len(ps), maxDenials+1)
	}
}

func BenchmarkCheck100k(b *testing.B) {
	set, body := load(b, ""), manyHosts(100_000)
	for b.Loop() {
		if err := set.AdmitScope(b.Context(), parse(b, body)); err != nil {
			b.Fatal(err)
		}
	}
}

var (
	operator = Actor{Name: "op", Role: "operator"}
	agent    = Actor{Name: "bot", Role: "agent"}
	noon     = time.Date(2027, 1, 12, 12, 0, 0, 0, time.UTC)
)

func TestAdmitStart(t *testing.T) {
	set, start := load(t, ""), Start{Actor: operator, Now: noon}
	const over = "targets: [192.0.2.1]\nwindow: {end: 2027-01-11}"
	for _, c := range []struct {
		body  string
		start Start
		want  string
	}{
		{"targets: [192.0.2.1]", start, ""},
		{"targets: [127.0.0.1]", start, "loopback"},
		{"targets:\n- 192.0.2.1\n- 10.0.5.0/24", start, "line 5: 10.0.5.0/24 is private"},
		{"targets: [10.0.5.0/24]\nuplink: host", start, ""},
		{"targets: [a.example.com]\ndns: {networks: [10.0.0.0/16]}", start, "uplink"},
		{"targets: [192.0.2.1]", Start{Actor: agent, Now: noon}, "may not start"},
		{over, start, "line 4: the window is over"},
		{over, Start{Actor: operator, Now: noon, Amend: true}, ""},
		{"targets: [192.0.2.1]\nwindow: {start: 2027-02-01}", start, ""},
	} {
		expect(t, c.body, set.AdmitStart(t.Context(), parse(t, c.body), c.start), c.want)
	}
}

func TestAdmitRun(t *testing.T) {
	set, s := load(t, ""), parse(t, "targets: [192.0.2.1]")
	budget := Usage{Runs: 10, VMs: 4, VMSeconds: 600}
	for _, c := range []struct {
		run  Run
		want string
	}{
		{Run{Actor: agent, Kind: KindRun, Timeout: time.Hour, Used: budget}, ""},
		{Run{Actor: agent, Kind: KindRun, Timeout: time.Hour + time.Second}, CodePolicy},
		{Run{Actor: agent, Kind: KindExec, Timeout: 8 * time.Hour}, CodePolicy},
		{Run{Actor: agent, Kind: KindExec, Timeout: 8 * time.Hour, Shell: true}, ""},
		{Run{Actor: agent, Kind: KindVM, Timeout: 8 * time.Hour}, ""},
		{Run{Actor: agent, Kind: KindVM, Timeout: 9 * time.Hour}, CodePolicy},
		{Run{Actor: agent}, CodePolicy},
		{Run{Actor: Actor{Role: "viewer"}, Kind: KindRun, Budget: budget, Used: budget}, CodePolicy},
		{Run{Actor: agent, Kind: KindRun, Budget: budget, Used: Usage{9, 3, 599}}, ""},
		{Run{Actor: agent, Kind: KindRun, Budget: budget, Used: Usage{Runs: 10}}, CodeBudget},
		{Run{Actor: agent, Kind: KindRun, Budget: budget, Used: Usage{VMs: 4}}, CodeBudget},
		{Run{Actor: agent, Kind: KindExec, Budget: budget, Used: Usage{VMs: 4}}, ""},
		{Run{Actor: agent, Kind: KindVM, VMTime: time.Minute, Budget: budget, Used: Usage{VMSeconds: 540}}, ""},
		{Run{Actor: agent, Kind: KindVM, VMTime: time.Minute, Budget: budget, Used: Usage{VMSeconds: 541}}, CodeBudget},
		{Run{Actor: agent, Kind: KindFork, Count: 3, Budget: budget, Used: Usage{VMs: 1}}, ""},
		{Run{Actor: agent, Kind: KindFork, Count: 4, Budget: budget, Used: Usage{VMs: 1}}, CodeBudget},
	} {
		err, got := set.AdmitRun(t.Context(), s, c.run), &Refusal{}
		if errors.As(err, &got) != (c.want != "") || got.Code != c.want || strings.Contains(got.Reason, "could not decide") {
			t.Errorf("%+v: got %q (%v), want %q", c.run, got.Code, err, c.want)
		}
	}
}
