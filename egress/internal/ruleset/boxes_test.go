package ruleset

import (
	"math/rand/v2"
	"net/netip"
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
		var boxes, swept []scope.Box
		for range 1 + random.IntN(6) {
			a, b, p, q := random.IntN(8), random.IntN(8), uint16(65528+random.IntN(8)), uint16(65528+random.IntN(8))
			boxes = append(boxes, scope.Box{First: addr(min(a, b)), Last: addr(max(a, b)), PortRange: scope.PortRange{Proto: protos[random.IntN(2)], From: min(p, q), To: max(p, q)}})
		}
		sweep(slices.Clone(boxes), func(first, last netip.Addr, ports []scope.PortRange) {
			for _, p := range ports {
				swept = append(swept, scope.Box{First: first, Last: last, PortRange: p})
			}
		})
		for i := range 128 {
			d := scope.Dest{Addr: addr(i % 8), Port: uint16(65528 + i/8%8), Proto: protos[i/64]}
			holding := func(list []scope.Box) int {
				return len(slices.DeleteFunc(slices.Clone(list), func(b scope.Box) bool { return !b.Contains(d) }))
			}
			if holding(swept) != min(holding(boxes), 1) {
				t.Fatalf("%s is in %d of %v, which came from %v", d, holding(swept), swept, boxes)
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
