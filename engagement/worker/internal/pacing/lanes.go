package pacing

import (
	"cmp"
	"math/bits"
	"net"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"engage/scope"
	"engage/vm"
)

// A guest tries its lanes in turn for each packet, so they must be few.
const (
	maxOwnLanes = 128 // for the targets that have caps of their own
	maxSpread   = 64  // for the addresses of one range
	fewHosts    = 32  // that each get one
)

// A lane is one of a guest's queues, with the lowest cap among its addresses.
type lane struct {
	vm.Addresses
	cap int64
}

// Lanes put each address in a queue that is no faster than its cap. Addresses share
// one where they are too many, which only slows them.
type Lanes []lane

// NewLanes lays out the lanes for a scope, given the caps that targets have of their own.
func NewLanes(s *scope.Scope, own ...[]scope.Cap) (lanes Lanes) {
	whole := s.Limits.PacketsPerSecond
	rest, caps := min(cmp.Or(s.Limits.PerTargetPacketsPerSecond, whole), whole), slices.Concat(own...)
	slices.SortStableFunc(caps, func(a, b scope.Cap) int { return cmp.Compare(a.PacketsPerSecond, b.PacketsPerSecond) })
	for _, c := range caps {
		var more Lanes
		for _, p := range netipx.IPRangeFrom(c.First, c.Last).Prefixes() {
			more = append(more, spread(p, min(c.PacketsPerSecond, whole), whole, maxSpread/4)...)
		}
		if len(lanes)+len(more) > maxOwnLanes {
			rest = min(rest, c.PacketsPerSecond)
			lanes = slices.DeleteFunc(lanes, func(l lane) bool { return l.cap == rest })
			break
		}
		lanes = lanes.plus(more...)
	}
	if rest == whole && !slices.ContainsFunc(lanes, func(l lane) bool { return l.cap < whole }) {
		return nil // the cap on the whole is all that binds
	}
	if hosts := few(s.Targets); hosts != nil {
		for _, addr := range hosts {
			if _, has := lanes.of(addr); !has {
				lanes = lanes.plus(spread(netip.PrefixFrom(addr, addr.BitLen()), rest, whole, 1)...)
			}
		}
		return lanes
	}
	for _, family := range []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		if slices.ContainsFunc(s.Targets, func(e scope.Entry) bool { return e.IsName() || e.First.Is4() == family.Is4() }) {
			lanes = lanes.plus(spread(netip.PrefixFrom(family, 0), rest, whole, maxSpread)...)
		}
	}
	return lanes
}

// few returns the addresses of the targets, if all are known and each can have a lane.
func few(targets []scope.Entry) (hosts []netip.Addr) {
	for _, e := range targets {
		if e.IsName() {
			return nil
		}
		for addr := e.First; addr.IsValid() && !e.Last.Less(addr); addr = addr.Next() {
			if hosts = append(hosts, addr); len(hosts) > fewHosts {
				return nil
			}
		}
	}
	return hosts
}

// plus adds the lanes for whose addresses there is none yet.
func (lanes Lanes) plus(more ...lane) Lanes {
	for _, l := range more {
		if !slices.ContainsFunc(lanes, func(had lane) bool { return had.Addresses == l.Addresses }) {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

// spread divides a prefix by the last bits of its addresses, into enough lanes
// that a sweep is bound by the cap on the whole, and not by them.
func spread(p netip.Prefix, each, whole, most int64) (lanes Lanes) {
	last := 0
	if each < whole {
		last = min(bits.Len64(uint64(min(4*whole/each, most)-1)), p.Addr().BitLen()-p.Bits())
	}
	addr, mask := p.Addr().AsSlice(), net.CIDRMask(p.Bits(), p.Addr().BitLen())
	end, first := len(addr)-1, addr[len(addr)-1]
	mask[end] |= byte(1<<last - 1)
	for i := range byte(1) << last {
		addr[end] = first | i
		l := lane{cap: each}
		l.Addr, _ = netip.AddrFromSlice(addr)
		l.Mask, _ = netip.AddrFromSlice(mask)
		lanes = append(lanes, l)
	}
	return lanes
}

// of returns the lane that a packet to the address takes.
func (lanes Lanes) of(addr netip.Addr) (_ lane, ok bool) {
	for _, l := range lanes {
		if l.Contains(addr) {
			return l, true
		}
	}
	return lane{}, false
}
