package flows

import (
	"math"
	"slices"

	"engage/engagement"
	"engage/scope"
)

// Ports gathers the peers' ports of flows that have one protocol. It merges them
// as they come, so that a host on which all were tried takes little room.
type Ports struct{ ranges scope.Ports }

// Add adds a flow's port.
func (p *Ports) Add(f *engagement.Flow) {
	if f.Port < 0 || f.Port > math.MaxUint16 {
		return // the verdict names it
	}
	if len(p.ranges) == cap(p.ranges) && len(p.ranges) > 8 {
		merged := p.Merged()
		p.ranges = slices.Grow(slices.Clip(merged), len(merged))
	}
	p.ranges = append(p.ranges, scope.PortRange{Proto: scope.Proto(f.Protocol), From: uint16(f.Port), To: uint16(f.Port)})
}

// Merged returns the ports so far.
func (p *Ports) Merged() scope.Ports { return p.ranges.Plus(nil) }

// PortsBy gathers ports under keys.
type PortsBy[K comparable] map[K]*Ports

// Add adds a flow's port to those of a key.
func (by PortsBy[K]) Add(key K, f *engagement.Flow) {
	ports := by[key]
	if ports == nil {
		ports = &Ports{}
		by[key] = ports
	}
	ports.Add(f)
}
