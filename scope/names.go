package scope

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A match is every entry that speaks of one name, the most specific first.
type match struct {
	named
	// proxied are the targets that need the proxy and have the most specific
	// host. While there is one, no plain target opens the name: a wildcard must
	// not lift the limits on a host below it.
	proxied []*Entry
}

// match takes a name in any spelling. An invalid one matches nothing.
func (s *Scope) match(name string) match {
	var m match
	name, ok := NormalName(name)
	if !ok {
		return m
	}
	add := func(n *named) {
		if n == nil {
			return
		}
		m.targets = append(m.targets, n.targets...)
		m.excluded = append(m.excluded, n.excluded...)
		m.tools = append(m.tools, n.tools...)
		m.services = append(m.services, n.services...)
		if m.proxied == nil {
			for _, e := range n.targets {
				if e.Proxied() {
					m.proxied = append(m.proxied, e)
				}
			}
		}
	}
	add(s.file.names[name])
	whole := name
	for more := true; more; {
		if n := s.file.names[name]; n != nil {
			m.zones = append(m.zones, n.zones...)
		}
		if _, name, more = strings.Cut(name, "."); more {
			add(s.file.names["*."+name])
		}
	}
	if m.proxied == nil && s.byName[whole] {
		m.proxied = asShared(whole, m.targets)
	}
	return m
}

func entrySpans(entries []*Entry, code Code) spans {
	switch len(entries) {
	case 0:
		return nil
	case 1:
		return entries[0].row(code).spans
	}
	half := len(entries) / 2
	return entrySpans(entries[:half], code).combine(entrySpans(entries[half:], code), firstWins)
}

// ownNameSpans judges every port of a name by this file alone. What is for the
// proxy has CodeProxyOnly, CodeToolSource or CodeService, and so does not allow.
func (s *Scope) ownNameSpans(m match) spans {
	open := entrySpans(m.targets, CodeTarget)
	switch {
	case len(m.tools) > 0:
		open = entrySpans(m.tools, CodeToolSource)
	case len(m.services) > 0:
		open = entrySpans(m.services, CodeService)
	case len(m.proxied) > 0:
		open = entrySpans(m.proxied, CodeProxyOnly)
	}
	var gates spans
	for _, e := range m.targets {
		if e.Approval {
			gates = gates.combine(e.row(s.gateCode(e)).spans, firstWins)
		}
	}
	return entrySpans(m.excluded, CodeExcluded).combine(gates.combine(open, denialWins), firstWins)
}

// denialWins keeps b, unless a denies.
func denialWins(a, b *rule) *rule {
	if a.denies() {
		return a
	}
	return b
}

func (s *Scope) nameSpans(name string) spans {
	ss := s.ownNameSpans(s.match(name))
	for _, other := range s.narrower {
		ss = ss.combine(other.nameSpans(name), bothAllow())
	}
	return ss
}

// answerSpans cuts from a name's spans what is shut at the address. Whoever
// controls a name's DNS chooses that address, so it is trusted with nothing.
func (s *Scope) answerSpans(name spans, addr netip.Addr) spans {
	addr = addr.Unmap()
	if !addr.IsValid() || addr.Zone() != "" {
		return nil
	}
	shut := s.verdicts().at(addr)
	if b := blockOf(addr); b != nil && (b.Class != ClassPrivate || !s.admitsPrivate(addr)) {
		shut = allPorts.spans(&rule{code: CodeForbidden, block: b})
	}
	return shut.combine(name, func(at, named *rule) *rule {
		if named == nil {
			return nil
		}
		return denialWins(at, named)
	})
}

// admitsPrivate reports whether a name may resolve to a private address.
func (s *Scope) admitsPrivate(addr netip.Addr) bool {
	return s.file.private.at(addr) != nil &&
		!slices.ContainsFunc(s.narrower, func(other *Scope) bool { return !other.admitsPrivate(addr) })
}

// Opened returns what opens to the guest when name resolves to addr: that one
// address, on the name's ports, less what the address table and exclusions
// shut. If nothing opens, the decision denies and says why. Nothing opens for a
// name under dns.zones, or one behind the proxy.
func (s *Scope) Opened(name string, addr netip.Addr) ([]Box, Decision) {
	ss := s.answerSpans(s.nameSpans(name), addr)
	addr = addr.Unmap()
	return table{{addr, addr, ss}}.where((*rule).allows).boxes(), ss.best().decision()
}

// best returns a rule that allows, or else one that says why none does.
func (ss spans) best() *rule {
	for _, s := range ss {
		if s.rule.allows() {
			return s.rule
		}
	}
	if len(ss) == 0 {
		return nil
	}
	return ss[0].rule
}

// Lookup says whether the resolver may answer for name. A query that it
// forwards leaves the guard, so it allows only these:
//
//	CodeTarget             pass each address to Opened
//	CodeTarget with Proxy  the name is behind the proxy
//	CodeToolSource         likewise; Proxy is set
//	CodeService            likewise
//	CodeZone, CodeReverse  answer, and open nothing
func (s *Scope) Lookup(name string) Decision {
	d := s.ownLookup(name)
	for _, other := range s.narrower {
		switch o := other.Lookup(name); {
		case !d.Allowed:
		case !o.Allowed || d.Code == CodeTarget && o.Code != CodeTarget:
			d = o.ofNarrower()
		case d.Code == CodeTarget:
			d.Proxy = d.Proxy || o.Proxy
		}
	}
	return d
}

func (s *Scope) ownLookup(name string) Decision {
	if addr, ok := reverseAddr(name); ok {
		d := s.verdicts().at(addr).best().decision()
		if d.Allowed {
			d.Code = CodeReverse
		}
		return d
	}
	m := s.match(name)
	ss := s.ownNameSpans(m)
	for _, sp := range ss {
		switch r := sp.rule; r.code {
		case CodeTarget:
			return r.decision()
		case CodeProxyOnly, CodeToolSource, CodeService:
			return proxyDecision(r)
		}
	}
	// A zone does not bring back a name that is excluded whole, or gated.
	shutWhole := slices.ContainsFunc(m.excluded, func(e *Entry) bool { return e.Ports.IsAll() })
	if len(m.zones) > 0 && len(m.targets) == 0 && !shutWhole {
		d := (&rule{code: CodeZone, entry: m.zones[0]}).decision()
		d.Allowed = true
		return d
	}
	return ss.best().decision()
}

// reverseAddr returns the address that a name under in-addr.arpa or ip6.arpa
// stands for. It takes whole addresses only: a spare label could carry data out.
func reverseAddr(name string) (netip.Addr, bool) {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if rest, ok := strings.CutSuffix(name, ".in-addr.arpa"); ok {
		labels := strings.Split(rest, ".")
		slices.Reverse(labels)
		addr, err := netip.ParseAddr(strings.Join(labels, "."))
		return addr, err == nil && addr.Is4()
	}
	rest, ok := strings.CutSuffix(name, ".ip6.arpa")
	labels := strings.Split(rest, ".")
	if !ok || len(labels) != 32 {
		return netip.Addr{}, false
	}
	var b [16]byte
	for i, label := range labels {
		nibble, err := strconv.ParseUint(label, 16, 4)
		if err != nil || len(label) != 1 {
			return netip.Addr{}, false
		}
		b[15-i/2] |= byte(nibble) << (4 * (i % 2))
	}
	return netip.AddrFrom16(b), true
}
