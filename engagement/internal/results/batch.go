package results

import (
	"time"

	"engage/engagement/internal/store/inventory"
	"engage/findings"
)

// A mergeable is a host, a service or a finding.
type mergeable[T any] interface {
	Key() string
	Merge(later T) T
}

// gathered holds the records of one kind in a batch, merged by key.
type gathered[T mergeable[T]] struct {
	seen   []inventory.Seen[T]
	assets []findings.Asset
	at     map[string]int
}

func (g *gathered[T]) add(doc T, asset findings.Asset, when time.Time) {
	seen := inventory.Seen[T]{Key: doc.Key(), Address: asset.Address, Hostname: asset.Hostname, Doc: doc, FirstSeen: when, LastSeen: when}
	if i, ok := g.at[seen.Key]; ok {
		g.seen[i] = inventory.Join(g.seen[i], seen)
		return
	}
	if g.at == nil {
		g.at = map[string]int{}
	}
	g.at[seen.Key] = len(g.seen)
	g.seen, g.assets = append(g.seen, seen), append(g.assets, asset)
}

// flag marks what is outside the scope, and counts it.
func (g *gathered[T]) flag(outside func(findings.Asset) bool) (n int) {
	for i, asset := range g.assets {
		if g.seen[i].OutOfScope = outside(asset); g.seen[i].OutOfScope {
			n++
		}
	}
	return n
}
