package results

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"go4.org/netipx"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/findings"
	"engage/scope"
)

// OutsideOf returns a function that says whether an asset is outside a scope. A
// target that waits for approval is inside, and so is what names no host at all.
func OutsideOf(sc *scope.Scope) func(findings.Asset) bool {
	someAllowed := sync.OnceValue(func() *netipx.IPSet {
		var b netipx.IPSetBuilder
		for _, allowed := range sc.Allowed() {
			b.AddRange(netipx.IPRangeFrom(allowed.First, allowed.Last))
		}
		set, _ := b.IPSet() // a scope's ranges are valid
		return set
	})
	inside := func(d scope.Decision) bool {
		return d.Allowed && d.Code == scope.CodeTarget || d.Code == scope.CodeNeedsApproval
	}
	return func(a findings.Asset) bool {
		addr, _ := netip.ParseAddr(a.Address) // none is the invalid address
		dest := scope.Dest{Addr: addr, Proto: scope.Proto(a.Protocol), Port: uint16(a.Port)}
		switch {
		case a.Address == "" && a.Hostname == "":
			return false
		case a.Port == 0:
			dest.Proto = scope.ICMP
			if addr.IsValid() && (someAllowed().Contains(addr) || inside(sc.Decide(dest))) {
				return false
			}
			return a.Hostname == "" || !inside(sc.Lookup(a.Hostname)) || addr.IsValid() && sc.Decide(dest).Code == scope.CodeExcluded
		case addr.IsValid() && inside(sc.Decide(dest)):
			return false
		}
		dest.Name = a.Hostname
		return a.Hostname == "" || !inside(sc.Decide(dest))
	}
}

func hostAsset(h findings.Host) findings.Asset {
	asset := findings.Asset{Address: h.Address}
	if len(h.Names) > 0 {
		asset.Hostname = h.Names[0]
	}
	return asset
}

// Assets returns the asset of each place.
func Assets(places []findings.Place) (assets []findings.Asset) {
	for _, p := range places {
		assets = append(assets, p.Asset)
	}
	return assets
}

// reflag takes the flag off what an amendment has brought into scope since it was seen.
func reflag[T any](ctx context.Context, s *Results, e *store.Engagement, items []T, parts func(*T) (*engagement.Sighting, []findings.Asset)) error {
	var outside func(findings.Asset) bool
	for i := range items {
		seen, assets := parts(&items[i])
		if !seen.OutOfScope {
			continue
		}
		if outside == nil {
			sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
			if err != nil {
				return err
			}
			outside = OutsideOf(sc)
		}
		seen.OutOfScope = slices.ContainsFunc(assets, outside)
	}
	return nil
}
