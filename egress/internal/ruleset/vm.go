package ruleset

import (
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"time"

	"engage/egress/internal/nft"
)

const (
	// VMTable is the table in a VM's namespace, and VMGroup its NFLOG group.
	VMTable = "guard"
	VMGroup = 1
	// OwnMark is on the guard's own sockets. Setting it takes a privilege that
	// the VMM, which shares the namespace, does not have.
	OwnMark = 0x656e67
)

// Leases are the sets whose elements hold the way open. They are renewed in
// turn, so that no packet meets one in the middle of its replacement.
var Leases = [2]string{"lease_a", "lease_b"}

// Stopped is the set that overrides the leases while it has elements.
const Stopped = "stopped"

// Switch returns one of Leases, or Stopped: on or off, until a time or for ever.
func Switch(name string, on bool, until time.Time) *nft.Set {
	s := &nft.Set{Name: name, Key: []nft.Type{nft.TypeFamily}, Expiring: true, Live: true}
	if on {
		for _, f := range nft.Families {
			s.Elements = append(s.Elements, nft.Element{From: []nft.Value{f.Value}, Until: until})
		}
	}
	return s
}

// A Listener is a port of the guest to which hosts in scope may connect.
type Listener struct {
	Protocol uint8
	Port     uint16
	Until    time.Time
}

// A Policy is what varies in a VM's table. The zero Policy allows nothing.
type Policy struct {
	Seat             Seat
	Revision         int
	Targets, Answers Destinations
	Resolvers        []netip.AddrPort
	Listeners        []Listener
	Hold             bool      // only the resolver may send
	Down             [2]bool   // by family: the uplink cannot carry it
	Unrouted         Addresses // the uplink has no way there, or not the one that it should
	Crowded          bool      // no new connections
	// Doors lead the guest to the proxy, and Proxied is where that may connect.
	Doors, Proxied Destinations
	Replay         bool // the guest reaches only the resolver and the proxy
	// Relay leads the guest's connections to targets through the relay.
	Relay bool
}

var linkMulticast = netip.MustParsePrefix("ff02::/16")

// Message types.
const (
	echo4, echo6                = 8, 128
	solicitation, advertisement = 135, 136
)

// Table returns the table for the VM's namespace. Packets are judged before
// they are routed, so those that have no route are on the record too.
//
// The kernel tries each rule on each packet. So a rule begins with the match that most
// packets fail, and several rules for a rare kind of packet have a chain of their own.
func (p Policy) Table() nft.Table {
	t := nft.Table{Name: VMTable, Timeouts: timeouts}
	for _, name := range []string{Leases[0], Leases[1], Stopped} {
		t.Sets = append(t.Sets, Switch(name, false, time.Time{}))
	}
	for _, b := range []Destinations{p.Targets, p.Answers, p.Doors, p.Proxied} {
		t.Sets = append(t.Sets, b.sets()...)
	}
	t.Sets = append(t.Sets, p.Unrouted.sets()...)
	if len(p.Listeners) > 0 {
		t.Sets = append(t.Sets, p.listeners())
	}
	t.Chains = []nft.Chain{
		closed("prerouting", nft.Rule{in(Tap), nft.Goto("from_guest")}, nft.Rule{in(Up), nft.Goto("from_uplink")}),
		p.fromGuest(), neighbours(), toResolver(), p.leave(), lastHop(), p.fromUplink(),
		lease("lease_out", 0), lease("lease_in", Inbound), shape("shape_out", 0), shape("shape_in", Inbound),
		closed("forward", nft.Rule{in(Tap), out(Up), nft.Accept}, nft.Rule{in(Up), out(Tap), nft.Accept}),
		input(), output(), p.fromOwn(), expiry(Tap),
	}
	t.Chains = slices.Concat(t.Chains, untracked(), p.nat(), p.holdAnswers())
	verdicts(&t, VMGroup, nft.Rule{nft.Accept}, Blocked, Throttled, Shut)
	return t
}

func lease(name string, way Cause) nft.Chain {
	on := func(set string) nft.Term { return Switch(set, false, time.Time{}).Holds(nft.FamilyOf) }
	return chain(name,
		end(Shut, ByLease|way, "the local stop", on(Stopped)),
		nft.Rule{on(Leases[0]), nft.Return},
		nft.Rule{on(Leases[1]), nft.Return},
		end(Shut, ByLease|way, ""),
	)
}

