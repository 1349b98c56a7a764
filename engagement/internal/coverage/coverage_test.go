package coverage

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"go4.org/netipx"

	"engage/engagement"
	"engage/scope"
)

func parse(t *testing.T, body string) *scope.Scope {
	t.Helper()
	sc, err := scope.Parse([]byte("name: t\nauthorization: {reference: T-1}\n" + body))
	if err != nil {
		t.Fatal(err)
	}
	return sc
}

var web = scope.Ports{{Proto: scope.TCP, From: 80, To: 80}}

// The counts come from arithmetic on ranges. Here each address is asked in turn.
func TestCountsMatchAskingEachAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const size = 1024
	address := func(i int) netip.Addr { return netip.AddrFrom4([4]byte{11, 0, byte(i >> 8), byte(i)}) }
	span := func(longest int) string {
		first := random.IntN(size - 1)
		return fmt.Sprintf("%s-%s", address(first), address(min(first+1+random.IntN(longest), size-1)))
	}
	for range 30 {
		body := fmt.Sprintf("targets: [{host: %s, ports: [80]}, {host: %s, ports: [80, 443]}]\nexclude: [%s, %s]", span(size), span(size), span(40), span(40))
		sc := parse(t, body)
		var attempts []Attempt
		want := make([]tally, len(sc.Targets)+1) // the last is the total
		var untried netipx.IPSetBuilder
		for i := range size {
			var one tally
			for _, port := range []uint16{80, 443} {
				if sc.Decide(scope.Dest{Addr: address(i), Proto: scope.TCP, Port: port}).Allowed {
					one.AllowedPorts++
				}
			}
			a, draw := Attempt{Host: address(i).String()}, random.IntN(12)
			switch {
			case draw == 0:
				a.Tested, a.Answered, one.Tested, one.Answered, one.TestedPorts = web, true, 1, 1, min(one.AllowedPorts, 1)
			case draw == 1:
				a.CutShort, one.CutShort, one.Silent = web, 1, 1
			case draw == 2:
				a.Blocked, one.Blocked = web, 1
			case one.AllowedPorts == 0:
				one.Excluded = 1
			default:
				one.Untouched = 1
				untried.Add(address(i))
			}
			if draw <= 2 {
				attempts = append(attempts, a)
			}
			held := false
			for j, e := range sc.Targets {
				if !address(i).Less(e.First) && !e.Last.Less(address(i)) {
					want[j].add(one)
					held = true
				}
			}
			if held {
				want[len(sc.Targets)].add(one)
			}
		}
		c := Of(sc, Record{Attempts: attempts})
		for j, target := range append(c.Targets, engagement.TargetCoverage{CoverageCounts: c.CoverageCounts, CoverageDepth: c.CoverageDepth}) {
			if got := (tally{target.CoverageCounts, target.CoverageDepth}); got != want[j] || len(target.Cells) > fineCells {
				t.Fatalf("%s\ntarget %d counts %+v in %d cells, want %+v", body, j, got, len(target.Cells), want[j])
			}
		}
		// The list can be pasted into a scope file.
		var listed netipx.IPSetBuilder
		for _, text := range c.Untried {
			e := parse(t, "targets: ["+text+"]").Targets[0]
			listed.AddRange(netipx.IPRangeFrom(e.First, e.Last))
		}
		got, _ := listed.IPSet()
		if want, _ := untried.IPSet(); !got.Equal(want) {
			t.Fatalf("%s\nuntried are %v, want %v", body, c.Untried, want.Ranges())
		}
	}
}

func TestNamesGatesAndIPv6(t *testing.T) {
	sc := parse(t, `targets: ["2001:db8:5::/64", "*.app.example.com", a.app.example.com, idle.example.com, {host: 203.0.113.4, approval: true}]`)
	c := Of(sc, Record{Probes: []Probe{
		{Address: "198.51.100.1", ServerName: "a.app.example.com", Ports: web, Left: true, Tested: true},
		{Address: "198.51.100.1", ServerName: "deep.b.app.example.com", Ports: web, Left: true},
	}, Attempts: []Attempt{
		{Host: "2001:db8:5:0:ffff:ffff:ffff:ffff", Tested: web},
		{Host: "app.example.com"},                 // refused by the resolver
		{Host: "198.51.100.1", Tested: web},       // where a name led
		{Host: "198.51.100.2", Blocked: web[0:1]}, // a stray
	}})
	for i, want := range []engagement.CoverageCounts{{Tested: 1, Untouched: 1 << 64}, {Tested: 1, CutShort: 1}, {Tested: 1}, {Untouched: 1}, {Untouched: 1}} {
		if c.Targets[i].CoverageCounts != want {
			t.Errorf("%s counts %+v, want %+v", c.Targets[i].Target, c.Targets[i].CoverageCounts, want)
		}
	}
	if cells := c.Targets[0].Cells; len(cells) != 256 || cells[255].State != engagement.CoveragePartial || cells[0].Last != "2001:db8:5:0:ff:ffff:ffff:ffff" {
		t.Errorf("the /64 is drawn in %d cells, from %+v", len(cells), cells[0])
	}
	if c.Tested != 2 || len(c.Hosts) != 3 || len(c.Outside) != 2 || c.Outside[0].Host != "198.51.100.2" || c.Outside[1].Host != "app.example.com" {
		t.Errorf("%v are tested; the hosts are %+v, and outside are %+v", c.Tested, c.Hosts, c.Outside)
	}
}

