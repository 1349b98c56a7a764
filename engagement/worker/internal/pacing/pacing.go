// Package pacing works out how fast each guest of an engagement should send, so that
// together they stay under the worker's caps: an ordinary tool is then slowed, and loses
// nothing. A cap is divided among the guests that are using it. The guard does not rely on this.
package pacing

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"sync"
	"time"

	"engage/egress"
	"engage/vm"
)

const (
	// wholeShare of the caps on the whole leaves room for the resolver's queries, and
	// for packets that bunch up on the way. The cap on a target needs room only for the latter.
	wholeShare  = 0.85
	targetShare = 0.95
	// A guest keeps its part of a cap for sendingFor after its last packet. It has a part of
	// every cap for startingFor after a command starts, or until it is seen where that sends.
	sendingFor  = 5 * time.Second
	startingFor = 10 * time.Second
)

// A Sender is what one guest has lately been sending to. It is safe for concurrent use.
type Sender struct {
	mu            sync.Mutex
	lanes         Lanes
	started, sent time.Time
	on            map[lane]time.Time
	// left is when any packet last left, also the proxy's or the resolver's, but no health probe.
	left time.Time
}

// SetLanes changes the lanes of the guest.
func (s *Sender) SetLanes(lanes Lanes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lanes = lanes
}

// Starting notes that a command is about to start.
func (s *Sender) Starting(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = now
}

// Sent notes the guest's flows.
func (s *Sender) Sent(flows []egress.Flow, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := map[netip.Addr]bool{}
	for _, f := range flows {
		if f.Verdict != egress.Allowed && f.Verdict != egress.Throttled || f.Origin == egress.FromWatch {
			continue
		}
		if s.left = now; f.Origin != egress.FromGuest && f.Origin != egress.FromRelay {
			continue
		}
		if s.sent = now; f.First.After(s.started) {
			s.started = time.Time{}
		}
		if addr := f.Target.Addr(); !seen[addr] {
			seen[addr] = true
			s.noteLane(addr, now)
		}
	}
}

func (s *Sender) noteLane(addr netip.Addr, now time.Time) {
	if l, ok := s.lanes.of(addr); ok {
		if s.on == nil {
			s.on = map[lane]time.Time{}
		}
		s.on[l] = now
	}
}

// Quiet reports whether nothing has lately left the guest's network.
func (s *Sender) Quiet(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.Sub(s.left) >= sendingFor
}

// A Use is the caps that a guest has a part of.
type Use struct {
	lanes             Lanes
	starting, sending bool
	on                map[lane]time.Time
}

// Use returns what the guest is using. Busy says that it has a command.
func (s *Sender) Use(busy bool, now time.Time) Use {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.on, func(_ lane, at time.Time) bool { return now.Sub(at) >= sendingFor })
	return Use{s.lanes, busy && now.Sub(s.started) < startingFor, now.Sub(s.sent) < sendingFor, maps.Clone(s.on)}
}

// Any reports whether it has a part of any cap.
func (u Use) Any() bool { return u.starting || u.sending }

// Sending reports whether its packets have lately been seen.
func (u Use) Sending() bool { return u.sending }

func (u Use) has(l lane) bool { return u.starting || !u.on[l].IsZero() }

// Pace returns the guest's pace, beside the other guests that have a part of any cap.
func (u Use) Pace(caps egress.Caps, others []Use) vm.Pace {
	all := append([]Use{u}, others...)
	users, starting := map[lane]int{}, 0
	for _, each := range all {
		if each.starting {
			starting++
			continue
		}
		for l := range each.on {
			users[l]++
		}
	}
	rate := func(l lane, among int) float64 {
		return float64(l.cap) * cmp.Or(caps.TargetShare, 1) * targetShare / float64(among)
	}

	var p vm.Pace
	for _, l := range u.lanes {
		// The others make no room on a lane until they hear of its use. This part of
		// it is a power of two, so that it seldom changes.
		among := 1 << bits.Len(uint(len(others)))
		if u.has(l) {
			among = users[l] + starting
		}
		p.Lanes = append(p.Lanes, vm.Lane{Addresses: l.Addresses, Packets: rate(l, among)})
	}

	// A guest that slow targets hold back leaves the rest of its part to the others.
	whole := float64(caps.PacketsPerSecond) * wholeShare
	needs := make([]float64, len(all))
	for i, each := range all {
		if needs[i] = math.Inf(1); each.starting || len(each.on) == 0 {
			continue
		}
		var most int64
		for l := range each.on {
			most += int64(math.Ceil(rate(l, users[l])))
		}
		needs[i] = max(2*float64(most), whole/float64(4*len(all)))
	}
	// Zero would mean no limit.
	p.Packets = max(min(caps.PacketsPerSecond, 1), int64(fairPart(whole, needs)))
	p.Bytes = max(min(caps.BytesPerSecond, 1), int64(float64(caps.BytesPerSecond)*wholeShare/float64(len(all))))
	return p
}

// fairPart returns what the first of several needs gets of a whole. None gets more
// than it needs while another gets less, and what is then left is divided evenly.
func fairPart(whole float64, needs []float64) float64 {
	own := needs[0]
	for i, need := range slices.Sorted(slices.Values(needs)) {
		if even := whole / float64(len(needs)-i); need >= even {
			return min(own, even)
		}
		whole -= need
	}
	return own + whole/float64(len(needs))
}
