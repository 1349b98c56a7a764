package record

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
	"engage/internal/times"
)

// incidental reports whether a flow is a lookup or a health probe.
func incidental(f *engagement.Flow) bool {
	return f.Origin == "resolver" || f.Origin == engagement.WatchOrigin
}

// runOrWatch keeps health probes apart from what no one run sent.
func runOrWatch(f *engagement.Flow) string {
	if f.Origin == engagement.WatchOrigin {
		return f.Origin
	}
	return f.Run
}

// A matchKey is what the flows of a match share.
type matchKey struct {
	engagementID, vm, run string
	verdict               engagement.Fate
}

type match struct {
	engagement.Match
	key matchKey
	// best is the rank of the flow whose ends it has.
	best rank
}

// A rank is the lower the better a flow answers a search: what is not incidental, then
// the seconds from the middle of the period, then the most packets, then the first.
type rank [4]int64

func rankOf(f flows.Flow, middle time.Time) rank {
	at := middle.UnixMicro()
	r := rank{0, max(f.First.UnixMicro()-at, at-f.Last.UnixMicro(), 0) / 1e6, -f.Packets - f.ReplyPackets, f.N}
	if incidental(f.Flow) {
		r[0] = 1
	}
	return r
}

func (m *match) add(f flows.Flow, r rank) {
	if m.Flows == 0 || slices.Compare(r[:], m.best[:]) < 0 {
		m.best, m.Run, m.Actor, m.Origin = r, f.Run, f.Actor, f.Origin
		m.Protocol, m.Address, m.Port, m.NATAddress, m.NATPort = f.Protocol, f.Address, f.Port, f.NATAddress, f.NATPort
	}
	m.First, m.Last = times.Earlier(m.First, f.First), times.Later(m.Last, f.Last)
	m.Flows, m.Packets = m.Flows+1, m.Packets+f.Packets+f.ReplyPackets
}

// Matches sums up the flows by run and fate, with the best first: what left, then what
// was more than a lookup or a health probe, then the nearest to the middle of the period. Each has its best flow's ends.
func (s Finder) Matches(ctx context.Context, limit int) ([]engagement.Match, error) {
	filter, middle := s.filter(), s.Since.Add(s.Until.Sub(s.Since)/2)
	filter.Within, filter.Port, filter.EitherEnd, filter.Since, filter.Until = []netip.Prefix{s.Within}, s.Port, true, s.Since, s.Until
	found, m := map[matchKey]*match{}, &match{}
	err := filter.Each(ctx, s.conn, func(f flows.Flow) {
		if key := (matchKey{f.EngagementID, f.VM, runOrWatch(f.Flow), f.Verdict}); key != m.key {
			if m = found[key]; m == nil {
				m = &match{Match: engagement.Match{VM: f.VM, Verdict: f.Verdict, First: f.First, Last: f.Last}, key: key}
				found[key] = m
			}
		}
		m.add(f, rankOf(f, middle))
	})
	if err != nil {
		return nil, err
	}
	stayed := func(m *match) int {
		if m.Verdict == engagement.Allowed {
			return 0
		}
		return 1
	}
	ranked := slices.SortedFunc(maps.Values(found), func(a, b *match) int {
		return cmp.Or(stayed(a)-stayed(b), slices.Compare(a.best[:2], b.best[:2]), cmp.Compare(b.Packets, a.Packets), a.First.Compare(b.First), cmp.Compare(a.best[3], b.best[3]))
	})
	return s.named(ctx, ranked[:min(len(ranked), limit)])
}

// named gives matches their engagements' names and their runs' commands.
func (s Finder) named(ctx context.Context, ranked []*match) ([]engagement.Match, error) {
	var ids, vms, runs []string
	for _, m := range ranked {
		ids, vms, runs = append(ids, m.key.engagementID), append(vms, m.VM), append(runs, m.key.run)
	}
	rows, err := pg.Values[struct {
		I    int
		Name string
		Argv []string
	}](ctx, s.conn, `SELECT i, e.name, r.argv FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY m (id, vm, run, i)
		JOIN engagements e ON e.id = m.id LEFT JOIN runs r ON r.id = m.run AND r.vm = m.vm ORDER BY i`, ids, vms, runs)
	if err != nil {
		return nil, fmt.Errorf("name the matches: %w", err)
	}
	matches := make([]engagement.Match, len(rows))
	for i, row := range rows {
		matches[i] = ranked[row.I-1].Match
		matches[i].Engagement, matches[i].Argv = row.Name, row.Argv
	}
	return matches, nil
}
