package nft

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"engage/egress/internal/netns"
	"engage/test/lab"
)

func TestReadingBackFindsEveryChangeToASet(t *testing.T) {
	lab.NeedRoot(t)
	addr := func(text string) []Value { return []Value{Addr(netip.MustParseAddr(text))} }
	set := &Set{Name: "hosts", Key: []Type{IPv4.Address}, Interval: true, Marks: true, Elements: []Element{
		{From: addr("192.0.2.1"), To: addr("192.0.2.9"), Mark: 1},
		{From: addr("192.0.2.10"), To: addr("192.0.2.10"), Mark: 2},
		{From: addr("255.255.255.0"), To: addr("255.255.255.255"), Mark: 1},
	}}
	table := Table{Name: "t", Sets: []*Set{set}, Chains: []Chain{{Name: "c", Hook: "input", Rules: []Rule{{set.Holds(IPv4.Dst), Accept}}}}}
	for change, want := range map[string]string{
		"list ruleset": "",
		"add element inet t hosts { 192.0.2.20 : 1 }":                                                  "not installed",
		"delete element inet t hosts { 192.0.2.10 }":                                                   "lacks",
		"delete element inet t hosts { 192.0.2.10 }; add element inet t hosts { 192.0.2.10 : 7 }":      "not installed",
		"delete element inet t hosts { 192.0.2.10 }; add element inet t hosts { 192.0.2.10/31 : 0x2 }": "not installed",
	} {
		place := lab.NewNamespace(t)
		ns, err := netns.Open(place.Path())
		if err != nil {
			t.Fatal(err)
		}
		first, second := Connect(ns), Connect(ns)
		if err := first.Install(table); err != nil {
			t.Fatal(err)
		}
		place.Run(t, "nft", change)
		if err := second.Install(table); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: got %v, want %q", change, err, want)
		}
		first.Close()
		second.Close()
		ns.Close()
	}
}

// Without timeoutsMu the runtime ends this test with "concurrent map writes".
func TestConnsCanHandleTimeoutsAtOnce(t *testing.T) {
	lab.NeedRoot(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8)) // so that the kernel interleaves them on one core too
	table := Table{Name: "t", Counters: []string{"c"}, Chains: []Chain{{Name: "c"}}}
	for i := range 100 {
		table.Timeouts = append(table.Timeouts, Timeouts{Name: fmt.Sprint("p", i), Protocol: TCP, Seconds: map[string]uint32{"close": 5}})
	}
	var conns sync.WaitGroup
	defer conns.Wait()
	for range 8 {
		ns, err := netns.New()
		if err != nil {
			t.Fatal(err)
		}
		conns.Go(func() {
			defer ns.Close()
			c := Connect(ns)
			defer c.Close()
			for start := time.Now(); time.Since(start) < time.Second; {
				err := c.Install(table, "c") // renewing a chain sends the timeouts again
				for i := 0; i < 10 && err == nil; i++ {
					var counters map[string]Counter
					if counters, err = c.Counters("t"); err == nil && len(counters) != 1 {
						err = fmt.Errorf("the counters are %v", counters)
					}
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
}
