// Package coverage lays what was tried over a scope's targets. It is pure.
package coverage

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/findings"
	"engage/scope"
)

const (
	maxListed = 1000
	// A scope of more than fewTargets has each drawn coarsely.
	fewTargets, fineCells, coarseCells = 64, 256, 16
)

// targets are those of one scope, with every approval taken as given.
type targets struct {
	*addresses
	*names
}

func newTargets(sc *scope.Scope) targets {
	sc = sc.GrantAll()
	return targets{newAddresses(sc), newNames(sc)}
}

func (t targets) hold(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return t.listed.Contains(addr)
	}
	return len(t.holders(host)) > 0
}

func (t targets) allowed(host string) scope.Ports {
	if addr, err := netip.ParseAddr(host); err == nil {
		return t.portsAt(addr)
	}
	return t.portsOf(host)
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// sorted is what was tried, by how a scope stands to it.
type sorted struct {
	now                   targets
	held, former, outside []Attempt
}

func sortAttempts(sc *scope.Scope, record Record, replaced []*scope.Scope) sorted {
	now, earlier := newTargets(sc), make([]targets, len(replaced))
	for i, sc := range replaced {
		earlier[i] = newTargets(sc)
	}
	named := record.names(func(name string) scope.Ports {
		ports := now.portsOf(name)
		for _, t := range earlier {
			ports = ports.Plus(t.portsOf(name))
		}
		return ports
	})
	attempts := slices.DeleteFunc(slices.Clone(record.Attempts), func(a Attempt) bool { return !isAddress(a.Host) })
	now.addresses.lay(attempts)
	now.names.lay(named)

	var held, former, outside []Attempt
	for _, a := range slices.AppendSeq(attempts, maps.Values(named)) {
		switch {
		case now.hold(a.Host):
			held = append(held, a)
		case len(a.Tested)+len(a.CutShort) > 0 && slices.ContainsFunc(earlier, func(t targets) bool { return t.hold(a.Host) }):
			former = append(former, a)
		case len(a.Blocked) > 0 || a.state() == engagement.CoverageBlocked:
			outside = append(outside, Attempt{Host: a.Host, Blocked: a.Blocked})
		}
	}
	return sorted{now, held, former, outside}
}

// Of returns the coverage of a scope, given those that it has replaced. It leaves Revision unset.
func Of(sc *scope.Scope, record Record, replaced ...*scope.Scope) engagement.Coverage {
	s := sortAttempts(sc, record, replaced)
	c := s.now.summarise(sc.Targets)
	c.Hosts, c.MoreHosts = s.now.list(s.held)
	c.SilentHosts, c.MoreSilent = first(silentHosts(s.held))
	c.Former, c.MoreFormer = s.now.list(s.former)
	c.Outside, c.MoreOutside = s.now.list(s.outside)
	return c
}

// Tried returns what Of says of each wanted host that was tried, be it a target or not. It
// passes over some of them and returns up to limit, and reports whether there are more.
func Tried(sc *scope.Scope, record Record, replaced []*scope.Scope, wanted func(host string) bool, skip, limit int) (hosts []engagement.HostCoverage, more bool) {
	s := sortAttempts(sc, record, replaced)
	attempts := slices.DeleteFunc(slices.Concat(s.held, s.former, s.outside), func(a Attempt) bool { return !wanted(a.Host) })
	slices.SortFunc(attempts, compareAttempts)
	attempts = attempts[min(skip, len(attempts)):]
	for _, a := range attempts[:min(limit, len(attempts))] {
		hosts = append(hosts, describe(a, s.now.allowed(a.Host)))
	}
	return hosts, len(attempts) > limit
}

// summarise counts the targets, together and each alone, and lists what is untouched.
func (t targets) summarise(entries []scope.Entry) engagement.Coverage {
	var total tally
	for _, r := range t.listed.Ranges() {
		total.add(t.count(r))
	}
	untried := t.untouched()
	for _, name := range t.all() {
		if total.add(name.tally); name.Untouched > 0 {
			untried = append(untried, name.first)
		}
	}
	c := engagement.Coverage{CoverageCounts: total.CoverageCounts, CoverageDepth: total.CoverageDepth, Targets: []engagement.TargetCoverage{}}
	c.Untried, c.MoreUntried = first(untried)

	drawn := fineCells
	if len(entries) > fewTargets {
		drawn = coarseCells
	}
	entries, c.MoreTargets = first(entries)
	for _, e := range entries {
		c.Targets = append(c.Targets, t.draw(e, drawn))
	}
	return c
}

func (t targets) draw(e scope.Entry, drawn int) engagement.TargetCoverage {
	var cells []cell
	if e.IsName() {
		cells = t.names.cells(e.Host)
	} else {
		cells = t.addresses.cells(e, drawn)
	}
	var sum tally
	target := engagement.TargetCoverage{Line: e.Line, Target: e.Host, Ports: e.Ports.String()}
	for i, cell := range cells {
		if sum.add(cell.tally); i < drawn {
			target.Cells = append(target.Cells, cell.public())
		}
	}
	target.CoverageCounts, target.CoverageDepth = sum.CoverageCounts, sum.CoverageDepth
	return target
}

func first[T any](items []T) (listed []T, more int) {
	return items[:min(len(items), maxListed)], max(0, len(items)-maxListed)
}

func (t targets) list(attempts []Attempt) (hosts []engagement.HostCoverage, more int) {
	slices.SortFunc(attempts, compareAttempts)
	if len(attempts) > maxListed { // a range's silent addresses must not crowd out its hosts
		silent := slices.DeleteFunc(slices.Clone(attempts), func(a Attempt) bool { return !a.onlySilent() })
		attempts = append(slices.DeleteFunc(attempts, Attempt.onlySilent), silent...)
	}
	attempts, more = first(attempts)
	hosts = make([]engagement.HostCoverage, len(attempts))
	for i, a := range attempts {
		hosts[i] = describe(a, t.allowed(a.Host))
	}
	return hosts, more
}

var listedFirst = []engagement.CoverageState{engagement.CoverageCutShort, engagement.CoverageAddressOnly, engagement.CoverageBlocked, engagement.CoverageTested}

// compareAttempts puts first what needs another look, and addresses before names.
func compareAttempts(a, b Attempt) int {
	x, _ := netip.ParseAddr(a.Host)
	y, _ := netip.ParseAddr(b.Host)
	byAddress := x.Compare(y)
	if x.IsValid() != y.IsValid() {
		byAddress = -byAddress
	}
	return cmp.Or(slices.Index(listedFirst, a.state())-slices.Index(listedFirst, b.state()), byAddress, cmp.Compare(a.Host, b.Host))
}

func describe(a Attempt, allowed scope.Ports) engagement.HostCoverage {
	h := engagement.HostCoverage{Host: findings.Clean(a.Host), State: a.state(), Answered: a.Answered}
	h.Tested, h.TestedPorts = describePorts(a.Tested)
	h.CutShort, h.CutShortPorts = describePorts(a.CutShort)
	h.AddressOnly, h.AddressOnlyPorts = describePorts(a.addressOnly)
	h.Blocked, h.BlockedPorts = describePorts(a.Blocked)
	h.Untried, h.UntriedPorts = describePorts(allowed.Minus(a.Tested).Minus(a.CutShort).Minus(a.addressOnly))
	return h
}
