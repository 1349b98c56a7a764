package plan

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"engage/scope"
)

// A site is one way in which the scope holds an address: under a name, or by itself.
type site struct {
	addr  netip.Addr
	name  string
	ports scope.Ports
}

// String is what a tool is given. A name's address opens only to a guest that has asked for the name.
func (s site) String() string {
	if s.name != "" {
		return s.name
	}
	return s.addr.String()
}

// A directory is a scope's table, with its names placed at their addresses.
type directory struct {
	rows  []scope.Entry // sorted
	named map[netip.Addr][]site
	// foreseen are names whose addresses are not known yet.
	foreseen []site
	leftOut  []scope.Entry
}

func (sc *scan) directory(only []scope.Entry, ports scope.Ports) directory {
	table := sc.scope.Table(only, ports)
	d := directory{named: map[netip.Addr][]site{}, leftOut: table.LeftOut}
	for _, e := range table.Hosts {
		switch {
		case !e.IsName():
			d.rows = append(d.rows, e)
		case sc.known.foreseen:
			d.foreseen = append(d.foreseen, site{name: e.Host, ports: e.Ports})
		default:
			d.place(sc.scope, e, sc.known.Addresses[e.Host])
		}
	}
	return d
}

func (d *directory) place(s *scope.Scope, name scope.Entry, addrs []netip.Addr) {
	leaveOut := func(host, reason string) {
		d.leftOut = append(d.leftOut, scope.Entry{Line: s.Lookup(name.Host).Line, Host: host, Reason: reason})
	}
	if len(addrs) == 0 {
		leaveOut(name.Host, "it did not resolve")
	}
	for _, addr := range addrs {
		boxes, decision := s.Opened(name.Host, addr)
		var open scope.Ports
		for _, box := range boxes {
			open = append(open, box.PortRange)
		}
		switch open = open.Plus(nil).Within(name.Ports); {
		case len(open) > 0:
			d.named[addr] = append(d.named[addr], site{addr, name.Host, open})
		case decision.Allowed:
			leaveOut(name.Host+" at "+addr.String(), "none of the step's ports is allowed there")
		default:
			leaveOut(name.Host+" at "+addr.String(), cmp.Or(decision.Reason, "the address stays shut"))
		}
	}
}

// sitesAt returns an address's names, and last the address itself if a target holds it.
func (d *directory) sitesAt(addr netip.Addr) []site {
	sites := slices.Clone(d.named[addr])
	i := sort.Search(len(d.rows), func(i int) bool { return !d.rows[i].Last.Less(addr) })
	if i < len(d.rows) && !addr.Less(d.rows[i].First) {
		sites = append(sites, site{addr: addr, ports: d.rows[i].Ports})
	}
	return sites
}

func rangesOf(b *netipx.IPSetBuilder) []netipx.IPRange {
	set, _ := b.IPSet() // what is invalid is left out
	return set.Ranges()
}

// without returns what is left of r, less the sorted ranges.
func without(r netipx.IPRange, less []netipx.IPRange) (left []netipx.IPRange) {
	from := r.From()
	for _, cut := range less[sort.Search(len(less), func(i int) bool { return !less[i].To().Less(from) }):] {
		if r.To().Less(cut.From()) {
			break
		}
		if from.Less(cut.From()) {
			left = append(left, netipx.IPRangeFrom(from, cut.From().Prev()))
		}
		if !cut.To().Less(r.To()) {
			return left
		}
		from = cut.To().Next()
	}
	return append(left, netipx.IPRangeFrom(from, r.To()))
}

// size counts the addresses of ranges that are small enough to be listed.
func size(ranges ...netipx.IPRange) (n int) {
	for _, r := range ranges {
		from, to := r.From().As16(), r.To().As16()
		n += int(binary.BigEndian.Uint64(to[8:])-binary.BigEndian.Uint64(from[8:])) + 1
	}
	return n
}
