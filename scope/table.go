package scope

import (
	"net/netip"
	"slices"
	"sort"
)

// A service is a protocol and a port as one number, so that a set of ports is
// a set of intervals on one line.
type service uint32

const noService = service(len(protos) << 16)

func serviceOf(proto Proto, port uint16) service {
	i := slices.Index(protos[:], proto)
	if i < 0 {
		return noService
	}
	return service(i)<<16 | service(port)
}

// A span gives the services from lo up to, but not including, end to a rule.
type span struct {
	lo, end service
	rule    *rule
}

// spans are sorted and disjoint, and never changed once made: tables share them.
type spans []span

func (p Ports) spans(r *rule) spans {
	out := make(spans, 0, len(p))
	for _, pr := range p {
		out = out.add(serviceOf(pr.Proto, pr.From), serviceOf(pr.Proto, pr.To)+1, r)
	}
	return out
}

func (ss spans) add(lo, end service, r *rule) spans {
	if r == nil {
		return ss
	}
	if n := len(ss) - 1; n >= 0 && ss[n].end == lo && ss[n].rule == r {
		ss[n].end = end
		return ss
	}
	return append(ss, span{lo, end, r})
}

func (ss spans) find(v service) *rule {
	i := sort.Search(len(ss), func(i int) bool { return ss[i].end > v })
	if i == len(ss) || ss[i].lo > v {
		return nil
	}
	return ss[i].rule
}

// ports returns the ports of ss, whichever rules they have.
func (ss spans) ports() Ports {
	var out Ports
	for _, s := range ss {
		for lo := s.lo; lo < s.end; lo = (lo | 0xffff) + 1 {
			out = append(out, PortRange{protos[lo>>16], uint16(lo), uint16(min(s.end-1, lo|0xffff))})
		}
	}
	return out.merged()
}

// A chooser says which rule holds where two layers meet. Either may be nil,
// and so may the result.
type chooser func(a, b *rule) *rule

func firstWins(a, b *rule) *rule {
	if a != nil {
		return a
	}
	return b
}

// onlyFirst subtracts the second layer from the first.
func onlyFirst(a, b *rule) *rule {
	if b != nil {
		return nil
	}
	return a
}

// combine lays ss over b.
func (ss spans) combine(b spans, choose chooser) spans {
	var out spans
	for at := service(0); len(ss) > 0 || len(b) > 0; {
		ra, endA := ss.ruleFrom(at)
		rb, endB := b.ruleFrom(at)
		end := min(endA, endB)
		if ra != nil || rb != nil {
			out = out.add(at, end, choose(ra, rb))
		}
		at = end
		if len(ss) > 0 && ss[0].end == at {
			ss = ss[1:]
		}
		if len(b) > 0 && b[0].end == at {
			b = b[1:]
		}
	}
	return out
}

// ruleFrom returns the rule at a point before the end of the first span, and
// where that stops being the answer.
func (ss spans) ruleFrom(at service) (*rule, service) {
	switch {
	case len(ss) == 0:
		return nil, noService
	case at < ss[0].lo:
		return nil, ss[0].lo
	}
	return ss[0].rule, ss[0].end
}

// A row gives every address from first to last the same spans.
type row struct {
	first, last netip.Addr
	spans       spans
}

// A table maps address and service to the rule that decides them. Its rows are
// sorted and disjoint, IPv4 before IPv6. Decide and the kernel's sets are read
// from one table, so they cannot disagree.
type table []row

// search returns the index of the first row that does not end before addr.
func (t table) search(addr netip.Addr) int {
	return sort.Search(len(t), func(i int) bool { return !t[i].last.Less(addr) })
}

func (t table) at(addr netip.Addr) spans {
	i := t.search(addr)
	if i == len(t) || addr.Less(t[i].first) {
		return nil
	}
	return t[i].spans
}

// add appends a row, or extends the last one if it says the same.
func (t table) add(first, last netip.Addr, ss spans) table {
	if len(ss) == 0 {
		return t
	}
	if n := len(t) - 1; n >= 0 && t[n].last.Next() == first && slices.Equal(t[n].spans, ss) {
		t[n].last = last
		return t
	}
	return append(t, row{first, last, ss})
}

