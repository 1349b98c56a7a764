package scope

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
)

// CriticalPacketsPerSecond is the most that a critical target gets, unless it has a cap of its own.
const CriticalPacketsPerSecond = 50

const perTargetKey = "limits.per_target.packets_per_second"

// A Cap is how many packets a second each address from First to Last may be sent.
type Cap struct {
	First, Last      netip.Addr
	PacketsPerSecond int64
}

// ownCap returns the cap that a target has in place of limits.per_target, or zero.
func (s *Scope) ownCap(e *Entry) int64 {
	if e.PacketsPerSecond == 0 && e.Critical {
		return lower(CriticalPacketsPerSecond, s.file.perTarget)
	}
	return e.PacketsPerSecond
}

// cappedTable gives each address, on every port, to the entry with the lowest cap there.
func (s *Scope) cappedTable(entries []Entry) table {
	var rows []row
	for i := range entries {
		if e := &entries[i]; !e.IsName() && s.ownCap(e) > 0 {
			rows = append(rows, row{e.First, e.Last, allPorts.spans(&rule{code: CodeTarget, entry: e})})
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(s.ownCap(a.entry()), s.ownCap(b.entry())) })
	return stack(rows, nil)
}

// entry returns the entry of a row that has one for all its ports.
func (r row) entry() *Entry { return r.spans[0].rule.entry }

// OwnCaps returns, sorted and disjoint, the addresses whose cap is not that of limits.per_target.
func (s *Scope) OwnCaps() []Cap {
	var caps []Cap
	for _, r := range s.capped {
		rate := s.ownCap(r.entry())
		if n := len(caps) - 1; n >= 0 && caps[n].PacketsPerSecond == rate && caps[n].Last.Next() == r.first {
			caps[n].Last = r.last
		} else if rate != s.file.perTarget {
			caps = append(caps, Cap{r.first, r.last, rate})
		}
	}
	return caps
}

// CapAt returns the packets a second that an address may be sent, if these names
// lead to it, and the line that says so. Of several caps the lowest holds.
func (s *Scope) CapAt(addr netip.Addr, names ...string) (packetsPerSecond int64, line int) {
	var own *Entry
	if ss := s.capped.at(addr); ss != nil {
		own = ss[0].rule.entry
	}
	for _, name := range names {
		if e := s.cappedName(name); e != nil && s.mayCap(e, addr) && (own == nil || s.ownCap(e) < s.ownCap(own)) {
			own = e
		}
	}
	if own == nil {
		return s.file.perTarget, s.Line(perTargetKey)
	}
	return s.ownCap(own), own.Line
}

// mayCap keeps a name from raising the cap on an address that is a target in its
// own right: whoever controls the name's DNS chooses that address.
func (s *Scope) mayCap(name *Entry, addr netip.Addr) bool {
	return lower(s.ownCap(name), s.file.perTarget) == s.ownCap(name) || !s.file.targets.at(addr).best().allows()
}

// HasOwnCap reports whether a name brings a cap to its addresses.
func (s *Scope) HasOwnCap(name string) bool { return s.cappedName(name) != nil }

// cappedName returns the target with the lowest cap among those of a name, if any has one.
func (s *Scope) cappedName(name string) (lowest *Entry) {
	for _, e := range s.match(name).targets {
		if s.ownCap(e) > 0 && (lowest == nil || s.ownCap(e) < s.ownCap(lowest)) {
			lowest = e
		}
	}
	return lowest
}

// CapResolved returns s with the caps of names on the addresses that they are
// known to have, so that those hold before any guest has asked for the name.
func (s *Scope) CapResolved(addrs map[string][]netip.Addr) *Scope {
	var known []Entry
	for _, name := range slices.Sorted(maps.Keys(addrs)) {
		e := s.cappedName(name)
		for _, addr := range addrs[name] {
			if e != nil && s.mayCap(e, addr) {
				at := *e
				at.First, at.Last = addr, addr
				known = append(known, at)
			}
		}
	}
	if len(known) == 0 {
		return s
	}
	d := *s
	d.capped = s.capped.combine(s.cappedTable(known), func(a, b *rule) *rule {
		if a == nil || b != nil && s.ownCap(b.entry) < s.ownCap(a.entry) {
			return b
		}
		return a
	})
	return &d
}

