// Package coverage lays what was tried over a scope's targets. It is pure.
package coverage

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"engage/engagement"
	"engage/findings"
	"engage/scope"
)

const (
	maxListed = 1000
	// A scope of more than fewTargets has each drawn coarsely.
	fewTargets, fineCells, coarseCells = 64, 256, 16
	maxPortRanges                      = 40
)

// An Attempt is all that was tried on one address or name. No port is in two of
// its sets. A name that was refused before it resolved has none.
type Attempt struct {
	Host                      string
	Answered                  bool
	Tested, CutShort, Blocked scope.Ports
}

func (a Attempt) state() engagement.CoverageState {
	switch {
	case len(a.CutShort) > 0:
		return engagement.CoverageCutShort
	case len(a.Tested) > 0:
		return engagement.CoverageTested
	}
	return engagement.CoverageBlocked
}

// Of returns the coverage of a scope. It leaves Revision unset.
func Of(sc *scope.Scope, attempts []Attempt) engagement.Coverage {
	addresses, names := newAddresses(sc, attempts), newNames(sc, attempts)
	c := engagement.Coverage{Targets: []engagement.TargetCoverage{}, Hosts: []engagement.HostCoverage{}, Outside: []engagement.HostCoverage{}}
	for _, r := range addresses.targets.Ranges() {
		add(&c.CoverageCounts, addresses.count(r))
	}
	for _, cell := range names.all() {
		add(&c.CoverageCounts, cell.CoverageCounts)
	}

	cells := fineCells
	if len(sc.Targets) > fewTargets {
		cells = coarseCells
	}
	entries, more := first(sc.Targets)
	for _, e := range entries {
		t := engagement.TargetCoverage{Line: e.Line, Target: e.Host, Ports: e.Ports.String()}
		if e.IsName() {
			t.Cells = names.cells(e.Host)
		} else {
			t.Cells = addresses.cells(e, cells)
		}
		for _, cell := range t.Cells {
			add(&t.CoverageCounts, cell.CoverageCounts)
		}
		t.Cells = t.Cells[:min(len(t.Cells), cells)]
		c.Targets = append(c.Targets, t)
	}
	c.MoreTargets = more

	for _, a := range attempts {
		addr, _ := netip.ParseAddr(a.Host)
		switch {
		case addresses.targets.Contains(addr), !addr.IsValid() && names.holds(a.Host):
			c.Hosts = append(c.Hosts, describe(a))
		case len(a.Blocked) > 0 || a.state() == engagement.CoverageBlocked:
			c.Outside = append(c.Outside, describe(Attempt{Host: a.Host, Blocked: a.Blocked}))
		}
	}
	slices.SortFunc(c.Hosts, compareHosts)
	slices.SortFunc(c.Outside, compareHosts)
	c.Hosts, c.MoreHosts = first(c.Hosts)
	c.Outside, c.MoreOutside = first(c.Outside)
	return c
}

func first[T any](items []T) (listed []T, more int) {
	return items[:min(len(items), maxListed)], max(0, len(items)-maxListed)
}

// compareHosts puts first what needs another look, and addresses before names.
func compareHosts(a, b engagement.HostCoverage) int {
	order := []engagement.CoverageState{engagement.CoverageCutShort, engagement.CoverageBlocked, engagement.CoverageTested}
	x, _ := netip.ParseAddr(a.Host)
	y, _ := netip.ParseAddr(b.Host)
	byAddress := x.Compare(y)
	if x.IsValid() != y.IsValid() {
		byAddress = -byAddress
	}
	return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), byAddress, cmp.Compare(a.Host, b.Host))
}

func describe(a Attempt) engagement.HostCoverage {
	h := engagement.HostCoverage{Host: findings.Clean(a.Host), State: a.state(), Answered: a.Answered}
	h.Tested, h.TestedPorts = describePorts(a.Tested)
	h.CutShort, h.CutShortPorts = describePorts(a.CutShort)
	h.Blocked, h.BlockedPorts = describePorts(a.Blocked)
	return h
}

func describePorts(ports scope.Ports) (text string, n int) {
	var items []string
	for i, r := range ports {
		n += int(r.To-r.From) + 1
		switch {
		case i > maxPortRanges:
		case i == maxPortRanges:
			items = append(items, "…")
		case r.Proto == scope.TCP || r.Proto == scope.UDP:
			items = append(items, r.String())
		default:
			items = append(items, string(r.Proto))
		}
	}
	return strings.Join(slices.Compact(items), ", "), n
}

func add(sum *engagement.CoverageCounts, c engagement.CoverageCounts) {
	sum.Tested += c.Tested
	sum.CutShort += c.CutShort
	sum.Blocked += c.Blocked
	sum.Untouched += c.Untouched
	sum.Excluded += c.Excluded
}

func one(state engagement.CoverageState) (c engagement.CoverageCounts) {
	switch state {
	case engagement.CoverageTested:
		c.Tested = 1
	case engagement.CoverageCutShort:
		c.CutShort = 1
	case engagement.CoverageBlocked:
		c.Blocked = 1
	case engagement.CoverageUntouched:
		c.Untouched = 1
	case engagement.CoverageExcluded:
		c.Excluded = 1
	}
	return c
}

func newCell(first, last string, c engagement.CoverageCounts) engagement.CoverageCell {
	cell := engagement.CoverageCell{First: first, CoverageCounts: c, State: engagement.CoverageExcluded}
	if last != first {
		cell.Last = last
	}
	switch {
	case c.CutShort > 0:
		cell.State = engagement.CoverageCutShort
	case c.Tested > 0:
		cell.State = engagement.CoverageTested
	case c.Blocked > 0:
		cell.State = engagement.CoverageBlocked
	case c.Untouched > 0:
		cell.State = engagement.CoverageUntouched
	}
	return cell
}
