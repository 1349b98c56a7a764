package flows

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"engage/scope"
)

// Ports gathers port numbers. It merges them as they come, so that a host on which all were tried takes little room.
type Ports struct {
	// Each range has its first port in the upper half, and its last in the lower.
	ranges []uint32
}

// Add adds a port. A number that is none is left out: the verdict names its flow.
func (p *Ports) Add(port int) {
	if port < 0 || port > math.MaxUint16 {
		return
	}
	if len(p.ranges) == cap(p.ranges) && len(p.ranges) > 64 {
		p.merge()
		p.ranges = slices.Grow(slices.Clip(p.ranges), 2*len(p.ranges)+1)
	}
	p.ranges = append(p.ranges, uint32(port)<<16|uint32(port))
}

func (p *Ports) merge() {
	slices.Sort(p.ranges)
	merged := p.ranges[:0]
	for _, r := range p.ranges {
		if last := len(merged) - 1; last >= 0 && r>>16 <= merged[last]&0xffff+1 {
			merged[last] = max(merged[last], merged[last]&^0xffff|r&0xffff)
		} else {
			merged = append(merged, r)
		}
	}
	p.ranges = merged
}

// Of returns the ports as those of a protocol.
func (p *Ports) Of(protocol scope.Proto) scope.Ports {
	p.merge()
	ports := make(scope.Ports, len(p.ranges))
	for i, r := range p.ranges {
		ports[i] = scope.PortRange{Proto: protocol, From: uint16(r >> 16), To: uint16(r)}
	}
	return ports
}

// Bytes returns the stored form: the first and the last port of each range in order, each as a varint less the number before it.
func (p *Ports) Bytes() []byte {
	p.merge()
	b, before := make([]byte, 0, 2*len(p.ranges)+4), uint32(0)
	for _, r := range p.ranges {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(r>>16-before)), uint64(r&0xffff-r>>16))
		before = r & 0xffff
	}
	return b
}

// AddBytes adds ports that are in the stored form.
func (p *Ports) AddBytes(b []byte) error {
	for last := uint64(0); len(b) > 0; {
		gap, n := binary.Uvarint(b)
		length, m := binary.Uvarint(b[max(n, 0):])
		first := last + gap
		if last = first + length; n <= 0 || m <= 0 || max(gap, length, last) > math.MaxUint16 {
			return errors.New("a stored list of ports is damaged")
		}
		p.ranges, b = append(p.ranges, uint32(first<<16|last)), b[n+m:]
	}
	return nil
}

// PortsBy gathers ports under keys.
type PortsBy[K comparable] map[K]*Ports

// At returns those of a key, to add to.
func (by PortsBy[K]) At(key K) *Ports {
	ports := by[key]
	if ports == nil {
		ports = &Ports{}
		by[key] = ports
	}
	return ports
}
