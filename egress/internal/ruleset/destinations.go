package ruleset

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"

	"engage/egress/internal/nft"
	"engage/scope"
)

// Destinations are addresses with their ports, as the kernel searches them: an address leads to a
// class, and a port with a protocol and the class to the answer. One set over
// all three would be searched in time that grows with the number of targets.
//
// The port comes first in the key because it alone holds ranges. A kernel with
// CVE-2025-38120 clears only as much of its working map as the first field needs,
// and what is left there can match in a later field that needs more.
//
// The zero Destinations is empty.
type Destinations struct {
	hosts, services [2]*nft.Set // by family; nil if it has none
	// lone takes the single addresses from hosts, if they are many. A range costs the
	// kernel two elements, and it lists a set in time that grows with the square of those.
	lone [2]*nft.Set
}

const manyLone = 1024

// NewDestinations takes ranges in any order, which may overlap.
func NewDestinations(name string, dests []scope.Box) Destinations {
	var b Destinations
	for i, f := range nft.Families {
		own := slices.DeleteFunc(slices.Clone(dests), func(x scope.Box) bool { return nft.Index(x.First) != i })
		if len(own) == 0 {
			continue
		}
		hosts := &nft.Set{Name: name + f.Suffix, Key: []nft.Type{f.Address}, Interval: true, Marks: true}
		services := &nft.Set{Name: name + "_ports" + f.Suffix, Key: []nft.Type{nft.TypePort, nft.TypeProtocol, nft.TypeMark}, Interval: true}
		lone := &nft.Set{Name: name + "_lone" + f.Suffix, Key: hosts.Key, Marks: true, Fixed: true}
		classes := map[string]uint32{}
		sweep(own, func(first, last netip.Addr, ports []scope.PortRange) {
			key := classKey(ports)
			if classes[key] == 0 {
				classes[key] = uint32(len(classes) + 1)
				for _, p := range ports {
					class, proto := nft.Mark(classes[key]), nft.Protocol(Number(p.Proto, f))
					services.Elements = append(services.Elements, nft.Element{
						From: []nft.Value{nft.Port(p.From), proto, class}, To: []nft.Value{nft.Port(p.To), proto, class},
					})
				}
			}
			e := nft.Element{From: []nft.Value{nft.Addr(first)}, Mark: classes[key]}
			if first == last {
				lone.Elements = append(lone.Elements, e)
			} else {
				e.To = []nft.Value{nft.Addr(last)}
				hosts.Elements = append(hosts.Elements, e)
			}
		})
		if len(lone.Elements) >= manyLone {
			b.lone[i] = lone.Seal()
		} else {
			for _, e := range lone.Elements {
				e.To = e.From
				hosts.Elements = append(hosts.Elements, e)
			}
		}
		b.hosts[i], b.services[i] = hosts.Seal(), services.Seal()
	}
	return b
}

// addresses returns the sets that lead a family's addresses to their classes.
func (b Destinations) addresses(family int) []*nft.Set {
	return slices.DeleteFunc([]*nft.Set{b.lone[family], b.hosts[family]}, func(s *nft.Set) bool { return s == nil })
}

func (b Destinations) sets() (all []*nft.Set) {
	for i, services := range b.services {
		if services != nil {
			all = append(append(all, b.addresses(i)...), services)
		}
	}
	return all
}

// hold returns each way in which an address and a port can be among those of one family.
func (b Destinations) hold(family int, addr, port nft.Field) (ways [][]nft.Term) {
	for _, set := range b.addresses(family) {
		ways = append(ways, []nft.Term{set.Holds(addr), b.services[family].Holds(port, nft.Families[family].Next, nft.PacketMark)})
	}
	return ways
}

// Trial returns a table that lets a namespace send only to these, which are IPv4.
func (b Destinations) Trial() nft.Table {
	rules := b.each(destination, nft.DstPort, func(_ int, matches ...nft.Term) nft.Rule { return append(matches, nft.Accept) })
	return nft.Table{Name: "trial", Sets: b.sets(), Chains: []nft.Chain{closed("output", rules...)}}
}

// IPv6 reports whether any is of that family.
func (b Destinations) IPv6() bool { return b.hosts[1] != nil }

// Number returns the IP protocol number.
func Number(p scope.Proto, f nft.Family) uint8 {
	switch p {
	case scope.TCP:
		return nft.TCP
	case scope.UDP:
		return nft.UDP
	default:
		return f.ICMP
	}
}

// sweep visits, in order, disjoint ranges of addresses with the ports that are open on them.
func sweep(dests []scope.Box, visit func(first, last netip.Addr, ports []scope.PortRange)) {
	slices.SortFunc(dests, func(a, b scope.Box) int { return a.First.Compare(b.First) })
	var (
		open []scope.Box
		at   netip.Addr
	)
	for len(dests)+len(open) > 0 {
		if len(open) == 0 {
			at = dests[0].First
		}
		for len(dests) > 0 && dests[0].First == at {
			open, dests = append(open, dests[0]), dests[1:]
		}
		last := slices.MinFunc(open, func(a, b scope.Box) int { return a.Last.Compare(b.Last) }).Last
		if len(dests) > 0 && !last.Less(dests[0].First) {
			last = dests[0].First.Prev()
		}
		visit(at, last, mergePorts(open))
		open = slices.DeleteFunc(open, func(b scope.Box) bool { return b.Last == last })
		at = last.Next()
	}
}

func mergePorts(dests []scope.Box) []scope.PortRange {
	ports := make([]scope.PortRange, len(dests))
	for i, b := range dests {
		ports[i] = b.PortRange
	}
	slices.SortFunc(ports, func(a, b scope.PortRange) int {
		return cmp.Or(cmp.Compare(a.Proto, b.Proto), cmp.Compare(a.From, b.From))
	})
	merged := ports[:1]
	for _, p := range ports[1:] {
		if last := &merged[len(merged)-1]; last.Proto == p.Proto && int(p.From) <= int(last.To)+1 {
			last.To = max(last.To, p.To)
		} else {
			merged = append(merged, p)
		}
	}
	return merged
}

func classKey(ports []scope.PortRange) string {
	var b []byte
	for _, p := range ports {
		b = binary.BigEndian.AppendUint32(append(b, p.Proto[0]), uint32(p.From)<<16|uint32(p.To))
	}
	return string(b)
}
