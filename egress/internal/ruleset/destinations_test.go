package ruleset

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"engage/scope"
)

func TestSweepKeepsTheUnionOfOverlappingBoxes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	// At the top of both ranges, where one past the end does not exist.
	addr := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{255, 255, 255, byte(248 + n)}) }
	protos := []scope.Proto{scope.TCP, scope.UDP}
	for range 300 {
		var dests, swept []scope.Box
		for range 1 + random.IntN(6) {
			a, b, p, q := random.IntN(8), random.IntN(8), uint16(65528+random.IntN(8)), uint16(65528+random.IntN(8))
			dests = append(dests, scope.Box{First: addr(min(a, b)), Last: addr(max(a, b)), PortRange: scope.PortRange{Proto: protos[random.IntN(2)], From: min(p, q), To: max(p, q)}})
		}
		sweep(slices.Clone(dests), func(first, last netip.Addr, ports []scope.PortRange) {
			for _, p := range ports {
				swept = append(swept, scope.Box{First: first, Last: last, PortRange: p})
			}
		})
		for i := range 128 {
			d := scope.Dest{Addr: addr(i % 8), Port: uint16(65528 + i/8%8), Proto: protos[i/64]}
			holding := func(list []scope.Box) int {
				return len(slices.DeleteFunc(slices.Clone(list), func(b scope.Box) bool { return !b.Contains(d) }))
			}
			if holding(swept) != min(holding(dests), 1) {
				t.Fatalf("%s is in %d of %v, which came from %v", d, holding(swept), swept, dests)
			}
		}
	}
}

func TestEverySeatHasAddressesOfItsOwn(t *testing.T) {
	seen := map[netip.Addr]bool{}
	for _, slot := range []Slot{1, 2, 15, 16, 256, Slots - 1} {
		for number := 1; number < Seats; number++ {
			seat := Seat{slot, number}
			for i, addr := range []netip.Addr{seat.Guest()[0], seat.Guest()[1], seat.Own()[0], seat.Own()[1]} {
				if seen[addr] || !slot.Block()[i%2].Contains(addr) || !Inside[i%2].Contains(addr) {
					t.Fatalf("%+v has %s", seat, addr)
				}
				seen[addr] = true
			}
		}
	}
}

// The kernel keeps each field of a key as the prefixes that its ranges come to.
// One with CVE-2025-38120 matches wrongly if a later field has more of them than the first.
func TestOnlyTheFirstFieldOfAKeyHoldsRanges(t *testing.T) {
	addr := netip.MustParseAddr("203.0.113.7")
	b := NewDestinations("targets", []scope.Box{{First: addr, Last: addr.Next(), PortRange: scope.PortRange{Proto: scope.TCP, From: 1, To: 5431}}})
	if e := b.services[0].Elements[0]; !reflect.DeepEqual(e.From[1:], e.To[1:]) {
		t.Errorf("the key %v holds %v to %v", b.services[0].Key, e.From, e.To)
	}
}
