package coverage

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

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
	for range 100 {
		body := fmt.Sprintf("targets: [%s, %s]\nexclude: [%s, %s]", span(size), span(size), span(40), span(40))
		sc := parse(t, body)
		var attempts []Attempt
		want := make([]engagement.CoverageCounts, len(sc.Targets)+1) // the last is the total
		for i := range size {
			a, state := Attempt{Host: address(i).String()}, engagement.CoverageUntouched
			switch random.IntN(12) {
			case 0:
				a.Tested, state = web, engagement.CoverageTested
			case 1:
				a.CutShort, state = web, engagement.CoverageCutShort
			case 2:
				a.Blocked, state = web, engagement.CoverageBlocked
			}
			if state != engagement.CoverageUntouched {
				attempts = append(attempts, a)
			} else if !sc.Decide(scope.Dest{Addr: address(i), Proto: scope.TCP, Port: 80}).Allowed {
				state = engagement.CoverageExcluded
			}
			held := false
			for j, e := range sc.Targets {
				if !address(i).Less(e.First) && !e.Last.Less(address(i)) {
					add(&want[j], one(state))
					held = true
				}
			}
			if held {
				add(&want[len(sc.Targets)], one(state))
			}
		}
		c := Of(sc, attempts)
		for j, target := range append(c.Targets, engagement.TargetCoverage{CoverageCounts: c.CoverageCounts}) {
			if target.CoverageCounts != want[j] || len(target.Cells) > fineCells {
				t.Fatalf("%s\ntarget %d counts %+v in %d cells, want %+v", body, j, target.CoverageCounts, len(target.Cells), want[j])
			}
		}
	}
}

func TestNamesGatesAndIPv6(t *testing.T) {
	sc := parse(t, `targets: ["2001:db8:5::/64", "*.app.example.com", a.app.example.com, idle.example.com, {host: 203.0.113.4, approval: true}]`)
	c := Of(sc, []Attempt{
		{Host: "2001:db8:5:0:ffff:ffff:ffff:ffff", Tested: web},
		{Host: "a.app.example.com", Tested: web},
		{Host: "deep.b.app.example.com", CutShort: web},
		{Host: "app.example.com"},                 // refused by the resolver
		{Host: "198.51.100.1", Tested: web},       // where a name led
		{Host: "198.51.100.2", Blocked: web[0:1]}, // a stray
	})
	for i, want := range []engagement.CoverageCounts{{Tested: 1, Untouched: 1 << 64}, {Tested: 1, CutShort: 1}, {Tested: 1}, {Untouched: 1}, {Untouched: 1}} {
		if c.Targets[i].CoverageCounts != want {
			t.Errorf("%s counts %+v, want %+v", c.Targets[i].Target, c.Targets[i].CoverageCounts, want)
		}
	}
	if cells := c.Targets[0].Cells; len(cells) != 256 || cells[255].State != engagement.CoverageTested || cells[0].Last != "2001:db8:5:0:ff:ffff:ffff:ffff" {
		t.Errorf("the /64 is drawn in %d cells, from %+v", len(cells), cells[0])
	}
	if c.Tested != 2 || len(c.Hosts) != 3 || len(c.Outside) != 2 || c.Outside[0].Host != "198.51.100.2" || c.Outside[1].Host != "app.example.com" {
		t.Errorf("%v are tested; the hosts are %+v, and outside are %+v", c.Tested, c.Hosts, c.Outside)
	}
}
