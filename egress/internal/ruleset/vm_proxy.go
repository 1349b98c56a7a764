package ruleset

import (
	"net/netip"

	"engage/egress/internal/nft"
	"engage/scope"
)

// ProxyAddr is what every name behind the proxy resolves to, so the guest never
// needs the real address, and a fork can go on using what it has cached.
var ProxyAddr = netip.MustParseAddr("240.0.1.1")

// ProxyPort is where the proxy listens, on the gateway.
const ProxyPort = 1025

// ProxyDoors returns the ports of ProxyAddr that lead to the proxy. They are
// only those of the scope, or a scan would find every port open.
func ProxyDoors(s *scope.Scope) Destinations {
	var dests []scope.Box
	for _, e := range s.Proxied() {
		for _, ports := range e.Ports {
			if ports.Proto == scope.TCP {
				dests = append(dests, scope.Box{First: ProxyAddr, Last: ProxyAddr, PortRange: ports})
			}
		}
	}
	return NewDestinations("proxy", dests)
}

// each gives, for each family that has any, the matches of an address and a port among them.
func (b Destinations) each(addr func(nft.Family) nft.Field, port nft.Field, rule func(i int, matches ...nft.Term) nft.Rule) (rules []nft.Rule) {
	for i, f := range nft.Families {
		for _, matches := range b.hold(i, addr(f), port) {
			rules = append(rules, rule(i, matches...))
		}
	}
	return rules
}

func destination(f nft.Family) nft.Field { return f.Dst }
func source(f nft.Family) nft.Field      { return f.Src }

// divert leads the guest's connections to the proxy.
func (p Policy) divert() []nft.Rule {
	return p.Doors.each(destination, nft.DstPort, func(i int, matches ...nft.Term) nft.Rule {
		return append(append(nft.Rule{in(Tap)}, matches...), nft.NAT{To: Gateway[i], Port: ProxyPort, Destination: true})
	})
}

// toProxy passes what divert has led there. Like a query, it is no flow: it does not leave.
func (p Policy) toProxy() (r []nft.Rule) {
	if p.Doors != (Destinations{}) {
		r = append(r, noted("the proxy", nft.Status.Has(nft.Diverted), nft.IPv4.Dst.Is(nft.Addr(Gateway[0])),
			transport(nft.TCP), nft.DstPort.Is(nft.Port(ProxyPort)), nft.Accept))
	}
	if p.Replay {
		r = append(r, end(Shut, ByReplay, "the VM replays a recording"))
	}
	return r
}

// fromProxy lets the guard's own sockets reach what the proxy has resolved and judged.
func (p Policy) fromProxy() []nft.Rule {
	if p.Hold {
		return nil
	}
	return p.Proxied.each(destination, nft.DstPort, func(_ int, matches ...nft.Term) nft.Rule {
		return append(matches, nft.Goto("leave"))
	})
}

// backToProxy lets the answers in, to those sockets and never to the guest.
func (p Policy) backToProxy() []nft.Rule {
	return p.Proxied.each(source, nft.SrcPort, func(i int, matches ...nft.Term) nft.Rule {
		own := []nft.Term{nft.Direction.Is(nft.Reply), nft.Families[i].Dst.Is(nft.Addr(p.Seat.Own()[i]))}
		return end(Allowed, ByScope|Inbound, "", append(own, matches...)...)
	})
}
