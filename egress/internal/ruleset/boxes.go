package ruleset

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"

	"engage/egress/internal/nft"
	"engage/scope"
)

// Boxes is a union of boxes, as the kernel searches it: an address leads to a
// class, and the class with a protocol and a port to the answer. One set over
// all three would be searched in time that grows with the number of targets.
// The zero Boxes is empty.
type Boxes struct {
	hosts, services [2]*nft.Set // by family; nil if it has no box
}

// NewBoxes takes boxes in any order, which may overlap.
func NewBoxes(name string, boxes []scope.Box) Boxes {
	var b Boxes
	for i, f := range nft.Families {
		own := slices.DeleteFunc(slices.Clone(boxes), func(x scope.Box) bool { return nft.Index(x.First) != i })
		if len(own) == 0 {
			continue
		}
		hosts := &nft.Set{Name: name + f.Suffix, Key: []nft.Type{f.Address}, Interval: true, Marks: true}
		services := &nft.Set{Name: name + "_ports" + f.Suffix, Key: []nft.Type{nft.TypeMark, nft.TypeProtocol, nft.TypePort}, Interval: true}
		classes := map[string]uint32{}
		sweep(own, func(first, last netip.Addr, ports []scope.PortRange) {
			key := classKey(ports)
			if classes[key] == 0 {
				classes[key] = uint32(len(classes) + 1)
				for _, p := range ports {
					class, proto := nft.Mark(classes[key]), nft.Protocol(Number(p.Proto, f))
					services.Elements = append(services.Elements, nft.Element{
						From: []nft.Value{class, proto, nft.Port(p.From)}, To: []nft.Value{class, proto, nft.Port(p.To)},
					})
				}
			}
			hosts.Elements = append(hosts.Elements, nft.Element{
				From: []nft.Value{nft.Addr(first)}, To: []nft.Value{nft.Addr(last)}, Mark: classes[key],
			})
		})
		b.hosts[i], b.services[i] = hosts.Seal(), services.Seal()
	}
	return b
}

// IPv6 reports whether any box is of that family.
func (b Boxes) IPv6() bool { return b.hosts[1] != nil }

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
func sweep(boxes []scope.Box, visit func(first, last netip.Addr, ports []scope.PortRange)) {
	slices.SortFunc(boxes, func(a, b scope.Box) int { return a.First.Compare(b.First) })
	var (
		open []scope.Box
		at   netip.Addr
	)
	for len(boxes)+len(open) > 0 {
		if len(open) == 0 {
			at = boxes[0].First
		}
		for len(boxes) > 0 && boxes[0].First == at {
			open, boxes = append(open, boxes[0]), boxes[1:]
		}
		last := slices.MinFunc(open, func(a, b scope.Box) int { return a.Last.Compare(b.Last) }).Last
		if len(boxes) > 0 && !last.Less(boxes[0].First) {
			last = boxes[0].First.Prev()
		}
		visit(at, last, mergePorts(open))
		open = slices.DeleteFunc(open, func(b scope.Box) bool { return b.Last == last })
		at = last.Next()
	}
}

func mergePorts(boxes []scope.Box) []scope.PortRange {
	ports := make([]scope.PortRange, len(boxes))
	for i, b := range boxes {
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
