package coverage

import (
	"iter"
	"strings"

	"engage/engagement"
	"engage/findings"
	"engage/scope"
)

// names holds the states of a scope's names. Nobody knows how many a wildcard
// stands for: it counts as those that were tried, or else as one.
type names struct {
	scope *scope.Scope
	// tried has a key for each target's host, and lists what was tried of it.
	tried map[string][]engagement.CoverageCell
}

func newNames(sc *scope.Scope, attempts []Attempt) *names {
	n := &names{scope: sc, tried: map[string][]engagement.CoverageCell{}}
	for _, e := range sc.Targets {
		if e.IsName() {
			n.tried[e.Host] = nil
		}
	}
	for _, a := range attempts {
		for host := range n.holders(a.Host) {
			name := findings.Clean(a.Host)
			n.tried[host] = append(n.tried[host], newCell(name, name, one(a.state())))
		}
	}
	return n
}

// holders yields the targets that hold a name.
func (n *names) holders(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for host, more := name, true; more; host = "*." + name {
			if _, ok := n.tried[host]; ok && !yield(host) {
				return
			}
			_, name, more = strings.Cut(name, ".")
		}
	}
}

func (n *names) holds(name string) bool {
	for range n.holders(name) {
		return true
	}
	return false
}

func (n *names) cells(host string) []engagement.CoverageCell {
	if cells := n.tried[host]; len(cells) > 0 {
		return cells
	}
	state := engagement.CoverageUntouched
	if n.scope.Lookup(host).Code == scope.CodeExcluded {
		state = engagement.CoverageExcluded
	}
	return []engagement.CoverageCell{newCell(host, host, one(state))}
}

// all returns each name once, whichever targets hold it.
func (n *names) all() map[string]engagement.CoverageCell {
	all := map[string]engagement.CoverageCell{}
	for host := range n.tried {
		for _, cell := range n.cells(host) {
			all[cell.First] = cell
		}
	}
	return all
}
