// Package ruleset is every rule of the guard, as data: the table in a VM's
// namespace, the tables in the hub where an engagement's VMs meet, and those in
// the namespace of the uplink. It is pure.
package ruleset

import (
	"fmt"
	"net/netip"
)

// Interface names.
const (
	Tap = "tap0" // towards the guest
	Up  = "up0"  // towards the uplink, in a VM's namespace and in a hub
	// LinkPrefix begins the name of each hub's link in an uplink's namespace.
	LinkPrefix = "engage-"
)

// AgentPort is where the guest's agent listens.
const AgentPort = 1024

// A Pair is an IPv4 and an IPv6 address.
type Pair = [2]netip.Addr

// Every guest has the same addresses, so that a snapshot resumes anywhere.
var (
	Gateway = Pair{netip.MustParseAddr("240.0.0.1"), netip.MustParseAddr("fd65:6e67:6167::1")}
	Guest   = Pair{netip.MustParseAddr("240.0.0.2"), netip.MustParseAddr("fd65:6e67:6167::2")}
	// Inside holds every address that the guard hands out, and those that in
	// a guest can only mean its own link.
	Inside = []netip.Prefix{netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("fd65:6e67:6167::/48"), netip.MustParsePrefix("fe80::/10")}
)

// Slots and Seats bound the hubs on one uplink, and the numbers of a hub's VMs.
const (
	Slots = 4096
	Seats = 2048
)

// A Slot numbers a hub among those of its uplink's namespace, from 1.
type Slot int

// Link names the hub's interface in the uplink's namespace.
func (s Slot) Link() string { return fmt.Sprintf("%s%d", LinkPrefix, s) }

// Table names the hub's table in the uplink's namespace.
func (s Slot) Table() string { return fmt.Sprintf("engage_%d", s) }

// Block returns the prefixes from which the hub's VMs send.
func (s Slot) Block() []netip.Prefix {
	first := s.pair(0)
	return []netip.Prefix{netip.PrefixFrom(first[0], 20), netip.PrefixFrom(first[1], 64)}
}

func (s Slot) pair(n int) Pair {
	v6 := Gateway[1].As16()
	v6[6], v6[7], v6[14], v6[15] = byte(s>>8), byte(s), byte(n>>8), byte(n)
	return Pair{netip.AddrFrom4([4]byte{250, byte(s >> 4), byte(s<<4) | byte(n>>8), byte(n)}), netip.AddrFrom16(v6)}
}

// A Seat is one VM's place at a hub. The zero Seat is none.
type Seat struct {
	Slot   Slot `json:"slot"`
	Number int  `json:"number"` // from 1
}

// Guest returns the addresses that stand for the guest beyond its namespace.
func (s Seat) Guest() Pair { return s.Slot.pair(2 * s.Number) }

// Own returns the addresses of the guard's own sockets, such as the resolver's.
// They differ from the guest's, so that the record says who sent a packet.
func (s Seat) Own() Pair { return s.Slot.pair(2*s.Number + 1) }

// IsOwn reports whether one of a seat's addresses is of Own, and not of Guest.
func IsOwn(addr netip.Addr) bool { return addr.As16()[15]%2 == 1 }

// Name names the seat's interface and its table in the hub.
func (s Seat) Name() string { return fmt.Sprintf("vm%d", s.Number) }
