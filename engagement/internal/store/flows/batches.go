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
)

// Queue adds the statements that store some flows of one VM, which are numbered from n.
func Queue(statements *pgx.Batch, engagementID string, n int64, flows []engagement.Flow) error {
	packed, err := flowpack.Pack(flows)
	if err != nil {
		return err
	}
	s := summarise(flows)
	statements.Queue(`WITH due AS (INSERT INTO unfolded (engagement_id, first_n, last_n) VALUES ($1, $2, $3))
		INSERT INTO flow_batches (engagement_id, first_n, last_n, vm, during, runs, verdicts, addresses, ports, flows)
		VALUES ($1, $2, $3, $4, tstzrange($5, $6, '[]'), $7, $8, $9, $10, $11)`,
		engagementID, n, n+int64(len(flows))-1, flows[0].VM, s.first, s.last, s.runs, s.verdicts, s.addresses, s.ports, packed)
	return nil
}

type summary struct {
	first, last    time.Time
	runs, verdicts []string
	addresses      []netip.Addr
	ports          []int32
}

func summarise(flows []engagement.Flow) summary {
	s := summary{first: flows[0].First, last: flows[0].First}
	runs, verdicts, addresses := map[string]bool{}, map[string]bool{}, map[netip.Addr]bool{}
	for i := range flows {
		f := &flows[i]
		s.first, s.last = Earlier(s.first, Earlier(f.First, f.Last)), Later(s.last, Later(f.First, f.Last))
		runs[f.Run], verdicts[string(f.Verdict)], addresses[f.Address], addresses[f.NATAddress] = true, true, true, true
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

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
