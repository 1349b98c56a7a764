package ruleset

import (
	"slices"

	"engage/egress/internal/nft"
)

const (
	// RelayPort is where the relay listens, on the gateway.
	RelayPort = 1026
	// HeldGroup is the NFLOG group of the relay's SYN-ACKs, which wait for the target's.
	HeldGroup = 2
)

// ordinarySYN matches what Linux sends for a program's connect: the options MSS, SACK,
// timestamps and window scale in that order, from a port that it chose. A scanner's
// own SYN, and a port that a program insists on, are meant for the target as they are.
func ordinarySYN() []nft.Term {
	const sack, timestamps, padding, windowScale = 4, 8, 1, 3
	at := func(offset uint32, kind uint8) nft.Term { return nft.TransportByte(offset).Is(nft.Byte(kind)) }
	return []nft.Term{
		transport(nft.TCP), nft.TransportByte(0).MaskedIsNot(0x80, 0), nft.TCPFlags.MaskedIsNot(0x02, 0),
		at(24, sack), at(26, timestamps), at(36, padding), at(37, windowScale),
	}
}

// inScope gives a rule for each family and set of what the guest may connect to.
func (p Policy) inScope(rule func(i int, matches ...nft.Term) nft.Rule) []nft.Rule {
	return slices.Concat(p.Targets.each(destination, nft.DstPort, rule), p.Answers.each(destination, nft.DstPort, rule))
}

// divertToRelay leads the guest's connections to targets to the relay.
func (p Policy) divertToRelay() []nft.Rule {
	if !p.Relay || p.Hold {
		return nil
	}
	return p.inScope(func(i int, matches ...nft.Term) nft.Rule {
		return slices.Concat([]nft.Term{in(Tap)}, ordinarySYN(), matches, []nft.Term{nft.NAT{To: Gateway[i], Port: RelayPort, Destination: true}})
	})
}

// toRelay passes what has been led there. It is no flow: the relay's own packets are.
func (p Policy) toRelay() (r []nft.Rule) {
	if !p.Relay {
		return nil
	}
	for i, f := range nft.Families {
		r = append(r, noted("the relay", nft.Status.Has(nft.Diverted), f.Dst.Is(nft.Addr(Gateway[i])),
			transport(nft.TCP), nft.DstPort.Is(nft.Port(RelayPort)), nft.Accept))
	}
	return r
}

// fromRelay lets the guard's own sockets connect to just what the guest may.
func (p Policy) fromRelay() []nft.Rule {
	if !p.Relay || p.Hold {
		return nil
	}
	return p.inScope(func(_ int, matches ...nft.Term) nft.Rule {
		return slices.Concat([]nft.Term{transport(nft.TCP)}, matches, []nft.Term{nft.Goto("leave")})
	})
}

// holdAnswers takes the relay's SYN-ACKs off the link once they bear the target's address.
func (p Policy) holdAnswers() []nft.Chain {
	if !p.Relay {
		return nil
	}
	const syn, held = 0x02, 0x686c64
	mark := nft.Mark(held)
	return []nft.Chain{
		{Name: "relay_out", Hook: "output", Priority: 10, Rules: []nft.Rule{
			{out(Tap), transport(nft.TCP), nft.SrcPort.Is(nft.Port(RelayPort)), nft.TCPFlags.MaskedIsNot(syn, 0), nft.PacketMark.Set(mark)},
		}},
		{Name: "relay_hold", Hook: "postrouting", Priority: 110, Rules: []nft.Rule{
			{out(Tap), nft.PacketMark.Is(mark), nft.Log{Group: HeldGroup, Prefix: "held"}, nft.Drop},
		}},
	}
}
