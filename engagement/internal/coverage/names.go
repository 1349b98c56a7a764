package coverage

import (
	"maps"
	"slices"
	"strings"

	"engage/findings"
	"engage/scope"
)

// names holds the states of a scope's names. Nobody knows how many a wildcard
// stands for: it counts as those that were tried, or else as one.
type names struct {
	scope *scope.Scope
	// tried has a key for each target's host, and lists what was tried of it.
	tried map[string][]cell
}

func newNames(sc *scope.Scope) *names {
	n := &names{scope: sc, tried: map[string][]cell{}}
	for _, e := range sc.Targets {
		if e.IsName() {
			n.tried[e.Host] = nil
		}
	}
	return n
}

// portsOf returns the ports that are allowed on a name, or on any below a wildcard.
func (n *names) portsOf(name string) scope.Ports {
	if domain, wild := strings.CutPrefix(name, "*."); wild {
		name = "any-name." + domain
	}
	return n.scope.NamePorts(name).Minus(portZero)
}

func (n *names) lay(attempts map[string]Attempt) {
	for _, name := range slices.Sorted(maps.Keys(attempts)) {
		for _, host := range n.holders(name) {
			allowed := n.portsOf(name)
			c := cell{first: findings.Clean(name), tally: tallyOf(attempts[name], allowed)}
			c.AllowedPorts = float64(allowed.Count())
			n.tried[host] = append(n.tried[host], c)
		}
	}
}

// holders returns the targets that hold a name.
func (n *names) holders(name string) (hosts []string) {
	for host, more := name, true; more; host = "*." + name {
		if _, ok := n.tried[host]; ok {
			hosts = append(hosts, host)
		}
		_, name, more = strings.Cut(name, ".")
	}
	return hosts
}

func (n *names) cells(host string) []cell {
	if cells := n.tried[host]; len(cells) > 0 {
		return cells
	}
	c := cell{first: host}
	if c.AllowedPorts = float64(n.portsOf(host).Count()); c.AllowedPorts > 0 {
		c.Untouched = 1
	} else {
		c.Excluded = 1
	}
	return []cell{c}
}

// all returns each name once, whichever targets hold it, in order.
func (n *names) all() []cell {
	var all []cell
	for host := range n.tried {
		all = append(all, n.cells(host)...)
	}
	slices.SortFunc(all, func(a, b cell) int { return strings.Compare(a.first, b.first) })
	return slices.CompactFunc(all, func(a, b cell) bool { return a.first == b.first })
}
