package coverage

import (
	"math/big"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"engage/engagement"
	"engage/scope"
)

// addresses counts the states of a scope's addresses, never one at a time: a
// target can be an IPv6 /48.
type addresses struct {
	targets *netipx.IPSet
	// open holds those with a port that is allowed, or waits for approval.
	open     *netipx.IPSet
	openList []netipx.IPRange
	tried    []triedAddress // sorted
}

type triedAddress struct {
	addr  netip.Addr
	state engagement.CoverageState
}

func newAddresses(sc *scope.Scope, attempts []Attempt) *addresses {
	var targets, open netipx.IPSetBuilder
	for _, e := range sc.Targets {
		if r := netipx.IPRangeFrom(e.First, e.Last); !e.IsName() {
			targets.AddRange(r)
			if e.Approval {
				open.AddRange(r)
			}
		}
	}
	for _, e := range sc.Exclude {
		if !e.IsName() && e.Ports.IsAll() {
			open.RemoveRange(netipx.IPRangeFrom(e.First, e.Last))
		}
	}
	for _, box := range sc.Allowed() {
		open.AddRange(netipx.IPRangeFrom(box.First, box.Last))
	}
	a := new(addresses)
	a.targets, _ = targets.IPSet() // a scope's ranges are valid
	a.open, _ = open.IPSet()
	a.openList = a.open.Ranges()
	for _, attempt := range attempts {
		if addr, err := netip.ParseAddr(attempt.Host); err == nil {
			a.tried = append(a.tried, triedAddress{addr, attempt.state()})
		}
	}
	slices.SortFunc(a.tried, func(x, y triedAddress) int { return x.addr.Compare(y.addr) })
	return a
}

var bigOne = big.NewInt(1)

func number(addr netip.Addr) *big.Int { return new(big.Int).SetBytes(addr.AsSlice()) }

func size(first, last netip.Addr) *big.Int {
	n := number(last)
	return n.Add(n.Sub(n, number(first)), bigOne)
}

func (a *addresses) count(r netipx.IPRange) (c engagement.CoverageCounts) {
	untouched := new(big.Int)
	from := sort.Search(len(a.openList), func(i int) bool { return !a.openList[i].To().Less(r.From()) })
	for _, open := range a.openList[from:] {
		first, last := open.From(), open.To()
		if r.To().Less(first) {
			break
		}
		if first.Less(r.From()) {
			first = r.From()
		}
		if r.To().Less(last) {
			last = r.To()
		}
		untouched.Add(untouched, size(first, last))
	}
	excluded := size(r.From(), r.To())
	excluded.Sub(excluded, untouched)

	from = sort.Search(len(a.tried), func(i int) bool { return !a.tried[i].addr.Less(r.From()) })
	for _, t := range a.tried[from:] {
		if r.To().Less(t.addr) {
			break
		}
		if add(&c, one(t.state)); a.open.Contains(t.addr) {
			untouched.Sub(untouched, bigOne)
		} else {
			excluded.Sub(excluded, bigOne)
		}
	}
	c.Untouched, _ = untouched.Float64()
	c.Excluded, _ = excluded.Float64()
	return c
}

// cells cuts an entry into at most n equal parts, of which the last may be short.
func (a *addresses) cells(e scope.Entry, n int) (cells []engagement.CoverageCell) {
	extra := size(e.First, e.Last) // how many follow the first address of a cell
	extra.Div(extra.Sub(extra, bigOne), big.NewInt(int64(n)))
	for first := e.First; ; {
		last := e.Last
		if end := new(big.Int).Add(number(first), extra); end.Cmp(number(last)) < 0 {
			last, _ = netip.AddrFromSlice(end.FillBytes(make([]byte, first.BitLen()/8)))
		}
		cells = append(cells, newCell(first.String(), last.String(), a.count(netipx.IPRangeFrom(first, last))))
		if last == e.Last {
			return cells
		}
		first = last.Next()
	}
}
