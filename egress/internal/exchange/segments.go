package exchange

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// A Segment is a TCP packet of one of the guest's connections.
type Segment struct {
	Time      time.Time
	Near, Far netip.AddrPort
	// Sent says that it goes from Near to Far.
	Sent          bool
	Seq, Ack      uint32
	SYN, FIN, RST bool
	Data          []byte
}

// Limits on what is kept for one guest.
const (
	maxStreams = 1 << 14
	// maxEarly is for all the segments that wait for one that was lost, and mostEarly for those of one direction.
	maxEarly, mostEarly = 32 << 20, 2048
	idleTime            = 10 * time.Minute
	// An ended connection is remembered, so that what is sent again is not taken for a new one.
	endedTime = 5 * time.Second
	// bulk is how much a connection that cannot be read carries before it is worth leaving out.
	bulk = 64 << 10
)

// Streams puts the segments of a guest's connections in order, and reads them. It is not safe for concurrent use.
type Streams struct {
	Listener *Listener
	// Mute says that the segments of a connection are, or are no longer, of no use, but for those with SYN, FIN or RST.
	Mute func(near, far netip.AddrPort, muted bool)

	all   map[[2]netip.AddrPort]*stream
	early int
}

type stream struct {
	*Conversation
	sent, received direction
	first          uint32 // of what was sent
	last           time.Time
	ended, muted   bool
	unread         int
}

type direction struct {
	next  uint32
	early []Segment // in order
}

// Take reads a segment, whose data it does not keep. One that is not worth reading only counts towards Mute.
func (ss *Streams) Take(g Segment, worthReading bool) {
	key := [2]netip.AddrPort{g.Near, g.Far}
	s := ss.all[key]
	if g.SYN {
		if s != nil && (g.Sent || g.Ack != s.first) { // the ports are used anew
			ss.forget(key, s)
		}
		return
	}
	if s == nil {
		if s = ss.begin(key, g, worthReading); s == nil {
			return
		}
	}
	if s.ended {
		return
	}
	if s.last = g.Time; !s.Idle() {
		ss.order(s, g)
	} else if s.unread += len(g.Data); s.unread > bulk && !s.muted {
		s.muted = true
		ss.Mute(g.Near, g.Far, true)
	}
	if g.RST || g.FIN && s.Idle() {
		ss.end(key, s)
	}
}

func (ss *Streams) begin(key [2]netip.AddrPort, g Segment, worthReading bool) *stream {
	if len(g.Data) == 0 || g.RST {
		return nil
	}
	if len(ss.all) >= maxStreams {
		ss.makeRoom()
	}
	s := &stream{Conversation: ss.Listener.Begin(ByWire, g.Far, "", false), first: g.Seq}
	s.sent.next, s.received.next = g.Seq, g.Ack
	if !g.Sent || !worthReading { // in HTTP the client speaks first
		s.End(g.Time)
	}
	if ss.all == nil {
		ss.all = map[[2]netip.AddrPort]*stream{}
	}
	ss.all[key] = s
	return s
}

// makeRoom forgets the older half.
func (ss *Streams) makeRoom() {
	times := make([]time.Time, 0, len(ss.all))
	for _, s := range ss.all {
		times = append(times, s.last)
	}
	slices.SortFunc(times, time.Time.Compare)
	for key, s := range ss.all {
		if !s.last.After(times[len(times)/2]) {
			if len(s.open) > 0 && s.web {
				s.Abandon(s.last, "the guest had too many connections open, so the rest of this one was not read")
			}
			ss.forget(key, s)
		}
	}
}

// order reads what has become contiguous, and keeps what has come early.
func (ss *Streams) order(s *stream, g Segment) {
	d := &s.received
	if g.Sent {
		d = &s.sent
	}
	if !s.read(d, g) {
		g.Data = bytes.Clone(g.Data)
		at, _ := slices.BinarySearchFunc(d.early, g, func(a, b Segment) int { return cmp.Compare(a.Seq-d.next, b.Seq-d.next) })
		d.early, ss.early = slices.Insert(d.early, at, g), ss.early+len(g.Data)
	}
	for len(d.early) > 0 {
		if d.early[0].Time = g.Time; !s.read(d, d.early[0]) {
			break
		}
		ss.early -= len(d.early[0].Data)
		d.early[0], d.early = Segment{}, d.early[1:]
	}
	if len(d.early) > mostEarly || len(d.early) > 0 && ss.early > maxEarly {
		ss.giveUp(s)
	}
}

// read reports false for a segment that has to wait for those before it.
func (s *stream) read(d *direction, g Segment) bool {
	ahead := int64(int32(g.Seq - d.next))
	if ahead > 0 && (len(g.Data) > 0 || g.FIN) {
		if !s.Missed(g.Sent, ahead) {
			return false
		}
		d.next, ahead = g.Seq, 0
	}
	if fresh := g.Data[min(max(-ahead, 0), int64(len(g.Data))):]; g.Sent {
		s.Sent(g.Time, fresh)
		d.next += uint32(len(fresh))
	} else {
		s.Received(g.Time, fresh)
		d.next += uint32(len(fresh))
	}
	if g.FIN && !g.Sent {
		s.Closed(g.Time)
	}
	return true
}

// giveUp drops the segments that wait, and says so.
func (ss *Streams) giveUp(s *stream) {
	early := slices.Concat(s.sent.early, s.received.early)
	if len(early) == 0 {
		return
	}
	for _, g := range early {
		ss.early -= len(g.Data)
	}
	if s.sent.early, s.received.early = nil, nil; s.web && !s.Idle() {
		s.Abandon(s.last, "some of its packets were missed, so the rest of the connection was not read")
	}
	s.End(s.last)
}

func (ss *Streams) end(key [2]netip.AddrPort, s *stream) {
	ss.giveUp(s)
	s.End(s.last)
	if s.muted {
		ss.Mute(key[0], key[1], false)
	}
	s.ended, s.muted = true, false
}

func (ss *Streams) forget(key [2]netip.AddrPort, s *stream) {
	ss.end(key, s)
	delete(ss.all, key)
}

// Tick reports the answers that have gone on for long, and forgets the connections that are over.
func (ss *Streams) Tick(now time.Time) {
	for key, s := range ss.all {
		if quiet := now.Sub(s.last); quiet > idleTime || s.ended && quiet > endedTime {
			ss.forget(key, s)
		} else {
			s.Tick(now)
		}
	}
}

// End reports all that is still open.
func (ss *Streams) End() {
	for key, s := range ss.all {
		ss.forget(key, s)
	}
}