func TestNamesThatShareAnAddress(t *testing.T) {
	const address = "203.0.113.7"
	www, shop, api := "www.example.com", "shop.example.com", "api.example.com"
	looks := func(run string, names ...string) (lookups []Lookup) {
		for _, name := range names {
			lookups = append(lookups, Lookup{[]string{run}, name, address})
		}
		return lookups
	}
	sends := func(run, name string, port uint16) Probe {
		return Probe{[]string{run}, address, name, scope.Ports{{Proto: scope.TCP, From: port, To: port}}, true, true, true}
	}
	for what, row := range map[string]struct {
		record Record
		want   string
	}{
		"all three are scanned": {Record{Lookups: looks("a", www, shop, api), Probes: []Probe{sends("a", "", 80)}}, "[tested tested tested]"},
		"one is looked up and two are requested": {
			Record{Lookups: looks("a", api, www, shop), Probes: []Probe{sends("a", "", 80), sends("a", www, 80), sends("a", shop, 80)}}, "[tested tested address_only]"},
		"another run scans the address": {Record{Lookups: looks("a", www), Probes: []Probe{sends("b", "", 80)}}, "[address_only untouched untouched]"},
		"the address is requested":      {Record{Lookups: looks("a", www), Probes: []Probe{sends("a", address, 80)}}, "[address_only untouched untouched]"},
		"a lookup alone":                {Record{Lookups: looks("a", www)}, "[untouched untouched untouched]"},
		"a port that no name has":       {Record{Lookups: looks("a", www), Probes: []Probe{sends("a", "", 22)}}, "[untouched untouched untouched]"},
	} {
		for _, more := range []string{"", ", 203.0.113.0/24"} {
			c := Of(parse(t, "targets: [{host: www.example.com, ports: [80]}, shop.example.com, api.example.com"+more+"]"), row.record)
			var states []engagement.CoverageState
			for _, target := range c.Targets[:3] {
				states = append(states, target.Cells[0].State)
				if slices.Contains(c.Untried, target.Target) != (target.Untouched == 1) {
					t.Errorf("%s: untried are %v, with %+v", what, c.Untried, target)
				}
			}
			if fmt.Sprint(states) != row.want {
				t.Errorf("%s%s: the names are %v, want %s", what, more, states, row.want)
			}
		}
	}
}

func TestWhatWasAmendedAwayIsStillListed(t *testing.T) {
	c := Of(parse(t, "targets: [203.0.113.1]"), Record{
		Attempts: []Attempt{{Host: "203.0.113.2", Tested: web}, {Host: "198.51.100.1", Tested: web}},
		Probes:   []Probe{{Address: "198.51.100.1", ServerName: "old.example.com", Ports: web, Left: true, Tested: true}},
	}, parse(t, "targets: [203.0.113.0/30, old.example.com]"))
	if len(c.Former) != 2 || c.Former[0].Host != "203.0.113.2" || c.Former[1].Host != "old.example.com" || c.Former[1].Tested != "80" || c.Tested != 0 {
		t.Errorf("%v are tested, and the former targets are %+v", c.Tested, c.Former)
	}
}

func TestSilentNeighboursMakeOneRange(t *testing.T) {
	both := web.Plus(scope.Ports{{Proto: scope.ICMP, To: 65535}})
	c := Of(parse(t, "targets: [203.0.113.0/24]"), Record{Attempts: []Attempt{
		{Host: "203.0.113.10", Tested: both}, {Host: "203.0.113.9", Tested: both}, {Host: "203.0.113.8", Tested: both}, {Host: "203.0.113.11", Tested: both, Answered: true},
		{Host: "203.0.113.12", Tested: both}, {Host: "203.0.113.13", Tested: web}, {Host: "203.0.113.14", Blocked: web}, {Host: "198.51.100.1", Tested: web},
	}})
	if got := fmt.Sprint(c.SilentHosts); got != "[{203.0.113.8-203.0.113.10 3 2} {203.0.113.12 1 2} {203.0.113.13 1 1}]" || c.Silent != 5 {
		t.Errorf("%v are silent: %s", c.Silent, got)
	}
}
