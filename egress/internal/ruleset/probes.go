package ruleset

import (
	"net/netip"

	"engage/egress/internal/nft"
)

// Health probes come from the guard's own address, and from the ports from FirstProbePort
// up. A namespace gives those to no socket that does not ask, and a guest has
// another address, so nothing else can pass for a probe.
const (
	FirstProbePort = 0xf000
	ProbePorts     = 0x10000 - FirstProbePort
)

func probePort(port nft.Field) nft.Term { return port.HasAll(nft.Port(FirstProbePort)) }

// fromProbes lets probes reach what the guest may. What the proxy may is open to them already.
func (p Policy) fromProbes() (r []nft.Rule) {
	if p.Hold {
		return nil
	}
	for _, b := range []Destinations{p.Targets, p.Answers} {
		r = append(r, b.each(destination, nft.DstPort, func(_ int, matches ...nft.Term) nft.Rule {
			return append(append(nft.Rule{transport(nft.TCP), probePort(nft.SrcPort)}, matches...), nft.Goto("leave"))
		})...)
	}
	return r
}

// pastRates lets probes and their answers past a hub's caps on rates, but not past
// its total. Otherwise a guest could blind the watch by using up a cap, and a
// probe could cost a scan its packets. The worker keeps them few.
func (c Caps) pastRates() (r []nft.Rule) {
	onward := nft.Term(nft.Accept)
	if c.HasTotal {
		onward = nft.Goto(TotalChain)
	}
	// Of a seat's two addresses, the guard's own is the odd one.
	for i, odd := range (Pair{netip.AddrFrom4([4]byte{3: 1}), netip.AddrFrom16([16]byte{15: 1})}) {
		f := nft.Families[i]
		r = append(r,
			noted("a health probe", probePort(nft.SrcPort), transport(nft.TCP), nft.In.IsNot(nft.Interface(Up)), f.Src.HasAll(nft.Addr(odd)), onward),
			nft.Rule{probePort(nft.DstPort), transport(nft.TCP), in(Up), f.Dst.HasAll(nft.Addr(odd)), nft.Accept})
	}
	return r
}