// align cuts two tables at each other's edges, and calls visit for each piece
// that either covers, in order, until it returns false.
func align(a, b table, visit func(first, last netip.Addr, a, b spans) bool) {
	var done netip.Addr // the last address visited; invalid sorts first
	start := func(t table) netip.Addr {
		if done.Less(t[0].first) {
			return t[0].first
		}
		return done.Next()
	}
	alone := func(t, other table) netip.Addr {
		if len(other) > 0 && !t[0].last.Less(other[0].first) {
			return other[0].first.Prev()
		}
		return t[0].last
	}
	for more := true; more && len(a)+len(b) > 0; {
		var piece row
		var under spans
		switch {
		case len(b) == 0 || len(a) > 0 && start(a).Less(start(b)):
			piece = row{start(a), alone(a, b), a[0].spans}
		case len(a) == 0 || start(b).Less(start(a)):
			piece, under = row{start(b), alone(b, a), nil}, b[0].spans
		case a[0].last.Less(b[0].last):
			piece, under = row{start(a), a[0].last, a[0].spans}, b[0].spans
		default:
			piece, under = row{start(a), b[0].last, a[0].spans}, b[0].spans
		}
		more, done = visit(piece.first, piece.last, piece.spans, under), piece.last
		if len(a) > 0 && a[0].last == done {
			a = a[1:]
		}
		if len(b) > 0 && b[0].last == done {
			b = b[1:]
		}
	}
}

// combine lays t over b.
func (t table) combine(b table, choose chooser) table {
	out := make(table, 0, max(len(t), len(b)))
	align(t, b, func(first, last netip.Addr, a, b spans) bool {
		out = out.add(first, last, a.combine(b, choose))
		return true
	})
	return out
}

// where returns the part of t whose rules pass the test, all under one rule so
// that neighbours merge.
func (t table) where(test func(*rule) bool) table {
	out := make(table, 0, len(t))
	var passed, shared spans // most rows come to the same as the one before
	for _, r := range t {
		passed = passed[:0]
		for _, s := range r.spans {
			if test(s.rule) {
				passed = passed.add(s.lo, s.end, anyRule)
			}
		}
		if !slices.Equal(passed, shared) {
			shared = slices.Clone(passed)
		}
		out = out.add(r.first, r.last, shared)
	}
	return out
}

// A budget bounds the spans that overlapping rows may cost. Many ports on a
// range, crossed with many hosts inside it, multiply: a small file could
// otherwise take gigabytes. A nil budget has no bound.
type budget struct{ left int }

func (b *budget) spend(n int) bool {
	if b != nil {
		b.left -= n
	}
	return b == nil || b.left >= 0
}

// over is combine with firstWins. It shares the spans that do not overlap.
func (t table) over(b table, cost *budget) table {
	if len(t) == 0 {
		return b
	}
	if len(b) == 0 {
		return t
	}
	out := make(table, 0, len(t)+len(b))
	align(t, b, func(first, last netip.Addr, a, b spans) bool {
		switch {
		case a == nil:
			out = out.add(first, last, b)
		case b == nil:
			out = out.add(first, last, a)
		default:
			out = out.add(first, last, a.combine(b, firstWins))
			return cost.spend(len(a) + len(b))
		}
		return true
	})
	return out
}

// stack makes a table of rows in any order. Where they overlap, the earlier wins.
func stack(rows []row, cost *budget) table {
	sorted := true
	for i := 1; sorted && i < len(rows); i++ {
		sorted = rows[i-1].last.Less(rows[i].first)
	}
	if sorted {
		return rows
	}
	half := len(rows) / 2
	return stack(rows[:half], cost).over(stack(rows[half:], cost), cost)
}

// A Box is a range of addresses of one family, a protocol and a range of
// ports. All bounds are inclusive.
type Box struct {
	First netip.Addr `json:"first"`
	Last  netip.Addr `json:"last"`
	PortRange
}

// Contains reports whether b holds the address, protocol and port of d.
func (b Box) Contains(d Dest) bool {
	addr := d.Addr.Unmap()
	return d.Proto == b.Proto && b.From <= d.Port && d.Port <= b.To && !addr.Less(b.First) && !b.Last.Less(addr)
}

func (b Box) String() string { return rangeString(b.First, b.Last) + " " + b.PortRange.String() }

// boxes returns t as disjoint boxes, sorted by first address. A box grows
// through the rows for as long as they hold the same range of ports.
func (t table) boxes() []Box {
	// Most rows have every port, which is a box for each protocol.
	out := slices.Grow([]Box(nil), len(t)*len(protos))
	growing := map[PortRange]int{}
	var ranges Ports
	for k, r := range t {
		if k == 0 || !slices.Equal(r.spans, t[k-1].spans) {
			ranges = r.spans.ports()
		}
		for _, ports := range ranges {
			if i, ok := growing[ports]; ok && out[i].Last.Next() == r.first {
				out[i].Last = r.last
				continue
			}
			growing[ports] = len(out)
			out = append(out, Box{r.first, r.last, ports})
		}
	}
	return out
}
