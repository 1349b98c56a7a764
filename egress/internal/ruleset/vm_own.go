package ruleset

import "engage/egress/internal/nft"

// input admits to the namespace's own sockets no more than prerouting has judged for them.
func input() nft.Chain {
	r := []nft.Rule{
		{in(Up), nft.State.Has(nft.Known), nft.Accept},
		{in(Tap), transport(nft.TCP), nft.SrcPort.Is(nft.Port(AgentPort)), nft.Accept},
		{in(Tap), transport(nft.ICMPv6), nft.ICMPv6Type.Is(nft.Byte(solicitation)), nft.Accept},
		{in(Tap), nft.Status.Has(nft.Diverted), transport(nft.TCP), nft.DstPort.Is(nft.Port(ProxyPort)), nft.Accept},
		{in(Tap), nft.Status.Has(nft.Diverted), transport(nft.TCP), nft.DstPort.Is(nft.Port(RelayPort)), nft.Accept},
	}
	for _, proto := range []uint8{nft.TCP, nft.UDP} {
		r = append(r, nft.Rule{in(Tap), transport(proto), nft.DstPort.Is(nft.Port(53)), nft.Accept})
	}
	return closed("input", r...)
}

func output() nft.Chain {
	return closed("output",
		nft.Rule{out(Tap), transport(nft.TCP), nft.DstPort.Is(nft.Port(AgentPort)), nft.Accept},
		nft.Rule{out(Tap), transport(nft.ICMPv6), nft.ICMPv6Type.Is(nft.Byte(advertisement)), nft.Accept},
		noted("the resolver's answers, and ICMP errors", out(Tap), nft.State.Has(nft.Known), nft.Accept),
		nft.Rule{nft.IPv6.Dst.Within(linkMulticast), nft.Drop},
		noted("no ICMP error goes to a target", nft.State.Has(nft.Related), nft.Drop),
		nft.Rule{out(Up), nft.Goto("from_own")},
	)
}

// fromOwn holds the guard's own sockets to the lease and the caps, like the guest.
func (p Policy) fromOwn() nft.Chain {
	r := []nft.Rule{
		{nft.Jump("lease_out")},
		end(Blocked, ByState, "", nft.State.Has(nft.Stray)),
		end(Blocked, BySource, "", nft.State.Has(nft.New), nft.PacketMark.IsNot(nft.Mark(OwnMark))),
	}
	for _, server := range p.Resolvers {
		f := nft.Families[nft.Index(server.Addr())]
		r = append(r, nft.Rule{f.Dst.Is(nft.Addr(server.Addr())), nft.DstPort.Is(nft.Port(server.Port())), nft.Goto("leave")})
	}
	r = append(r, p.fromProbes()...)
	r = append(append(r, p.fromProxy()...), p.fromRelay()...)
	return chain("from_own", append(r, end(Blocked, ByResolver, ""))...)
}

// untracked keeps the agent's connection out of conntrack, so that it survives a
// guest that fills the table.
func untracked() []nft.Chain {
	from := nft.Chain{Name: "agent_in", Hook: "prerouting", Priority: -300}
	for i, f := range nft.Families {
		from.Rules = append(from.Rules, nft.Rule{nft.SrcPort.Is(nft.Port(AgentPort)), transport(nft.TCP), in(Tap), f.Dst.Is(nft.Addr(Gateway[i])), nft.NoTrack})
	}
	return []nft.Chain{from, {Name: "agent_out", Hook: "output", Priority: -300, Rules: []nft.Rule{
		{out(Tap), transport(nft.TCP), nft.DstPort.Is(nft.Port(AgentPort)), nft.NoTrack},
	}}}
}

func (p Policy) nat() []nft.Chain {
	source := nft.Chain{Name: "nat_out", Hook: "postrouting", Priority: 100, NAT: true}
	dest := nft.Chain{Name: "nat_in", Hook: "prerouting", Priority: -100, NAT: true, Rules: append(p.divert(), p.divertToRelay()...)}
	if p.Seat != (Seat{}) {
		for i, f := range nft.Families {
			seat := p.Seat.Guest()[i]
			source.Rules = append(source.Rules, nft.Rule{out(Up), f.Src.Is(nft.Addr(Guest[i])), nft.NAT{To: seat}})
			dest.Rules = append(dest.Rules, nft.Rule{in(Up), f.Dst.Is(nft.Addr(seat)), nft.NAT{To: Guest[i], Destination: true}})
		}
	}
	return []nft.Chain{source, dest}
}
