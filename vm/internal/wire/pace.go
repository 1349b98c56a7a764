package wire

import (
	"net/netip"
	"slices"
)

// A Pace is what a guest may send beyond its host in a second. Zero is no limit.
type Pace struct {
	Packets int64 `json:"packet_rate,omitempty"`
	Bytes   int64 `json:"byte_rate,omitempty"`
	// A packet first waits in the first of the Lanes that holds its destination, if any does.
	Lanes []Lane `json:"lanes,omitempty"`
}

// Within reports whether p has the same lanes as limit, and is nowhere faster.
func (p Pace) Within(limit Pace) bool {
	within := func(rate, limit int64) bool { return limit == 0 || rate != 0 && rate <= limit }
	return within(p.Packets, limit.Packets) && within(p.Bytes, limit.Bytes) &&
		slices.EqualFunc(p.Lanes, limit.Lanes, func(a, b Lane) bool { return a.Addresses == b.Addresses && a.Packets <= b.Packets })
}

// A Lane is a queue with a pace of its own.
type Lane struct {
	Addresses
	Packets float64 `json:"rate"`
}

// Addresses are those that equal Addr in the bits that Mask has.
type Addresses struct {
	Addr netip.Addr `json:"addr"`
	Mask netip.Addr `json:"mask"`
}

// Contains reports whether addr is one of them.
func (a Addresses) Contains(addr netip.Addr) bool {
	got, want, mask := addr.As16(), a.Addr.As16(), a.Mask.As16()
	for i := range got {
		if (got[i]^want[i])&mask[i] != 0 {
			return false
		}
	}
	return addr.Is4() == a.Addr.Is4()
}
