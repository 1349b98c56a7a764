package scope

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

// header takes two lines, so a body starts at line 3.
const header = "name: test\nauthorization: {reference: SOW-1}\n"

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t fataler, body string) *Scope {
	t.Helper()
	s, err := Parse([]byte(header + body))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, body)
	}
	return s
}

func example(t testing.TB) []byte {
	t.Helper()
	source, err := os.ReadFile("testdata/example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, source, want string) {
	t.Helper()
	var problems Problems
	if s, err := Parse([]byte(source)); s != nil || !errors.As(err, &problems) || !strings.Contains(err.Error(), want) {
		t.Errorf("%.200q: got %.300v, want %q", source, err, want)
	}
}

func TestHostForms(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7/32":                "192.0.2.7",
		"\u00a0192.0.2.7\u200b":       "192.0.2.7",
		"192.0.2.0 / 24":              "192.0.2.0/24",
		"192.0.2.0-192.0.2.255":       "192.0.2.0/24",
		"192.0.2.10 \u2013 20":        "192.0.2.10-192.0.2.20",
		"10.1.*.*":                    "10.1.0.0/16",
		"192.0.2.128/255.255.255.192": "192.0.2.128/26",
		"::ffff:192.0.2.7":            "192.0.2.7",
		"::ffff:c000:200/120":         "192.0.2.0/24",
		"2001:DB8:0::1-2001:db8::5":   "2001:db8::1-2001:db8::5",
		"App.Example.COM.":            "app.example.com",
		"*.Bücher.example":            "*.xn--bcher-kva.example",
		"_ldap._tcp.example.com":      "_ldap._tcp.example.com",
		"192.0.2.7.nip.example":       "192.0.2.7.nip.example",
		"192.0.2.7:8080":              "192.0.2.7 8080",
		"[2001:db8::1]:22":            "2001:db8::1 22",
		"HTTP://App.example.com":      "app.example.com 80",
		"https://[2001:db8::1]/x?y":   "2001:db8::1 443",
		"https://*.example.com:8443":  "*.example.com 8443",
	} {
		e, err := ParseEntry(text)
		if got := strings.TrimSpace(e.Host + " " + e.Ports.String()); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadHosts(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.5.7/24":                 "10.0.5.0/24 for the network, or 10.0.5.7 for",
		"010.0.5.1":                   "10.0.5.1 if it is decimal, or 8.0.5.1",
		"192.0.2.1-020":               "leading zero",
		"192.0.2.0/33":                "prefix length",
		"192.0.2.0/0.0.0.255":         "netmask",
		"192.0.2.0/255.0.255.0":       "netmask",
		"192.0.2.9-1":                 "backwards",
		"192.0.2.1-2001:db8::1":       "mixes",
		"192.0.2.256":                 "not an address",
		"192.0.2":                     "not an address",
		"3221225985":                  "not an address",
		"192.0.2.l0":                  "not an address",
		"192.0.2.1-192.0.2.l0":        "not an address",
		"10.0.x.x":                    "not an address",
		"10.*.0.1":                    "not an address",
		"192.0.2.1, 192.0.2.2":        "not an address",
		"192.0.2.1 web.example.com":   "not an address",
		"0x7f.0x1":                    "starts with a digit",
		"１９２.０.２.１":                   "starts with a digit",
		"fe80::1%eth0":                "interface",
		"192.0.2.0/24:80":             "has a port after it",
		"dc01":                        "full name",
		"localhost":                   "loopback",
		"*":                           "not an address",
		"a*.example.com":              "star",
		".example.com":                `"*.example.com"`,
		"b\xfcro.example.com":         "character",
		"a..example.com":              "label",
		"a.example.com b.example.com": "character",
		"example.com/admin":           "slash",
		"https://a.example@b.example": "user name",
		"ftp://example.com":           "port",
		"https://example.com:99999":   "not a port",
	} {
		if e, err := ParseEntry(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want %q", text, e.Host, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const one = "targets: [192.0.2.1]\n"
	for body, want := range map[string]string{
		"":                                 "line 1: the scope has no targets",
		"targets:\n":                       "line 3: targets is empty",
		one + "exlude: [192.0.2.1]":        `line 4: unknown key "exlude" in the scope; did you mean exclude?`,
		one + "exclude: []\nexclude: []":   "line 5: the key exclude is repeated",
		one + "<<: {exclude: [192.0.2.1]}": "unknown key",
		one + "---\nexclude: [192.0.2.1]":  "line 4: a second YAML document",
		one + "exclude:\n  -\n":            "the host is empty",
		one + "version: 2\nnovelty: 1":     "line 4: the file is of version 2",
		one + "isolation: vm":              "hardware or any",
		one + "uplink: ../x":               "cannot be used as uplink",
		one + "objective: \"\\e[2J\"":      "control character",
		one + "# a\u2028exclude: []":       "line 4: the line has the control character U+2028",
		one + "# B\xfcro":                  "line 4: the file's encoding is not UTF-8",

		"targets:\n  - *.example.com":        `line 4: YAML takes a leading * for an alias; put it in quotes: "*.example.com"`,
		"targets:\n\t- 192.0.2.1":            "line 4: the line is indented with a tab",
		"targets:\n\u00a0 - 192.0.2.1":       "line 4: the line is indented with a no-break",
		"targets:\u00a0[192.0.2.1]":          "line 3: a no-break or other special space",
		one + "```":                          "line 4: the file has a Markdown fence",
		"targets:\n  - 2001:db8::\n":         "ends in a colon",
		"targets:\n  - ! 192.0.2.5":          "does not negate",
		"targets:\n  - !not 192.0.2.5":       "for a tag",
		"targets:\n  - 192.0.2.1: [80]":      "{host: 192.0.2.1, ports",
		"targets: [[192.0.2.1]]":             "one value belongs",
		"targets: [192.0.2.1\nexclude: []\n": "not valid YAML",

		"targets: [{host: 192.0.2.1, ports: }]":                          "ports is empty",
		"targets: [{host: 192.0.2.1, ports: [0]}]":                       "not a port",
		"targets: [{host: 192.0.2.1, ports: [65536]}]":                   "not a port",
		"targets: [{host: 192.0.2.1, ports: [022]}]":                     "not a port",
		"targets: [{host: 192.0.2.1, ports: [sctp/1]}]":                  "not a port",
		"targets: [{host: 192.0.2.1, ports: [90-80]}]":                   "write 80-90",
		"targets: [{host: '192.0.2.1:80', ports: [81]}]":                 "names a port",
		"targets: [{host: 192.0.2.1, approval: }]":                       "approval is empty",
		"targets: [{host: 192.0.2.1, approval: required}]":               "true or false",
		"targets: [{host: 192.0.2.1, shared: true}]":                     "not a name",
		"targets: [{host: a.example, shared: true, ports: udp}]":         "only TCP",
		"targets: [{host: a.example, methods: []}]":                      "all or none",
		"targets: [{host: a.example, paths: [/v2/*]}]":                   "not a path prefix",
		"targets: [{host: a.example, requests_per_second: NaN}]":         "requests_per_second",
		"targets: [a.b.example]\ntool_sources: ['*.b.example']":          "never a target",
		one + "exclude: [{host: 192.0.2.1, approval: true}]":             "unknown key",
		one + "dns: {networks: [corp.example]}":                          "not a range",
		one + "limits: {packets_per_second: 0}":                          "from 1",
		one + "limits: {packets_per_second: 1.000}":                      "no separators",
		one + "limits: {bandwidth: 10MB}":                                "no clear unit",
		one + "limits: {total_egress: 5Gb}":                              "no clear unit",
		one + "limits: {run_timeout: 60}":                                "as in 90s",
		one + "plan: [{name: a}]":                                        "just one of run",
		one + "plan: [checks]":                                           "none comes before it",
		one + "plan: [nmap, {checks: [tsl]}]":                            "no kind of check",
		one + "plan: [nmap, {checks: false}]":                            "remove the step",
		one + "plan: [{nmap: {}, each: http}]":                           "each goes with run",
		one + "plan: [nmap, {each: '$(id)', run: x}]":                    "neither a service's name",
		one + "plan: [{discover: {ports: all}}]":                         "at most 100",
		one + "plan: [{name: a, run: x}, {name: a, run: y}]":             "also named a",
		one + "plan: [{run: x, timeout: 2h}]":                            "longer than limits.run_timeout",
		one + "plan: [{nmap: {scripts: [--script-args=x]}}]":             "not the name",
		one + "plan: [{nmap: {ports: [icmp]}}]":                          "icmp has none",
		one + "window: {start: 2027-03-02, end: 2027-03-01}":             "ends before",
		one + "window: {start: 01/02/2027}":                              "not a date",
		one + "window: {hours: 08:00-18:00}":                             "no timezone",
		one + "window: {timezone: EST}":                                  "America/New_York",
		one + "window: {timezone: UTC, hours: Mon 08:00-08:00}":          "cannot be read",
		one + "window: {blackouts: [{start: 2027-01-01}]}":               "has no end",
		one + "window: {timezone: Europe/Berlin, end: 2027-03-28 02:30}": "the clocks skip it",
		one + "window: {timezone: Europe/Berlin, end: 2027-10-31 02:30}": "02:30:00+02:00 or 2027-10-31T02:30:00+01:00",
	} {
		refused(t, header+body, want)
	}
	refused(t, "", "empty")
	refused(t, "192.0.2.1\n192.0.2.2\n", "scope import")
	refused(t, "name: x\n"+one, "authorization.reference")
	refused(t, "n\x00a\x00m\x00e\x00", "UTF-16")
}

func TestNotices(t *testing.T) {
	for body, want := range map[string]string{
		"targets: [192.0.2.1]":                            "7 days",
		"targets: [169.254.0.0/16]":                       "line 3: 169.254.169.254 (cloud metadata) is cut out",
		"targets: ['https://a.example/admin']":            "only under /admin",
		"targets: [192.0.2.1]\nexclude: [192.0.2.0/24]":   "line 4 excludes it",
		"targets: [192.0.2.0/24]\nexclude: [192.0.20.5]":  "in no target",
		"targets: [a.example]\nexclude: ['*.a.example']":  "resolver and the proxy only",
		"targets: [a.example]\nexclude: [\u0430.example]": "outside ASCII",
		"targets: [192.0.2.1]\nwindow: {end: 2027-01-01}": "those of UTC",
	} {
		if got := parse(t, body).Notices.Error(); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	same(t, "defaults", parse(t, "targets: [192.0.2.1]").Limits,
		Limits{PacketsPerSecond: 1000, PerTargetPacketsPerSecond: 300, ToolBytes: 2 << 30, ServiceBytes: 1 << 30, RunTimeout: time.Hour, VMTTL: 8 * time.Hour})
	same(t, "units", parse(t, "targets: [192.0.2.1]\nlimits: {packets_per_second: 2_000, per_target: {packets_per_second: 5}, "+
		"bandwidth: 1.5 MB/s, total_egress: 5GiB, tool_traffic: 1kB, run_timeout: 90s, vm_ttl: 1d12h}").Limits,
		Limits{2000, 5, 12e6, 5 << 30, 1000, 1 << 30, 90 * time.Second, 36 * time.Hour})
}

func TestSavedAnyWay(t *testing.T) {
	text := string(example(t))
	inUTF16 := func(order binary.AppendByteOrder) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			b = order.AppendUint16(b, unit)
		}
		return string(b)
	}
	want, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for way, saved := range map[string]string{
		"mark and CRLF":   "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(text, "\n", "\r"),
		"trailing spaces": strings.ReplaceAll(text, "\n", "  \n"),
		"closing marker":  text + "---\n",
		"UTF-16LE":        inUTF16(binary.LittleEndian),
		"UTF-16BE":        inUTF16(binary.BigEndian),
	} {
		got, err := Parse([]byte(saved))
		if err != nil {
			t.Fatalf("%s: %v", way, err)
		}
		same(t, way, got.Summary(), want.Summary())
	}
}

func TestAliases(t *testing.T) {
	s := parse(t, "targets:\n- {host: 192.0.2.1, ports: &web [80, 443]}\n- {host: 192.0.2.2, ports: *web}")
	same(t, "ports", s.Targets[1].Ports.String(), "80, 443")

	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	refused(t, header+bomb, "aliases")
	refused(t, header+"targets: &t [*t]", "aliases")
	refused(t, header+"objective: &o "+strings.Repeat("x", 1<<20)+"\ntargets: ["+strings.Repeat("*o,", 1000)+"]", "aliases")
}

// manyHosts lists hosts that do not touch, out of order.
func manyHosts(n int) string {
	var b strings.Builder
	for i := range n {
		k := i * 7919 % n
		fmt.Fprintf(&b, "- 10.%d.%d.%d\n", k>>15, k>>7&255, k&127*2)
	}
	return b.String()
}

func TestSizeLimits(t *testing.T) {
	same(t, "addresses", parse(t, "targets:\n"+manyHosts(100_000)).Summary().IPv4Addresses, "100000")
	refused(t, header+"targets:\n"+manyHosts(MaxEntries+1), "the limit is 250000")
	refused(t, strings.Repeat("#", MaxBytes+1), "larger than 16 MiB")
	refused(t, header+"targets: ["+strings.Repeat("a,", maxValues)+"]", "values")
	refused(t, header+"targets: "+strings.Repeat("[", 100_000), "not valid YAML")
	refused(t, header+"targets:\n"+strings.Repeat("- a.example\n", 1000), "ranges of ports")

	var odd []string
	for port := 1; port < 60_000; port += 2 {
		odd = append(odd, fmt.Sprint(port))
	}
	refused(t, header+"exclude: [{host: 10.0.0.0/8, ports: ["+strings.Join(odd, ",")+"]}]\ntargets:\n"+manyHosts(5000), "overlap")

	_, err := Parse([]byte(header + "targets:\n" + strings.Repeat("- x\n", 5000)))
	same(t, "problems", strings.Count(err.Error(), "\n"), maxProblems)
}

func TestBangIsRefusedOnlyBeforeAValue(t *testing.T) {
	for _, targets := range []string{" [192.0.2.1, ! 192.0.2.5]", " ! 192.0.2.5", " [bücher.example, {host: !\t192.0.2.5}]", " [!\n  192.0.2.5]"} {
		refused(t, header+"targets:"+targets, "line 3: a ! does not negate")
	}
	const command = "if [ ! -f done ]; then date; fi"
	for _, written := range []string{command, `"` + command + `"`, "|\n      " + command} {
		s := parse(t, "targets: [192.0.2.1] # not the rest, ! later\nplan:\n  - run: "+written)
		same(t, "command", s.Plan[0].Run, command)
	}
}
