package scope

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

const capped = `limits: {per_target: {packets_per_second: 200}}
targets:
  - 192.0.2.0/24
  - {host: 192.0.2.0/28, ports: [22], packets_per_second: 100}
  - {host: 192.0.2.7, packets_per_second: 20}
  - {host: 192.0.2.8, packets_per_second: 500}
  - {host: 192.0.2.40, packets_per_second: 500}
  - {host: 192.0.2.50, critical: true}
  - {host: "*.a.example", packets_per_second: 30}
  - {host: slow.a.example, packets_per_second: 5}
  - {host: fast.example, packets_per_second: 900}
  - plain.example
`

func TestTheLowestOwnCapHolds(t *testing.T) {
	s := parse(t, capped)
	for place, want := range map[string]int64{
		"192.0.2.100": 200, "192.0.2.1": 100, "192.0.2.7": 20, "192.0.2.8": 100, "192.0.2.40": 500, "192.0.2.50": CriticalPacketsPerSecond,
		"198.51.100.1 plain.example": 200, "198.51.100.1 x.a.example": 30, "198.51.100.1 x.a.example slow.a.example": 5,
		"192.0.2.7 x.a.example": 20, "192.0.2.40 x.a.example": 30, "198.51.100.1 fast.example": 900,
		"192.0.2.100 fast.example": 200, // a name cannot raise the cap of another target
	} {
		words := strings.Fields(place)
		addr, known := netip.MustParseAddr(words[0]), map[string][]netip.Addr{}
		for _, name := range words[1:] {
			known[name] = []netip.Addr{addr}
		}
		got, _ := s.CapAt(addr, words[1:]...)
		same(t, place, got, want)
		got, _ = s.CapResolved(known).Protect().CapAt(addr)
		same(t, place+", known ahead", got, want)
	}
	same(t, "own caps", fmt.Sprint(s.OwnCaps()),
		"[{192.0.2.0 192.0.2.6 100} {192.0.2.7 192.0.2.7 20} {192.0.2.8 192.0.2.15 100} {192.0.2.40 192.0.2.40 500} {192.0.2.50 192.0.2.50 50}]")
}

func TestTheSummaryHasTheCaps(t *testing.T) {
	sum := parse(t, capped).Summary()
	for _, want := range []string{"192.0.2.7, at most 20 packets a second", "192.0.2.50, critical, at most 50 packets a second", "*.a.example, at most 30 packets a second to each address"} {
		if !slices.ContainsFunc(sum.Clauses, func(c Clause) bool { return c.Text == want && c.Status == Enforced }) {
			t.Errorf("no clause %q in %v", want, sum.Clauses)
		}
	}
	if notices := fmt.Sprint(sum.Notices); strings.Count(notices, "the lowest cap holds") != 1 || !strings.Contains(notices, "192.0.2.8 gets 100") {
		t.Errorf("the notices are %s", notices)
	}
}

func TestCriticalTargetsAreFoundInACommand(t *testing.T) {
	s := parse(t, "targets: [192.0.2.0/24, {host: 192.0.2.9, critical: true}, {host: '2001:db8::9', critical: true}, {host: '*.db.example', critical: true}]")
	for word, want := range map[string]string{
		"192.0.2.9": "192.0.2.9", "192.0.2.0/28": "192.0.2.9", "192.0.2.7/24": "192.0.2.9", "192.0.2.1-20": "192.0.2.9", "192.0.2.*": "192.0.2.9",
		"--url=http://192.0.2.9:8080/a.php?id=1": "192.0.2.9", "https://u:p@X.db.example/": "*.db.example", "x.db.example:5432": "*.db.example",
		"2001:db8::9": "2001:db8::9", "http://[2001:db8::9]/": "2001:db8::9", "192.0.2.90": "", "db.example": "", "--script": "",
	} {
		same(t, word, strings.Join(s.CriticalIn([]string{word}), " "), want)
	}
}