// shape lets through only packets whose true destination the scope rules can see.
// Fragments have been put together by now, and are judged as one packet.
func shape(name string, way Cause) nft.Chain {
	c := chain(name, end(Blocked, ByHeader|way, "options can hold a source route",
		nft.FamilyOf.Is(nft.IPv4.Value), nft.FirstByte.IsNot(nft.Byte(0x45))))
	for _, f := range nft.Families {
		for _, proto := range []uint8{nft.TCP, nft.UDP, f.ICMP} {
			c.Rules = append(c.Rules, nft.Rule{f.Next.Is(nft.Protocol(proto)), nft.Return})
		}
	}
	c.Rules = append(c.Rules, end(Blocked, ByProtocol|way, "tunnels and extension headers can hide a destination"))
	return c
}

func (p Policy) fromGuest() nft.Chain {
	var r []nft.Rule
	for i, f := range nft.Families {
		r = append(r, noted("the agent's answers, which cannot open a connection",
			nft.SrcPort.Is(nft.Port(AgentPort)), transport(nft.TCP),
			f.Src.Is(nft.Addr(Guest[i])), f.Dst.Is(nft.Addr(Gateway[i])), nft.TCPFlags.MaskedIsNot(0x12, 0x02), nft.Accept))
	}
	r = append(r, nft.Rule{transport(nft.ICMPv6), nft.Jump("neighbours")}, nft.Rule{nft.Jump("lease_out")})
	for i, f := range nft.Families {
		r = append(r, end(Blocked, BySource, "", f.Src.IsNot(nft.Addr(Guest[i]))))
	}
	r = append(r, nft.Rule{nft.Jump("shape_out")}, nft.Rule{nft.DstPort.Is(nft.Port(53)), nft.Jump("to_resolver")})
	if p.Hold {
		r = append(r, end(Shut, ByHold, "an excluded name has yet to be resolved"))
	}
	r = append(append(r, p.toProxy()...), p.toRelay()...)
	r = append(r,
		end(Blocked, ByState, "these would leave without address translation", nft.State.Has(nft.Stray)),
		end(Blocked, ByProtocol, "", transport(nft.ICMP), nft.FamilyOf.Is(nft.IPv4.Value), nft.ICMPType.IsNot(nft.Byte(echo4))),
		end(Blocked, ByProtocol, "", nft.FamilyOf.Is(nft.IPv6.Value), transport(nft.ICMPv6), nft.ICMPv6Type.IsNot(nft.Byte(echo6))),
	)
	p.eachInScope(true, func(matches ...nft.Term) { r = append(r, append(matches, nft.Goto("leave"))) })
	return chain("from_guest", append(r, end(Blocked, ByScope, ""))...)
}

// neighbours takes the ICMPv6 that stays on the guest's link.
func neighbours() nft.Chain {
	var r []nft.Rule
	for _, to := range []nft.Term{nft.IPv6.Dst.Is(nft.Addr(Gateway[1])), nft.IPv6.Dst.Within(linkMulticast)} {
		r = append(r, nft.Rule{to, transport(nft.ICMPv6), nft.ICMPv6Type.Is(nft.Byte(solicitation)), nft.Accept})
	}
	return chain("neighbours", append(r,
		noted("a kernel's own chatter on the link", nft.IPv6.Dst.Within(linkMulticast), transport(nft.ICMPv6), nft.ICMPv6Type.IsNot(nft.Byte(echo6)), nft.Drop))...)
}

// toResolver takes those packets to port 53 that are for the guard's resolver.
func toResolver() nft.Chain {
	var r []nft.Rule
	for i, f := range nft.Families {
		for _, proto := range []uint8{nft.TCP, nft.UDP} {
			r = append(r, nft.Rule{f.Dst.Is(nft.Addr(Gateway[i])), transport(proto), nft.Accept})
		}
	}
	return chain("to_resolver", r...)
}

