package nft

import (
	"net/netip"
	"strings"
	"testing"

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
