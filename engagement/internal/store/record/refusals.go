package record

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/pg"
)

// queryBlocked is the condition for a lookup to count as a blocked attempt. The guard's own are nobody's.
const queryBlocked = `verdict = 'blocked' AND NOT exclusion`

// refused selects the lookups and requests that were not let through in the VM $1 on
// account of the run $2, which lasted from $3 until $4. What no one run accounts for
// counts against each that was going on.
const refused = `WITH refused AS (
	SELECT name AS destination, 'dns' AS protocol, 0 AS port, count AS packets, verdict, 'name' AS code, line, reason
		FROM queries WHERE vm = $1 AND verdict <> 'allowed' AND NOT exclusion AND (run = $2 OR run = '' AND at BETWEEN $3 AND $4)
	UNION ALL SELECT name, 'http', port, count, verdict, code, line, reason
		FROM proxy_requests WHERE vm = $1 AND verdict <> 'allowed' AND (run = $2 OR run = '' AND at BETWEEN $3 AND $4)) `

// runFlows chooses the flows of a run that met a fate, and those of no one run in its VM. ofRun then tells which of those count.
func runFlows(engagementID string, r engagement.Run, fate engagement.Fate) flows.Filter {
	return flows.Filter{Engagements: []string{engagementID}, VM: r.VM, Runs: []string{r.ID, ""}, Verdict: fate}
}

func ofRun(f *engagement.Flow, r engagement.Run, until time.Time) bool {
	return f.Run == r.ID || r.Started != nil && !f.Last.Before(*r.Started) && !f.First.After(until)
}

// refusedTo reports whether a refused flow counts against a run. A target's late answer is nobody's doing.
func refusedTo(f *engagement.Flow, r engagement.Run, until time.Time) bool {
	return f.Origin != engagement.WatchOrigin && (f.Packets > 0 || f.Verdict == engagement.Throttled) && ofRun(f, r, until)
}

// Blocks sums up what the scope refused during a run.
func (q Queries) Blocks(ctx context.Context, engagementID string, r engagement.Run, until time.Time) ([]engagement.Block, error) {
	const most, mostPorts = 50, 10
	blocks, err := pg.Values[engagement.Block](ctx, q.conn, refused+`SELECT destination, protocol, code, line, reason, sum(packets)::bigint AS packets,
			(array_agg(DISTINCT port ORDER BY port) FILTER (WHERE port > 0))[:$5] AS ports
		FROM refused WHERE verdict = 'blocked' GROUP BY 1, 2, 3, 4, 5 ORDER BY 6 DESC, 1 LIMIT $6`, r.VM, r.ID, r.Started, until, mostPorts, most)
	if err != nil {
		return nil, err
	}
	type cause struct {
		destination, protocol, code, reason string
		line                                int
	}
	places := map[cause]int{}
	err = runFlows(engagementID, r, engagement.Blocked).Each(ctx, q.conn, func(f flows.Flow) {
		if !refusedTo(f.Flow, r, until) {
			return
		}
		c := cause{f.Name, f.Protocol, f.Code, f.Reason, f.Line}
		if f.Name == "" && f.Address.IsValid() {
			c.destination = f.Address.String()
		}
		if _, known := places[c]; !known {
			places[c] = len(blocks)
			blocks = append(blocks, engagement.Block{Destination: c.destination, Protocol: c.protocol, Code: c.code, Reason: c.reason, Line: c.line})
		}
		b := &blocks[places[c]]
		b.Packets += f.Packets + f.ReplyPackets
		if i, known := slices.BinarySearch(b.Ports, f.Port); !known && f.Port > 0 && i < mostPorts {
			b.Ports = slices.Insert(b.Ports[:min(len(b.Ports), mostPorts-1)], i, f.Port)
		}
	})
	slices.SortFunc(blocks, func(a, b engagement.Block) int {
		return cmp.Or(cmp.Compare(b.Packets, a.Packets), cmp.Compare(a.Destination, b.Destination), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Code, b.Code))
	})
	return blocks[:min(len(blocks), most)], err
}

// Refusals lists the fates, other than allowed, that a run's packets met. One may be listed twice.
func (q Queries) Refusals(ctx context.Context, engagementID string, r engagement.Run, until time.Time) ([]engagement.Fate, error) {
	fates, err := pg.Column[engagement.Fate](ctx, q.conn, refused+`SELECT DISTINCT verdict FROM refused`, r.VM, r.ID, r.Started, until)
	if err != nil {
		return nil, err
	}
	stored, err := pg.Column[engagement.Fate](ctx, q.conn, `SELECT DISTINCT fate FROM flow_batches, unnest(verdicts) fate WHERE vm = $1 AND fate <> 'allowed'`, r.VM)
	if err != nil {
		return nil, err
	}
	for _, fate := range stored {
		if met, err := runFlows(engagementID, r, fate).Any(ctx, q.conn, func(f *engagement.Flow) bool { return refusedTo(f, r, until) }); err != nil {
			return nil, err
		} else if met {
			fates = append(fates, fate)
		}
	}
	return fates, nil
}

type blockedAttempt struct {
	engagement.BlockedAttempt
	N int64
}

func (b blockedAttempt) Listing() (int64, engagement.BlockedAttempt) { return b.N, b.BlockedAttempt }

// Blocked lists all that the verdict counts as blocked. A worker's batch holds
// one kind of record, so no two of them have the same n.
func (q Queries) Blocked(ctx context.Context, engagementID string, f engagement.BlockedFilter) (page engagement.Page[engagement.BlockedAttempt], err error) {
	from, err := pg.CursorOf(f.Paging)
	if err != nil {
		return page, err
	}
	host := strings.ToLower(f.Host)
	rows, err := pg.Beyond[blockedAttempt](ctx, q.conn, from, `SELECT n, at, protocol, name, port, count, code, line, reason, vm, run FROM (
			SELECT engagement_id, n, verdict, exclusion, at, 'dns' AS protocol, name, 0 AS port, count, 'name' AS code, line, reason, vm, run FROM queries
			UNION ALL SELECT engagement_id, n, verdict, false, at, 'http', name, port, count, code, line, reason, vm, run FROM proxy_requests) t
		WHERE engagement_id = $1 AND `+queryBlocked+` AND ($2 = '' OR vm = $2) AND ($3 = '' OR run = $3) AND $4 IN ('', name)`, engagementID, f.VM, f.Run, host)
	if err != nil {
		return page, err
	}
	filter, enough := flowsOf(engagementID, f.VM, f.Run, engagement.Blocked), len(rows)+from.Rows
	if address, err := netip.ParseAddr(host); err == nil {
		filter.Within, host = flows.Only(address), ""
	}
	for f, err := range filter.Listed(ctx, q.conn, from) {
		if err != nil {
			return page, err
		}
		if host == "" || host == f.Name {
			rows = append(rows, blockedAttempt{N: f.N, BlockedAttempt: engagement.BlockedAttempt{
				At: f.Last, Protocol: f.Protocol, Address: f.Address, Name: f.Name, Port: f.Port, Count: f.Packets + f.ReplyPackets,
				Code: f.Code, Line: f.Line, Reason: f.Reason, VM: f.VM, Run: f.Run,
			}})
		}
		if len(rows) == enough {
			break
		}
	}
	slices.SortFunc(rows, func(a, b blockedAttempt) int { return cmp.Compare(a.N, b.N) })
	if from.Backwards {
		slices.Reverse(rows)
	}
	return pg.PageOf(from, rows), nil
}
