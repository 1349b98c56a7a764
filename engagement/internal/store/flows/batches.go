// Package flows stores flows as packed batches, and finds them again through
// each batch's summary. What is made of them is for the store's other parts.
package flows

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/engagement/internal/flowpack"
	"engage/internal/times"
)

// A Batch is some flows of one VM, ready to be stored.
type Batch struct {
	Flows []engagement.Flow
	summary
	packed []byte
}

// Pack makes a batch. It does not change the flows.
func Pack(flows []engagement.Flow) (Batch, error) {
	if len(flows) == 0 {
		return Batch{}, nil
	}
	packed, err := flowpack.Pack(flows)
	return Batch{flows, summarise(flows), packed}, err
}

// Queue adds the statement that stores a batch, which has flows. They are numbered from n.
func (b Batch) Queue(statements *pgx.Batch, engagementID string, n int64) {
	statements.Queue(`WITH due AS (INSERT INTO unfolded (engagement_id, first_n, last_n) VALUES ($1, $2, $3))
		INSERT INTO flow_batches (engagement_id, first_n, last_n, vm, during, runs, verdicts, addresses, ports, flows)
		VALUES ($1, $2, $3, $4, tstzrange($5, $6, '[]'), $7, $8, $9, $10, $11)`,
		engagementID, n, n+int64(len(b.Flows))-1, b.Flows[0].VM, b.first, b.last, b.runs, b.verdicts, b.addresses, b.ports, b.packed)
}

type summary struct {
	first, last    time.Time
	runs, verdicts []string
	addresses      []netip.Addr
	ports          []int32
}

func summarise(flows []engagement.Flow) summary {
	s := summary{first: flows[0].First, last: flows[0].First, ports: make([]int32, 0, 2*len(flows))}
	runs, verdicts, addresses := map[string]bool{}, map[string]bool{}, map[netip.Addr]bool{}
	for i := range flows {
		f := &flows[i]
		s.first, s.last = times.Earlier(s.first, times.Earlier(f.First, f.Last)), times.Later(s.last, times.Later(f.First, f.Last))
		if before := &flows[max(i-1, 0)]; i == 0 || f.Run != before.Run || f.Verdict != before.Verdict || f.NATAddress != before.NATAddress {
			runs[f.Run], verdicts[string(f.Verdict)], addresses[f.NATAddress] = true, true, true
		}
		addresses[f.Address] = true
		s.ports = append(s.ports, int32(f.Port), int32(f.NATPort))
	}
	delete(addresses, netip.Addr{})
	slices.Sort(s.ports)
	s.runs, s.verdicts, s.addresses, s.ports = members(runs), members(verdicts), members(addresses), slices.Compact(s.ports)
	return s
}

// members is never nil, which would be NULL.
func members[T comparable](set map[T]bool) []T {
	return slices.AppendSeq(make([]T, 0, len(set)), maps.Keys(set))
}
