package plan

import (
	"iter"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"engage/scope"
)

// A kind is all that hosts must share for one nmap command to scan them: nmap
// crosses its hosts with its ports, and has one rate for all.
type kind struct {
	ipv6     bool
	portList string
	// ping adds that probe to a discovery's.
	ping bool
	pace pace
}

// A group is the hosts of one kind.
type group struct {
	kind
	ports   scope.Ports // of one protocol
	hostCap int64       // of its first host
	rows    []netipx.IPRange
	hosts   []host
}

// A host is one address, as the sites that are scanned together.
type host []site

// A part is the hosts of one batch.
type part struct {
	rows  []netipx.IPRange
	hosts []host
	count int
}

// parts cuts the group into parts of at most the given number of hosts.
func (g *group) parts(most int) iter.Seq[part] {
	return func(yield func(part) bool) {
		var p part
		flush := func() bool {
			more := p.count == 0 || yield(p)
			p = part{}
			return more
		}
		for _, r := range g.rows {
			for first, last := r.From(), (netip.Addr{}); last != r.To(); first = last.Next() {
				for last, p.count = first, p.count+1; p.count < most && last != r.To(); p.count++ {
					last = last.Next()
				}
				if p.rows = append(p.rows, netipx.IPRangeFrom(first, last)); p.count == most && !flush() {
					return
				}
			}
		}
		for _, h := range g.hosts {
			if p.hosts, p.count = append(p.hosts, h), p.count+1; p.count == most && !flush() {
				return
			}
		}
		flush()
	}
}

func (p part) hasNames() bool {
	return slices.ContainsFunc(p.hosts, func(h host) bool { return h[0].name != "" })
}

// lists returns the part for nmap's -iL. Names come first, so that an address is
// open on all its ports before it is scanned. Others are the addresses to which
// those names lead as well.
func (p part) lists(known *Known) (list, others string) {
	var names, addrs, rest []byte
	seen, own := map[string]bool{}, map[netip.Addr]bool{}
	for _, h := range p.hosts {
		own[h[0].addr] = true
	}
	for _, s := range slices.Concat(p.hosts...) {
		switch {
		case s.name == "":
			addrs = append(s.addr.AppendTo(addrs), '\n')
		case !seen[s.name]:
			seen[s.name], names = true, append(append(names, s.name...), '\n')
			for _, addr := range known.Addresses[s.name] {
				if !own[addr] && addr.Is6() == s.addr.Is6() {
					own[addr], rest = true, append(addr.AppendTo(rest), '\n')
				}
			}
		}
	}
	for _, r := range p.rows {
		addrs = scope.AppendPrefixes(addrs, r.From(), r.To())
	}
	return string(names) + string(addrs), string(rest)
}