// WithoutDefaultCap returns a parsed file as the first release read it, where a target
// had no cap unless one was written. Its reports must not say that there was one.
func (s *Scope) WithoutDefaultCap() *Scope {
	if s.Line(perTargetKey) > 0 {
		return s
	}
	d, file := *s, *s.file
	d.Limits.PerTargetPacketsPerSecond, file.perTarget, d.file = 0, 0, &file
	return &d
}

// capTerms says in a summary what a target has of its own.
func (s *Scope) capTerms(e *Entry) (terms string) {
	if e.Critical {
		terms = ", critical"
	}
	if rate := s.ownCap(e); rate > 0 {
		terms += fmt.Sprintf(", at most %d packets a second", rate)
		if e.First != e.Last || e.IsName() {
			terms += " to each address"
		}
	}
	return terms
}

// checkCap tells of a cap that a lower one overrides.
func (p *parser) checkCap(e *Entry) {
	s := p.scope
	if e.PacketsPerSecond == 0 {
		return
	}
	rate, line := s.CapAt(e.First, sampleName(e.Host))
	if rate < e.PacketsPerSecond && e.First == e.Last {
		p.notice(e.Line, fmt.Sprintf("%s gets %d packets a second, by line %d: the lowest cap holds", e.Host, rate, line), "")
	} else if whole := s.Limits.PacketsPerSecond; whole < e.PacketsPerSecond {
		p.notice(e.Line, fmt.Sprintf("%s gets at most the %d packets a second of the engagement as a whole", e.Host, whole), "raise limits.packets_per_second too")
	}
}

// caps compares what the hosts of both scopes have of their own.
func (d *differ) caps() {
	inBoth := func(first, last netip.Addr) bool {
		e := &Entry{First: first, Last: last}
		return d.before.file.targets.touches(e) && d.after.file.targets.touches(e)
	}
	align(d.before.file.capped, d.after.file.capped, func(first, last netip.Addr, _, _ spans) bool {
		if inBoth(first, last) {
			d.addCap(rangeString(first, last), first)
		}
		return true
	})
	isCritical := func(e *Entry) bool { return e.Critical }
	align(addresses(d.before.Targets, isCritical), addresses(d.after.Targets, isCritical), func(first, last netip.Addr, was, is spans) bool {
		if inBoth(first, last) {
			d.addCritical(rangeString(first, last), was != nil, is != nil)
		}
		return true
	})
}

// capsOfName does the same for a name or a wildcard.
func (d *differ) capsOfName(host string, was, is match) {
	name := sampleName(host)
	if len(was.targets) == 0 || len(is.targets) == 0 {
		return
	}
	if d.before.HasOwnCap(name) || d.after.HasOwnCap(name) {
		d.addCap(host, netip.Addr{}, name)
	}
	isCritical := func(e *Entry) bool { return e.Critical }
	d.addCritical(host, slices.ContainsFunc(was.targets, isCritical), slices.ContainsFunc(is.targets, isCritical))
}

func (d *differ) addCap(host string, addr netip.Addr, names ...string) {
	was, _ := d.before.CapAt(addr, names...)
	is, _ := d.after.CapAt(addr, names...)
	text := func(rate int64) string {
		if rate == 0 {
			return "no cap"
		}
		return strconv.FormatInt(rate, 10)
	}
	d.add(effectOf(lower(was, is) != is, true), "packets a second to "+host, text(was), text(is))
}

func (d *differ) addCritical(host string, was, is bool) {
	words := map[bool]string{true: "critical", false: "not critical"}
	d.add(effectOf(was, is), host, words[was], words[is])
}
