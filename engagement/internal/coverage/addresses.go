package coverage

import (
	"math/big"
	"net/netip"
	"slices"
	"sort"

	"go4.org/netipx"

	"engage/scope"
)

// addresses counts the states of a scope's addresses, never one at a time: a
// target can be an IPv6 /48.
type addresses struct {
	listed *netipx.IPSet
	// open holds those with a port that is allowed.
	open  []scope.Reach
	tried []triedAddress // sorted
}

type triedAddress struct {
	addr netip.Addr
	open bool
	tally
}

func newAddresses(sc *scope.Scope) *addresses {
	var listed netipx.IPSetBuilder
	for _, e := range sc.Targets {
		if !e.IsName() {
			listed.AddRange(netipx.IPRangeFrom(e.First, e.Last))
		}
	}
	a := &addresses{open: sc.Reaches()}
	a.listed, _ = listed.IPSet() // a scope's ranges are valid
	for i := range a.open {
		a.open[i].Ports = a.open[i].Ports.Minus(portZero)
	}
	return a
}

// openFrom returns the open ranges that do not end before an address.
func (a *addresses) openFrom(addr netip.Addr) []scope.Reach {
	return a.open[sort.Search(len(a.open), func(i int) bool { return !a.open[i].Last.Less(addr) }):]
}

func (a *addresses) portsAt(addr netip.Addr) scope.Ports {
	if open := a.openFrom(addr); len(open) > 0 && !addr.Less(open[0].First) {
		return open[0].Ports
	}
	return nil
}

func (a *addresses) lay(attempts []Attempt) {
	for _, attempt := range attempts {
		addr := netip.MustParseAddr(attempt.Host)
		allowed := a.portsAt(addr)
		a.tried = append(a.tried, triedAddress{addr, allowed != nil, tallyOf(attempt, allowed)})
	}
	slices.SortFunc(a.tried, func(x, y triedAddress) int { return x.addr.Compare(y.addr) })
}

var bigOne = big.NewInt(1)

func number(addr netip.Addr) *big.Int { return new(big.Int).SetBytes(addr.AsSlice()) }

func size(first, last netip.Addr) *big.Int {
	n := number(last)
	return n.Add(n.Sub(n, number(first)), bigOne)
}

func (a *addresses) count(r netipx.IPRange) (sum tally) {
	untouched := new(big.Int)
	for _, open := range a.openFrom(r.From()) {
		first, last := open.First, open.Last
		if r.To().Less(first) {
			break
		}
		if first.Less(r.From()) {
			first = r.From()
		}
		if r.To().Less(last) {
			last = r.To()
		}
		hosts := size(first, last)
		untouched.Add(untouched, hosts)
		n, _ := hosts.Float64()
		sum.AllowedPorts += n * float64(open.Ports.Count())
	}
	excluded := size(r.From(), r.To())
	excluded.Sub(excluded, untouched)

	from := sort.Search(len(a.tried), func(i int) bool { return !a.tried[i].addr.Less(r.From()) })
	for _, t := range a.tried[from:] {
		if r.To().Less(t.addr) {
			break
		}
		if sum.add(t.tally); t.open {
			untouched.Sub(untouched, bigOne)
		} else {
			excluded.Sub(excluded, bigOne)
		}
	}
	sum.Untouched, _ = untouched.Float64()
	sum.Excluded, _ = excluded.Float64()
	return sum
}

// untouched lists the open addresses that nothing tried, as a scope file would.
func (a *addresses) untouched() []string {
	var left netipx.IPSetBuilder
	for _, open := range a.open {
		left.AddRange(netipx.IPRangeFrom(open.First, open.Last))
	}
	for _, t := range a.tried {
		left.Remove(t.addr)
	}
	set, _ := left.IPSet() // a scope's ranges are valid
	list := []string{}
	for _, r := range set.Ranges() {
		switch prefix, ok := r.Prefix(); {
		case r.From() == r.To():
			list = append(list, r.From().String())
		case ok:
			list = append(list, prefix.String())
		default:
			list = append(list, r.String())
		}
	}
	return list
}

// cells cuts an entry into at most n equal parts, of which the last may be short.
func (a *addresses) cells(e scope.Entry, n int) (cells []cell) {
	extra := size(e.First, e.Last) // how many follow the first address of a cell
	extra.Div(extra.Sub(extra, bigOne), big.NewInt(int64(n)))
	for first := e.First; ; {
		last := e.Last
		if end := new(big.Int).Add(number(first), extra); end.Cmp(number(last)) < 0 {
			last, _ = netip.AddrFromSlice(end.FillBytes(make([]byte, first.BitLen()/8)))
		}
		cells = append(cells, cell{first.String(), last.String(), a.count(netipx.IPRangeFrom(first, last))})
		if last == e.Last {
			return cells
		}
		first = last.Next()
	}
}