// eachInScope gives the matches of everything that the scope allows in one direction.
// They read the far end from the packet itself, so each packet of an open
// connection meets the current revision.
func (p Policy) eachInScope(outbound bool, pass func(...nft.Term)) {
	for i, f := range nft.Families {
		far, farPort, nearPort, ours, theirs := f.Dst, nft.DstPort, nft.SrcPort, nft.Original, nft.Reply
		if !outbound {
			far, farPort, nearPort, ours, theirs = f.Src, nft.SrcPort, nft.DstPort, nft.Reply, nft.Original
		}
		for _, b := range []Destinations{p.Targets, p.Answers} {
			for _, matches := range b.hold(i, far, farPort) {
				pass(append([]nft.Term{nft.Direction.Is(ours)}, matches...)...)
			}
			for _, hosts := range b.addresses(i) {
				if len(p.Listeners) > 0 {
					pass(nft.Direction.Is(theirs), hosts.Holds(far), p.listeners().Holds(f.Next, nearPort))
				}
			}
		}
	}
}

func (p Policy) listeners() *nft.Set {
	s := &nft.Set{Name: "listeners", Key: []nft.Type{nft.TypeProtocol, nft.TypePort}, Expiring: true}
	for _, l := range p.Listeners {
		s.Elements = append(s.Elements, nft.Element{From: []nft.Value{nft.Protocol(l.Protocol), nft.Port(l.Port)}, Until: l.Until})
	}
	return s.Seal()
}

// leave hands what the scope allows to the hub, which caps and counts it.
func (p Policy) leave() nft.Chain {
	var r []nft.Rule
	for i, f := range nft.Families {
		if p.Down[i] {
			r = append(r, end(Shut, ByUplink, "", nft.FamilyOf.Is(f.Value)))
		}
	}
	for _, there := range p.Unrouted.destinations() {
		r = append(r, end(Shut, ByUplink, "", there))
	}
	if p.Crowded {
		r = append(r, end(Throttled, ByCrowding, "", nft.State.Has(nft.New)))
	}
	r = append(r, nft.Rule{nft.FlowMark.Set(p.stamp())})
	for _, f := range nft.Families {
		r = append(r, nft.Rule{f.Hops.MaskedIs(0xfe, 0), nft.Goto("last_hop")})
	}
	return chain("leave", append(r, nft.Rule{nft.Accept})...)
}

// lastHop ends the packets whose hop limit is 0 or 1.
func lastHop() nft.Chain {
	var r []nft.Rule
	for _, f := range nft.Families {
		for hops := range uint8(2) {
			r = append(r,
				end(Allowed, ByScope, "expires here, where the hub can neither cap nor count it", f.Hops.Is(nft.Byte(hops)), nft.Limit{Rate: 20, Burst: 1000}),
				end(Throttled, ByPacketCap, "", f.Hops.Is(nft.Byte(hops))))
		}
	}
	return chain("last_hop", r...)
}

// stamp differs from one revision to the next. It is put on each connection that
// the revision passes, and ICMP errors come in only for those.
func (p Policy) stamp() nft.Value {
	b := fmt.Append(nil, p.Revision)
	for _, s := range p.Targets.sets() {
		b = append(b, s.Name...)
	}
	return nft.Mark(crc32.ChecksumIEEE(b) | 1)
}

func (p Policy) fromUplink() nft.Chain {
	r := []nft.Rule{
		{nft.Jump("lease_in")},
		{nft.Jump("shape_in")},
		end(Allowed, ByScope|Inbound, "an ICMP error about a connection of this revision", nft.State.Has(nft.Related), nft.FlowMark.Is(p.stamp())),
		end(Blocked, ByState|Inbound, "", nft.State.Has(nft.Stray)),
	}
	for _, server := range p.Resolvers {
		i := nft.Index(server.Addr())
		f := nft.Families[i]
		r = append(r, end(Allowed, ByResolver|Inbound, "", nft.SrcPort.Is(nft.Port(server.Port())),
			nft.Direction.Is(nft.Reply), f.Dst.Is(nft.Addr(p.Seat.Own()[i])), f.Src.Is(nft.Addr(server.Addr()))))
	}
	if p.Hold {
		r = append(r, end(Shut, ByHold|Inbound, ""))
	}
	r = append(r, p.backToProxy()...)
	p.eachInScope(false, func(matches ...nft.Term) {
		r = append(r, end(Allowed, ByScope|Inbound, "", append(matches, nft.FlowMark.Set(p.stamp()))...))
	})
	return chain("from_uplink", append(r, end(Blocked, ByScope|Inbound, ""))...)
}
