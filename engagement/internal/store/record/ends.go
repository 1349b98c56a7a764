package record

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
)

// Ends are the addresses between which a run's packets went.
type Ends struct {
	Run string
	// From is as the targets saw it. Each holds the lowest twenty, and To those of Targets.
	From, To []netip.Addr
	Targets  int
}

// Ends reads, for each run that reached anything, from where and to where. It opens every batch.
func (q Queries) Ends(ctx context.Context, engagementID string) (all []Ends, err error) {
	type addresses struct{ from, to map[netip.Addr]bool }
	runs, run := map[string]*addresses{}, (*addresses)(nil)
	var before struct {
		run  string
		from netip.Addr
	}
	err = flowsOf(engagementID, "", "", engagement.Allowed).Each(ctx, q.conn, func(f flows.Flow) {
		if !flows.ToTarget(f.Flow) {
			return
		}
		// Flows come in long rows of one run and one source.
		if run == nil || f.Run != before.run || f.NATAddress != before.from {
			if run = runs[f.Run]; run == nil {
				run = &addresses{map[netip.Addr]bool{}, map[netip.Addr]bool{}}
				runs[f.Run] = run
			}
			run.from[f.NATAddress], before.run, before.from = true, f.Run, f.NATAddress
		}
		run.to[f.Address] = true
	})
	lowest := func(set map[netip.Addr]bool) []netip.Addr {
		delete(set, netip.Addr{})
		return slices.SortedFunc(maps.Keys(set), netip.Addr.Compare)[:min(len(set), 20)]
	}
	for id, run := range runs {
		all = append(all, Ends{id, lowest(run.from), lowest(run.to), len(run.to)})
	}
	return all, err
}
