package scope

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// amendments are what a running engagement adds to its file.
type amendments struct {
	protected table
	shutHosts table
	resolved  map[string][]netip.Addr // by the names of ExcludedNames
	granted   map[string]bool         // by Entry.Host
	byName    map[string]bool         // the names given to ByName
	narrower  []*Scope
	capped    table // the file's, and what CapResolved adds
}

// Protect returns s with the prefixes shut, whatever the file says. They are
// the worker's own addresses and the control plane. Each target that loses
// addresses gets a notice.
func (s *Scope) Protect(prefixes ...netip.Prefix) *Scope {
	return s.derive(func(d *Scope) {
		d.Notices = slices.Clone(d.Notices)
		var rows []row
		for _, p := range prefixes {
			if p.Addr().Is4In6() && p.Bits() >= 96 {
				p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
			}
			if !p.IsValid() {
				continue
			}
			first, last := p.Masked().Addr(), netipx.PrefixLastIP(p)
			rows = append(rows, row{first, last, allPorts.spans(protectedRule)})
			for i := range s.Targets {
				if e := &s.Targets[i]; !e.IsName() && !last.Less(e.First) && !e.Last.Less(first) {
					d.Notices.add(e.Line, rangeString(first, last)+" is cut out of "+e.Host+": it belongs to engage's own workers or control plane", "")
				}
			}
		}
		d.protected = stack(rows, nil).over(s.protected, nil)
	})
}

// ExcludedNames returns, sorted, the exact names whose addresses must be shut:
// those excluded, and those that still wait for approval. A worker resolves
// each and passes the answer to ExcludeResolved, or a target range would reach
// the host by its address.
func (s *Scope) ExcludedNames() []string {
	var names []string
	for name := range s.file.names {
		if name[0] != '*' && len(s.shutByName(name)) > 0 {
			names = append(names, name)
		}
	}
	for _, other := range s.narrower {
		names = append(names, other.ExcludedNames()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MayLackAddress reports whether a person has said of one of ExcludedNames that it
// has no address. Otherwise a name that resolves to nothing may be mistyped, or
// known only to other resolvers, and its host would be reached through a range.
func (s *Scope) MayLackAddress(name string) bool {
	if len(s.shutByName(name)) > 0 {
		n := s.file.names[name]
		return slices.ContainsFunc(slices.Concat(n.excluded, n.targets), func(e *Entry) bool { return e.NoAddress })
	}
	return !slices.ContainsFunc(s.narrower, func(other *Scope) bool { return !other.MayLackAddress(name) })
}

// Addressless returns the refusal for one of ExcludedNames that resolves to nothing.
func (s *Scope) Addressless(name string) Problem {
	return Problem{
		Line:  s.shutByName(name).best().decision().Line,
		Cause: name + " has no address, so its host cannot be kept out of the targets",
		Fix:   "correct the name, or give the uplink a resolver that knows it; if it truly has none, add no_address: true to its entry",
	}
}

// shutByName returns what must be shut at the addresses of an exact name.
func (s *Scope) shutByName(name string) spans {
	n := s.file.names[name]
	if n == nil {
		return nil
	}
	shut := entrySpans(n.excluded, CodeExcluded)
	for _, e := range n.targets {
		// A proxied name shares its address, and is never reached by it.
		if e.Approval && !e.Proxied() && !s.granted[name] {
			shut = shut.combine(e.row(CodeNeedsApproval).spans, firstWins)
		}
	}
	return shut
}

// ExcludeResolved returns s with the addresses of one of ExcludedNames shut, on
// the ports of its entries. They add to those given before: a host that has
// moved may still answer at its old address.
func (s *Scope) ExcludeResolved(name string, addrs []netip.Addr) *Scope {
	name, _ = NormalName(name)
	known := slices.Clone(s.resolved[name])
	for _, addr := range addrs {
		if addr = addr.Unmap().WithZone(""); addr.IsValid() && !slices.Contains(known, addr) {
			known = append(known, addr)
		}
	}
	return s.derive(func(d *Scope) {
		d.resolved = map[string][]netip.Addr{}
		maps.Copy(d.resolved, s.resolved)
		d.resolved[name] = known
		d.narrower = nil
		for _, other := range s.narrower {
			d.narrower = append(d.narrower, other.ExcludeResolved(name, addrs))
		}
	})
}

func (s *Scope) resolvedTable() table {
	var rows []row
	for _, name := range slices.Sorted(maps.Keys(s.resolved)) {
		if shut := s.shutByName(name); len(shut) > 0 {
			for _, addr := range s.resolved[name] {
				rows = append(rows, row{addr, addr, shut})
			}
		}
	}
	return stack(rows, nil)
}

// Gated returns the targets that wait for approval.
func (s *Scope) Gated() []Entry {
	var gated []Entry
	for _, e := range s.Targets {
		if e.Approval && !s.granted[e.Host] {
			gated = append(gated, e)
		}
	}
	return gated
}

// Grant returns s with a target that has approval: true opened. The target is
// the entry's host, in any spelling. Exclusions still win, and so does a
// smaller gated entry inside it.
func (s *Scope) Grant(target string) (*Scope, error) {
	want, f := parseHost(target)
	if f != nil {
		return nil, f
	}
	found := slices.ContainsFunc(s.Targets, func(e Entry) bool { return e.Approval && e.Host == want.Host })
	narrower := slices.Clone(s.narrower)
	for i, other := range narrower {
		if granted, err := other.Grant(target); err == nil {
			narrower[i], found = granted, true
		}
	}
	if !found {
		return nil, fmt.Errorf("no target with approval: true has the host %s; give the host as the scope has it", want.Host)
	}
	return s.derive(func(d *Scope) {
		d.granted = map[string]bool{want.Host: true}
		maps.Copy(d.granted, s.granted)
		d.narrower = narrower
	}), nil
}

// Narrow returns the scope that allows only what both s and other allow, when
// both windows are open, under the lower of each limit that other has. The lists of entries,
// the uplinks and the plan remain those of s. If other has no window, that of s
// holds alone.
func (s *Scope) Narrow(other *Scope) *Scope {
	return s.derive(func(d *Scope) {
		d.narrower = append(slices.Clone(s.narrower), other)
		if other.Line("window") > 0 || len(other.Window.Within) > 0 {
			d.Window.Within = append(slices.Clone(s.Window.Within), other.Window)
		}
		if other.Isolation == IsolationHardware {
			d.Isolation = IsolationHardware
		}
		for _, l := range limits {
			if other.Line("limits."+l.key) > 0 {
				*l.field(&d.Limits) = lower(*l.field(&s.Limits), *l.field(&other.Limits))
			}
		}
	})
}

// lower returns the stricter of two caps, where zero is none.
func lower[T ~int64 | ~float64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// bothAllow returns a chooser that intersects a scope with a narrower one.
func bothAllow() chooser {
	marked := map[*rule]*rule{}
	return func(own, narrow *rule) *rule {
		switch {
		case own.denies() || narrow.allows():
			return own
		case narrow == nil:
			return nil
		}
		if marked[narrow] == nil {
			marked[narrow] = &rule{narrow.code, narrow.entry, narrow.block, true}
		}
		return marked[narrow]
	}
}
