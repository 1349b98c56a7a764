package logmatch

import (
	"cmp"
	"math/bits"
	"net/netip"
	"slices"
	"time"
)

// A key is something that a line and a record can have in common. What it leaves zero is any.
type key struct {
	kind                kind
	source, destination netip.Addr
	sourcePort, port    int
	protocol            string
	host, method, path  string
}

type kind uint8

const (
	sent       kind = iota // packets
	unread                 // a connection that carried something, whose requests are not on record
	asked                  // a request, by its path and query
	askedAbout             // a request, by its path alone
	abridged               // a request whose record is cut or redacted, by the start of its path
)

// An index says who sent something in which seconds. It keeps only the keys that
// a line wants, so its size follows the log's and not the record's.
type index struct {
	wanted map[key]int
	marks  map[slot][]mark
	// The first and the last second that matter.
	from, until int64
}

// A slot is 64 seconds of one key.
type slot struct {
	key  int
	span int64
}

// A mark has a bit for each second of a slot.
type mark struct {
	sender  int
	seconds uint64
}

func (x *index) want(k key) {
	if _, ok := x.wanted[k]; !ok {
		x.wanted[k] = len(x.wanted)
	}
}

func (x *index) add(k key, sender int, first, last time.Time) {
	id, ok := x.wanted[k]
	if !ok {
		return
	}
	from, until := max(first.Unix(), x.from), min(last.Unix(), x.until)
	for span := from >> 6; span <= until>>6; span++ {
		at, seconds := slot{id, span}, between(from-span<<6, until-span<<6)
		marks := x.marks[at]
		if i := slices.IndexFunc(marks, func(m mark) bool { return m.sender == sender }); i >= 0 {
			marks[i].seconds |= seconds
		} else {
			x.marks[at] = append(marks, mark{sender, seconds})
		}
	}
}

// between sets those of the bits from first to last that there are.
func between(first, last int64) uint64 {
	if first > 63 || last < 0 {
		return 0
	}
	return ^uint64(0) << max(first, 0) & (^uint64(0) >> (63 - min(last, 63)))
}

// A hit is a sender, and how many seconds from a line's time it was.
type hit struct {
	sender   int
	distance int64
}

// near returns who sent something within so many seconds of a time, the nearest first.
func (x *index) near(k key, at time.Time, within int64) (hits []hit) {
	id, ok := x.wanted[k]
	if !ok {
		return nil
	}
	second := at.Unix()
	for span := (second - within) >> 6; span <= (second+within)>>6; span++ {
		place := second - span<<6
		for _, m := range x.marks[slot{id, span}] {
			distance := within + 1
			if before := m.seconds & between(0, place); before != 0 {
				distance = place - int64(bits.Len64(before)-1)
			}
			if after := m.seconds & between(place, 63); after != 0 {
				distance = min(distance, int64(bits.TrailingZeros64(after))-place)
			}
			if distance > within {
				continue
			}
			if i := slices.IndexFunc(hits, func(h hit) bool { return h.sender == m.sender }); i >= 0 {
				hits[i].distance = min(hits[i].distance, distance)
			} else {
				hits = append(hits, hit{m.sender, distance})
			}
		}
	}
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(cmp.Compare(a.distance, b.distance), a.sender-b.sender) })
	return hits
}
