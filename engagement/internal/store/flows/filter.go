package flows

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"engage/engagement"
	"engage/internal/times"
)

// A Filter chooses flows. But for the engagements, a field that is not set lets all pass.
type Filter struct {
	// Engagements are IDs. With Everywhere, they are not looked at.
	Engagements []string
	Everywhere  bool

	VM      string
	Runs    []string
	Verdict engagement.Fate
	// Within and Port are the peer's. With EitherEnd, each may also be the source's, as the peer saw it.
	Within    []netip.Prefix
	Port      int
	EitherEnd bool
	// A flow passes if some of it lies between Since and Until.
	Since, Until time.Time

	// Periods choose whole batches: those that overlap any.
	Periods []times.Period
	// Batches does so by the numbers of their last flows, unless it is nil.
	Batches []int64
}

// Of returns the filter for all of one engagement's flows.
func Of(engagementID string) Filter { return Filter{Engagements: []string{engagementID}} }

// Only returns the prefixes that hold just these addresses.
func Only(addresses ...netip.Addr) (prefixes []netip.Prefix) {
	for _, a := range addresses {
		prefixes = append(prefixes, netip.PrefixFrom(a, a.BitLen()))
	}
	return prefixes
}

// ToTarget reports whether a flow is of the test itself: between a guest and a host, and
// not a lookup, a health probe, or traffic with a tool source or a service.
func ToTarget(f *engagement.Flow) bool {
	switch f.Origin {
	case "resolver", engagement.WatchOrigin, engagement.ToolOrigin, engagement.ServiceOrigin:
		return false
	}
	return f.Address.IsValid()
}

// passes finishes what where began: it is asked about the flows of the batches that match.
func (f *Filter) passes(flow *engagement.Flow) bool {
	return (f.Verdict == "" || flow.Verdict == f.Verdict) &&
		(f.Port == 0 || flow.Port == f.Port || f.EitherEnd && flow.NATPort == f.Port) &&
		(len(f.Within) == 0 || f.holds(flow.Address) || f.EitherEnd && f.holds(flow.NATAddress)) &&
		(len(f.Runs) == 0 || slices.Contains(f.Runs, flow.Run)) &&
		(f.Since.IsZero() || !flow.Last.Before(f.Since)) && (f.Until.IsZero() || !flow.First.After(f.Until))
}

func (f *Filter) holds(a netip.Addr) bool {
	return slices.ContainsFunc(f.Within, func(p netip.Prefix) bool { return p.Contains(a) })
}

// conditions are those of a WHERE, with their arguments.
type conditions struct {
	terms []string
	args  []any
}

// add takes a condition in which ? stands for the argument.
func (c *conditions) add(term string, arg any) {
	c.args = append(c.args, arg)
	c.terms = append(c.terms, strings.ReplaceAll(term, "?", fmt.Sprint("$", len(c.args))))
}

// query returns the statement that reads the batches. Postgres plans it with the values in hand.
func (c *conditions) query(order string) (sql string, args []any) {
	return `SELECT engagement_id, first_n, last_n, flows FROM flow_batches WHERE ` + strings.Join(c.terms, " AND ") + order,
		append([]any{pgx.QueryExecModeCacheDescribe}, c.args...)
}

// where returns the conditions for a batch to hold a flow that may pass.
func (f *Filter) where() *conditions {
	c := &conditions{}
	if len(f.Engagements) == 1 && !f.Everywhere {
		c.add(`engagement_id = ?`, f.Engagements[0]) // which lets the key give the order
	} else if c.terms = []string{"true"}; !f.Everywhere {
		c.add(`engagement_id = ANY(?)`, f.Engagements)
	}
	if f.VM != "" {
		c.add(`vm = ?`, f.VM)
	}
	if f.Batches != nil {
		c.add(`last_n = ANY(?)`, f.Batches)
	}
	if !f.Since.IsZero() || !f.Until.IsZero() {
		c.add(`during && ?::tstzrange`, span(f.Since, f.Until))
	}
	if len(f.Periods) > 0 {
		var spans pgtype.Multirange[pgtype.Range[time.Time]]
		for _, p := range f.Periods {
			spans = append(spans, span(p.Since, p.Until))
		}
		c.add(`during && ?::tstzmultirange`, spans)
	}
	if f.Verdict != "" {
		c.add(`verdicts @> ?`, []string{string(f.Verdict)})
	}
	if len(f.Runs) > 0 {
		c.add(`runs && ?`, f.Runs)
	}
	if len(f.Within) == 1 {
		c.add(`?::inet >>= ANY(addresses)`, f.Within[0])
	} else if len(f.Within) > 1 {
		c.add(`EXISTS (SELECT FROM unnest(?::inet[]) p WHERE p >>= ANY(addresses))`, f.Within)
	}
	if f.Port != 0 {
		c.add(`?::integer = ANY(ports)`, f.Port)
	}
	return c
}

// span leaves open an end that is not set. A flow can overlap both ends of a period that runs backwards, so that is turned round.
func span(since, until time.Time) pgtype.Range[time.Time] {
	bound := func(t time.Time) pgtype.BoundType {
		if t.IsZero() {
			return pgtype.Unbounded
		}
		return pgtype.Inclusive
	}
	if !until.IsZero() && until.Before(since) {
		since, until = until, since
	}
	return pgtype.Range[time.Time]{Lower: since, Upper: until, LowerType: bound(since), UpperType: bound(until), Valid: true}
}
