package record

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// maxSums is the most rows of flow_sums that one batch is worth. One of a sweep
// would have as many sums as flows, and is searched as it is.
const maxSums = 128

// sumFlows notes what a batch of flows holds, for searches and for the timeline.
func (tx Tx) sumFlows(ctx context.Context, at Batch, flows []engagement.Flow) error {
	var (
		n           = at.Entry * rowsPerEntry
		sums        = sumsOf(flows, n)
		first, last = flows[0].First, flows[0].First
		runs        = map[string]bool{}
		verdicts    = map[string]bool{}
		addresses   = map[netip.Addr]bool{}
		ports       = map[int]bool{}
	)
	for _, s := range sums {
		first, last = earlier(first, earlier(s.first, s.last)), later(last, later(s.first, s.last))
		runs[s.run], verdicts[s.verdict], addresses[s.address], addresses[s.natAddress] = true, true, true, true
	}
	delete(addresses, netip.Addr{})
	for i := range flows {
		ports[flows[i].Port], ports[flows[i].NATPort] = true, true
	}

	var batch pgx.Batch
	summed := len(sums) <= maxSums
	batch.Queue(`INSERT INTO flow_batches (engagement_id, first_n, last_n, vm, during, runs, verdicts, addresses, ports, summed)
		VALUES ($1, $2, $3, $4, tstzrange($5, $6, '[]'), $7, $8, $9, $10, $11)`,
		at.Engagement, n, n+int64(len(flows))-1, at.VM, first, last, members(runs), members(verdicts), members(addresses), members(ports), summed)
	if summed {
		queueSums(&batch, at.Engagement, sums)
	}
	queueTotals(&batch, at.Engagement, flows)
	return pg.Translate(tx.tx.SendBatch(ctx, &batch).Close())
}

// A flowSum is a row of flow_sums.
type flowSum struct {
	flowEnds
	n, flows, packets int64
	first, last       time.Time
}

type flowEnds struct {
	run, verdict        string
	address, natAddress netip.Addr
}

// sumsOf sums up flows that are numbered from n.
func sumsOf(flows []engagement.Flow, n int64) (sums []*flowSum) {
	known := map[flowEnds]*flowSum{}
	for i := range flows {
		f := &flows[i]
		ends := flowEnds{f.Run, string(f.Verdict), f.Address, f.NATAddress}
		if f.Origin == engagement.WatchOrigin {
			ends.run = f.Origin // so that a search keeps the probes apart from what no one run sent
		}
		s := known[ends]
		if s == nil {
			s = &flowSum{flowEnds: ends, n: n + int64(i), first: f.First, last: f.Last}
			known[ends], sums = s, append(sums, s)
		}
		s.flows, s.packets = s.flows+1, s.packets+f.Packets+f.ReplyPackets
		s.first, s.last = earlier(s.first, f.First), later(s.last, f.Last)
	}
	return sums
}

func queueSums(batch *pgx.Batch, engagementID string, sums []*flowSum) {
	var (
		n, flows, packets       []int64
		runs, verdicts          []string
		addresses, natAddresses []netip.Addr
		first, last             []time.Time
	)
	for _, s := range sums {
		n, flows, packets = append(n, s.n), append(flows, s.flows), append(packets, s.packets)
		runs, verdicts = append(runs, s.run), append(verdicts, s.verdict)
		addresses, natAddresses = append(addresses, s.address), append(natAddresses, s.natAddress)
		first, last = append(first, s.first), append(last, s.last)
	}
	batch.Queue(`INSERT INTO flow_sums (engagement_id, n, flows, packets, run, verdict, address, nat_address, first, last)
		SELECT $1, * FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::text[], $7::inet[], $8::inet[], $9::timestamptz[], $10::timestamptz[])`,
		engagementID, n, flows, packets, runs, verdicts, addresses, natAddresses, first, last)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// members is never nil, which would be NULL.
func members[T comparable](set map[T]bool) []T {
	return slices.AppendSeq(make([]T, 0, len(set)), maps.Keys(set))
}
