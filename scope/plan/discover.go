package plan

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	"engage/scope"
)

// fewSingles is how many single addresses a scope may list for each to be
// taken as a host that exists, and scanned whether or not it answers.
const fewSingles = 16

var (
	ping = scope.Ports{{Proto: scope.ICMP, To: 65535}}
	// storePorts are those of CouchDB, Redis, Memcached and MongoDB. None is among nmap's commonest.
	storePorts = tcp(5984, 6379, 11211, 27017)
	// likelyPorts are those on which a host most likely answers, if only to refuse.
	likelyPorts = tcp(21, 22, 23, 25, 53, 80, 110, 111, 135, 139, 143, 443, 445, 993, 1433, 1521, 3306, 3389, 5432, 5900, 5985, 8000, 8080, 8443, 9200).Plus(storePorts)
)

func tcp(numbers ...uint16) (ports scope.Ports) {
	for _, n := range numbers {
		ports = append(ports, scope.PortRange{Proto: scope.TCP, From: n, To: n})
	}
	return ports.Plus(nil)
}

// singles returns the addresses that are not put to a discovery.
func singles(s *scope.Scope) (addrs []netip.Addr) {
	for _, e := range s.Targets {
		if !e.IsName() && e.First == e.Last {
			if addrs = append(addrs, e.First); len(addrs) > fewSingles {
				return nil
			}
		}
	}
	return addrs
}

// hasSweep reports whether a discovery could have anything to try.
func hasSweep(s *scope.Scope) bool {
	many := singles(s) == nil
	return slices.ContainsFunc(s.Targets, func(e scope.Entry) bool { return !e.IsName() && (many || e.First != e.Last) })
}

func (sc *scan) discover() {
	var exempt netipx.IPSetBuilder
	for _, addr := range singles(sc.scope) {
		exempt.Add(addr)
	}
	passed, chosen := rangesOf(&exempt), sc.step.Discover.Ports
	sc.nmap = &scope.Nmap{}
	for _, e := range sc.scope.Table(scanned(sc.scope), everyPort.Plus(ping)).Hosts {
		if e.IsName() {
			continue
		}
		ports := only(e.Ports, scope.TCP)
		switch {
		case chosen != nil:
			ports = ports.Within(chosen)
		case ports.Count() > likelyPorts.Count():
			ports = ports.Within(likelyPorts)
		}
		pings := e.Ports.Contains(scope.ICMP, 0) && (chosen == nil || chosen.Contains(scope.ICMP, 0))
		if len(ports) == 0 && pings && chosen != nil {
			ports, pings = ping, false
		}
		// What cannot be asked is not silent, and so is scanned.
		if len(ports) == 0 {
			continue
		}
		for row, hostCap := range sc.caps.divide(without(netipx.IPRangeFrom(e.First, e.Last), passed)) {
			g := sc.groupFor(kind{ipv6: e.First.Is6(), ping: pings}, hostCap, ports)
			g.rows = append(g.rows, row)
		}
	}
	sc.divideAll()
}
