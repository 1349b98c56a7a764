package scope

import (
	"fmt"
	"math/big"
	"slices"
)

// A scan works out which hosts and ports one nmap step probes.
type scan struct {
	scope *Scope
	step  Step
	room  int // batches left in the schedule

	groups   []*group
	byKind   map[string]*group
	batches  []Batch
	untested []Untested
}

// A group is hosts that one nmap command can scan. nmap crosses its hosts with
// its ports, so they must all allow the same ports.
type group struct {
	ipv6  bool
	ports Ports // of one protocol
	rows  []row
	names []string
}

// listableIPv6 is the size of a /112. A larger range is mostly empty, and
// sweeping it would not end.
var listableIPv6 = big.NewInt(1 << 16)

func (e *Entry) listable() bool {
	if e.IsName() {
		return !e.IsWildcard()
	}
	return e.First.Is4() || countAddrs(e.First, e.Last).Cmp(listableIPv6) <= 0
}

// addresses returns the entries' addresses as a set, on their ports.
func addresses(entries []Entry, keep func(*Entry) bool) table {
	var rows []row
	for i := range entries {
		if e := &entries[i]; !e.IsName() && keep(e) {
			rows = append(rows, row{e.First, e.Last, e.Ports.spans(anyRule)})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return a.first.Compare(b.first) })
	return stack(rows, nil)
}

func everyEntry(*Entry) bool { return true }

// whereBoth intersects two layers, as sets of what they allow.
func whereBoth(a, b *rule) *rule {
	if a.allows() && b.allows() {
		return anyRule
	}
	return nil
}

// asked returns the ports of the step. Where it names none, that is every port
// of the protocol, of which nmap picks the commonest.
func (n *Nmap) asked() Ports {
	ports := slices.Clone(n.Ports)
	if !n.lists(TCP) && (len(ports) == 0 || n.UDP) {
		ports = append(ports, PortRange{TCP, 1, 65535})
	}
	if n.UDP && !n.lists(UDP) {
		ports = append(ports, PortRange{UDP, 1, 65535})
	}
	return ports.merged()
}

func (n *Nmap) lists(proto Proto) bool {
	return slices.ContainsFunc(n.Ports, func(r PortRange) bool { return r.Proto == proto })
}

func (sc *scan) expand() {
	s, own := sc.scope, sc.step.Nmap.Targets
	sc.byKind = map[string]*group{}
	asked := sc.step.Nmap.asked().spans(anyRule)

	wanted, entries := addresses(s.Targets, (*Entry).listable), s.Targets
	if len(own) > 0 {
		wanted = wanted.combine(addresses(own, everyEntry), whereBoth).over(addresses(own, (*Entry).listable), nil)
		entries = own
	}
	var probed table
	for _, r := range wanted.combine(s.verdicts(), whereBoth) {
		probed = probed.add(r.first, r.last, r.spans.combine(asked, whereBoth))
	}
	for _, r := range probed {
		for _, g := range sc.groupsFor(r.spans, r.first.Is6()) {
			g.rows = append(g.rows, r)
		}
	}

	named := map[string]bool{}
	for _, name := range sc.names() {
		ports := s.nameSpans(name.Host).combine(name.Ports.spans(anyRule), whereBoth).combine(asked, whereBoth)
		named[name.Host] = len(ports) > 0
		// Which families a name has is known only once it is resolved.
		for _, g := range append(sc.groupsFor(ports, false), sc.groupsFor(ports, true)...) {
			g.names = append(g.names, name.Host)
		}
	}

	for i := range entries {
		sc.reportGap(&entries[i], named[entries[i].Host] || probed.touches(&entries[i]))
	}
	for _, g := range sc.groups {
		sc.divide(g)
	}
}

// names returns each exact name of the step once, with the ports that the step
// allows it.
func (sc *scan) names() []Entry {
	own := sc.step.Nmap.Targets
	var names []Entry
	index := map[string]int{}
	add := func(host string, ports Ports) {
		if i, ok := index[host]; ok {
			names[i].Ports = slices.Concat(names[i].Ports, ports).merged()
			return
		}
		index[host] = len(names)
		names = append(names, Entry{Host: host, Ports: ports})
	}
	wildcards := map[string]Ports{}
	for _, e := range own {
		if e.IsWildcard() {
			wildcards[e.Host] = slices.Concat(wildcards[e.Host], e.Ports).merged()
		} else if e.IsName() {
			add(e.Host, e.Ports)
		}
	}
	for _, e := range sc.scope.Targets {
		if !e.IsName() || e.IsWildcard() {
			continue
		}
		if len(own) == 0 {
			add(e.Host, allPorts)
		}
		for i, c := range e.Host {
			if c == '.' && wildcards["*"+e.Host[i:]] != nil {
				add(e.Host, wildcards["*"+e.Host[i:]])
			}
		}
	}
	return names
}

// groupsFor returns the group for each protocol that has ports.
func (sc *scan) groupsFor(ss spans, ipv6 bool) []*group {
	var groups []*group
	all := ss.ports()
	for _, proto := range []Proto{TCP, UDP} {
		ports := slices.DeleteFunc(slices.Clone(all), func(r PortRange) bool { return r.Proto != proto })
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

// reportGap says why an entry is not scanned, or not wholly.
func (sc *scan) reportGap(e *Entry, probed bool) {
	s := sc.scope
	var why string
	switch {
	case e.IsWildcard():
		why = "the names under a wildcard cannot be listed"
	case !e.listable():
		why = "an IPv6 range larger than a /112 cannot be swept"
	case e.Approval && !s.granted[e.Host]:
		why = "it waits for approval"
	case probed:
		return
	default:
		d := s.Lookup(e.Host)
		if !e.IsName() {
			d = s.verdicts().at(e.First).best().decision()
		}
		if why = d.Reason; d.Allowed && d.Code == CodeTarget && !d.Proxy {
			why = "none of the step's ports is allowed there"
		}
	}
	sc.skip(e.Line, e.Host, why)
}

func (sc *scan) skip(line int, target, why string) {
	switch {
	case len(sc.untested) < maxUntested:
		sc.untested = append(sc.untested, Untested{sc.step.Name, line, target, why})
	case len(sc.untested) == maxUntested:
		sc.untested = append(sc.untested, Untested{sc.step.Name, line, "others", fmt.Sprintf("only %d are listed", maxUntested)})
	}
}

// touches reports whether t has any address of e.
func (t table) touches(e *Entry) bool {
	i := t.search(e.First)
	return !e.IsName() && i < len(t) && !e.Last.Less(t[i].first)
}
