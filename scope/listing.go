package scope

import (
	"math/big"
	"slices"
)

// A Table lists the part of a scope that a scanner can be aimed at.
type Table struct {
	// Hosts are sorted and disjoint ranges, and then exact names, each with the
	// ports that are allowed there.
	Hosts []Entry
	// LeftOut are the entries that are not listed, or not wholly. Reason says why.
	LeftOut []Entry
}

// Table lists what s allows on the given ports: of the hosts in only, or of every
// target if that is empty.
func (s *Scope) Table(only []Entry, ports Ports) Table {
	var t Table
	asked := ports.spans(anyRule)
	wanted, entries := addresses(s.Targets, (*Entry).listable), s.Targets
	if len(only) > 0 {
		wanted = wanted.combine(addresses(only, everyEntry), whereBoth).over(addresses(only, (*Entry).listable), nil)
		entries = only
	}
	var listed table
	for _, r := range wanted.combine(s.verdicts(), whereBoth) {
		listed = listed.add(r.first, r.last, r.spans.combine(asked, whereBoth))
	}
	for _, r := range listed {
		t.Hosts = append(t.Hosts, Entry{Host: rangeString(r.first, r.last), First: r.first, Last: r.last, Ports: r.spans.ports()})
	}
	names, within := s.exactNames(only)
	for _, name := range names {
		if within[name] = s.nameSpans(name).combine(within[name], whereBoth).combine(asked, whereBoth); within[name] != nil {
			t.Hosts = append(t.Hosts, Entry{Host: name, Ports: within[name].ports()})
		}
	}
	for _, e := range entries {
		if e.Reason = s.whyLeftOut(&e, within[e.Host] != nil || listed.touches(&e)); e.Reason != "" {
			t.LeftOut = append(t.LeftOut, e)
		}
	}
	return t
}

// exactNames returns each exact name once, with the ports that only gives it.
func (s *Scope) exactNames(only []Entry) (names []string, ports map[string]spans) {
	ports = map[string]spans{}
	add := func(host string, more spans) {
		if ports[host] == nil && more != nil && host[0] != '*' {
			names = append(names, host)
		}
		ports[host] = ports[host].combine(more, firstWins)
	}
	for _, e := range only {
		if e.IsName() {
			add(e.Host, e.Ports.spans(anyRule))
		}
	}
	for _, e := range s.Targets {
		if !e.IsName() || e.IsWildcard() {
			continue
		}
		if len(only) == 0 {
			add(e.Host, allPorts.spans(anyRule))
		}
		for i, c := range e.Host {
			if c == '.' {
				add(e.Host, ports["*"+e.Host[i:]])
			}
		}
	}
	return names, ports
}

func (s *Scope) whyLeftOut(e *Entry, listed bool) string {
	switch {
	case e.IsWildcard():
		return "the names under a wildcard cannot be listed"
	case !e.listable():
		return "an IPv6 range larger than a /112 cannot be swept"
	case e.Approval && !s.granted[e.Host]:
		return "it waits for approval"
	case listed:
		return ""
	}
	d := s.Lookup(e.Host)
	if !e.IsName() {
		d = s.verdicts().at(e.First).best().decision()
	}
	if d.Allowed && d.Code == CodeTarget && !d.Proxy {
		return "none of the step's ports is allowed there"
	}
	return d.Reason
}

// listableIPv6 is the size of a /112. A larger range is mostly empty, and
// sweeping it would not end.
var listableIPv6 = big.NewInt(1 << 16)

func (e *Entry) listable() bool {
	if e.IsName() {
		return !e.IsWildcard()
	}
	return e.First.Is4() || countAddrs(e.First, e.Last).Cmp(listableIPv6) <= 0
}

// addresses returns the entries' addresses as a set, on their ports.
func addresses(entries []Entry, keep func(*Entry) bool) table {
	var rows []row
	for i := range entries {
		if e := &entries[i]; !e.IsName() && keep(e) {
			rows = append(rows, row{e.First, e.Last, e.Ports.spans(anyRule)})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return a.first.Compare(b.first) })
	return stack(rows, nil)
}

func everyEntry(*Entry) bool { return true }

// whereBoth intersects two layers, as sets of what they allow.
func whereBoth(a, b *rule) *rule {
	if a.allows() && b.allows() {
		return anyRule
	}
	return nil
}

// touches reports whether t has any address of e.
func (t table) touches(e *Entry) bool {
	i := t.search(e.First)
	return !e.IsName() && i < len(t) && !e.Last.Less(t[i].first)
}

// Untested is a target that an nmap step leaves out. Silence about it would
// read as "nothing is open there".
type Untested struct {
	Step   string `json:"step"`
	Line   int    `json:"line"`
	Target string `json:"target"`
	Reason string `json:"reason"`
}
