package scope

import (
	"net/netip"
	"slices"
)

// A Reach is a range of addresses, and the ports that are allowed on each.
type Reach struct {
	First, Last netip.Addr
	Ports       Ports
}

// Reaches returns what Allowed does, as sorted and disjoint ranges of addresses.
func (s *Scope) Reaches() []Reach {
	var reaches []Reach
	for _, r := range s.verdicts().where((*rule).allows) {
		reaches = append(reaches, Reach{r.first, r.last, r.spans.ports()})
	}
	return reaches
}

// NamePorts returns the ports on which a name is a target, behind the proxy or not.
func (s *Scope) NamePorts(name string) Ports {
	var open spans
	for _, sp := range s.nameSpans(name) {
		if sp.rule.allows() || sp.rule.code == CodeProxyOnly {
			open = open.add(sp.lo, sp.end, anyRule)
		}
	}
	return open.ports()
}

// GrantAll returns s as it would be if every target that waits for approval had it.
func (s *Scope) GrantAll() *Scope {
	return s.derive(func(d *Scope) {
		d.granted = map[string]bool{}
		for _, e := range s.Targets {
			d.granted[e.Host] = true
		}
	})
}

// Plus returns the ports that are in p or in other, which may be in any order.
func (p Ports) Plus(other Ports) Ports {
	return slices.Concat(p, other).merged()
}

// Minus returns the ports of p that are not in other.
func (p Ports) Minus(other Ports) Ports {
	return p.spans(anyRule).combine(other.spans(anyRule), onlyFirst).ports()
}

// Within returns the ports of p that are in other too.
func (p Ports) Within(other Ports) Ports { return p.Minus(p.Minus(other)) }
