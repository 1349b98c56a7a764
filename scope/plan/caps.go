package plan

import (
	"iter"
	"math/bits"
	"net/netip"
	"sort"

	"go4.org/netipx"

	"engage/scope"
)

// fewCaps is how many different caps each get batches of their own.
const fewCaps = 16

// caps say at which cap each host is scanned.
type caps struct {
	scope *scope.Scope // with the caps of names on their addresses
	own   []scope.Cap
	// rough is set if there are so many that each is rounded down to a power of two.
	rough bool
}

func capsOf(s *scope.Scope, known *Known) caps {
	c := caps{scope: s.CapResolved(known.Addresses)}
	c.own = c.scope.OwnCaps()
	rates := map[int64]bool{}
	for _, own := range c.own {
		rates[own.PacketsPerSecond] = true
	}
	c.rough = len(rates) > fewCaps
	return c
}

func (c caps) at(addr netip.Addr, names ...string) int64 {
	rate, _ := c.scope.CapAt(addr, names...)
	if c.rough && rate != c.scope.Limits.PerTargetPacketsPerSecond {
		return 1 << (bits.Len64(uint64(rate)) - 1)
	}
	return rate
}

func (c caps) of(h host) int64 { return c.at(h[0].addr, h[0].name) }

// divide cuts ranges where the cap changes, and gives each piece with its cap.
func (c caps) divide(rows []netipx.IPRange) iter.Seq2[netipx.IPRange, int64] {
	return func(yield func(netipx.IPRange, int64) bool) {
		for _, r := range rows {
			for first, last := r.From(), (netip.Addr{}); last != r.To(); first = last.Next() {
				if last = c.sameUntil(first); !last.IsValid() || r.To().Less(last) {
					last = r.To()
				}
				if !yield(netipx.IPRangeFrom(first, last), c.at(first)) {
					return
				}
			}
		}
	}
}

// sameUntil returns the last address before the cap next changes, if it does.
func (c caps) sameUntil(from netip.Addr) netip.Addr {
	switch i := sort.Search(len(c.own), func(i int) bool { return !c.own[i].Last.Less(from) }); {
	case i == len(c.own):
		return netip.Addr{}
	case from.Less(c.own[i].First):
		return c.own[i].First.Prev()
	default:
		return c.own[i].Last
	}
}
