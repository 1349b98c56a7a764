package scope

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// ThirdParty reports whether a target's name is an alias that leaves the scope's
// domains. Canonical is the name at which its aliases end, and addrs are that
// one's addresses. They are then likely to serve others than the client, so pass
// the name to ByName. It is false if the target has shared: false, or the scope
// lists the addresses.
func (s *Scope) ThirdParty(name, canonical string, addrs []netip.Addr) bool {
	m, end := s.match(name), s.match(canonical)
	if len(m.targets) == 0 || len(m.proxied) > 0 || m.dedicated() {
		return false
	}
	if len(end.targets)+len(end.zones) > 0 || s.file.domains()[registeredDomain(canonical)] {
		return false
	}
	return slices.ContainsFunc(addrs, func(addr netip.Addr) bool {
		return !s.file.targets.at(addr).best().allows() && s.file.private.at(addr) == nil
	})
}

func (m match) dedicated() bool {
	return slices.ContainsFunc(m.targets, func(e *Entry) bool { return e.Dedicated })
}

// ByName returns s with these names reached only through the proxy, as if their
// targets had shared: true. It never allows what s does not.
func (s *Scope) ByName(names ...string) *Scope {
	if len(names) == 0 {
		return s
	}
	d := *s
	d.byName = map[string]bool{}
	maps.Copy(d.byName, s.byName)
	for _, name := range names {
		d.byName[name] = true
	}
	return &d
}

// MayProxy reports whether any name is behind the proxy, or may turn out to be an
// alias that belongs there.
func (s *Scope) MayProxy() bool {
	return len(s.Proxied()) > 0 || slices.ContainsFunc(s.Targets, func(e Entry) bool { return e.IsName() && !e.Dedicated })
}

// asShared returns what the targets of one name would be with shared: true.
func asShared(name string, targets []*Entry) (shared []*Entry) {
	for _, target := range targets {
		e := *target
		e.Host, e.Shared = name, true
		e.Ports = slices.DeleteFunc(slices.Clone(target.Ports), func(r PortRange) bool { return r.Proto != TCP })
		// Each port that leads to the proxy looks open, so a name does not get them all.
		if slices.Contains(e.Ports, PortRange{TCP, 0, 65535}) {
			e.Ports = webPorts
		}
		shared = append(shared, &e)
	}
	return shared
}

// registeredDomains returns the domains in which the targets and zones lie.
func (c *compiled) registeredDomains() map[string]bool {
	domains := map[string]bool{}
	for host, n := range c.names {
		if len(n.targets)+len(n.zones) > 0 {
			domains[registeredDomain(strings.TrimPrefix(host, "*."))] = true
		}
	}
	return domains
}

func registeredDomain(name string) string {
	domain, err := publicsuffix.EffectiveTLDPlusOne(name)
	if err != nil {
		return name // it is a suffix itself, such as an internal "corp"
	}
	return domain
}
