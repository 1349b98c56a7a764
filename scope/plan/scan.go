package plan

import (
	"fmt"
	"slices"

	"go4.org/netipx"

	"engage/scope"
)

// A scan works out which hosts and ports one nmap step probes.
type scan struct {
	scope *scope.Scope
	step  scope.Step
	room  int // batches left in the schedule

	groups   []*group
	byKind   map[string]*group
	batches  []Batch
	untested []scope.Untested
}

// A group is hosts that one nmap command can scan. nmap crosses its hosts with
// its ports, so they must all allow the same ports.
type group struct {
	ipv6  bool
	ports scope.Ports // of one protocol
	rows  []netipx.IPRange
	names []string
}

func (sc *scan) expand() {
	sc.byKind = map[string]*group{}
	table := sc.scope.Table(sc.step.Nmap.Targets, sc.step.Nmap.Asked())
	for _, e := range table.Hosts {
		groups := sc.groupsFor(e.Ports, e.First.Is6())
		if e.IsName() { // which families it has is known only once it is resolved
			groups = append(groups, sc.groupsFor(e.Ports, true)...)
		}
		for _, g := range groups {
			if e.IsName() {
				g.names = append(g.names, e.Host)
			} else {
				g.rows = append(g.rows, netipx.IPRangeFrom(e.First, e.Last))
			}
		}
	}
	for _, e := range table.LeftOut {
		sc.skip(e.Line, e.Host, e.Reason)
	}
	for _, g := range sc.groups {
		sc.divide(g)
	}
}

// groupsFor returns the group for each protocol that has ports.
func (sc *scan) groupsFor(all scope.Ports, ipv6 bool) []*group {
	var groups []*group
	for _, proto := range []scope.Proto{scope.TCP, scope.UDP} {
		ports := slices.DeleteFunc(slices.Clone(all), func(r scope.PortRange) bool { return r.Proto != proto })
		if len(ports) == 0 {
			continue
		}
		kind := fmt.Sprint(ipv6, ports)
		if sc.byKind[kind] == nil {
			sc.byKind[kind] = &group{ipv6: ipv6, ports: ports}
			sc.groups = append(sc.groups, sc.byKind[kind])
		}
		groups = append(groups, sc.byKind[kind])
	}
	return groups
}

func (sc *scan) skip(line int, target, why string) {
	switch {
	case len(sc.untested) < maxUntested:
		sc.untested = append(sc.untested, scope.Untested{Step: sc.step.Name, Line: line, Target: target, Reason: why})
	case len(sc.untested) == maxUntested:
		sc.untested = append(sc.untested, scope.Untested{Step: sc.step.Name, Line: line, Target: "others", Reason: fmt.Sprintf("only %d are listed", maxUntested)})
	}
}
