package egress

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress/internal/netns"
	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/ruleset"
)

// A recorder turns the kernel's log of a network's packets into batches.
type recorder struct {
	readers sync.WaitGroup
	beat    atomic.Pointer[heartbeat]
	wire    wire

	mu      sync.Mutex
	sources [2]*source // at inVM and inHub
	hub     *hub
	seat    ruleset.Seat
	states  []*ruleState // the newest first
	settled time.Time
	tally
	requested requested
	probes    map[uint16]*probeTrace // by their own port
	counters  Counters               // at the last cut
	sealed    bool

	queueMu sync.Mutex
	queue   []Batch // cut, and not yet taken

	sendMu sync.Mutex
	sink   Sink

	recordMu sync.Mutex
	path     string
	record   networkRecord
}

// What leaves is counted in the hub, once it has passed the caps. All else ends in the VM's namespace.
const inVM, inHub = 0, 1

// A source is one table's counters, and the log of the packets that they count.
type source struct {
	log   *observe.Log
	rules *nft.Conn
	table string

	counters map[string]nft.Counter // at the last cut
	// By verdict: the entries that were tallied, and those that never came.
	taken, lost map[string]uint64
	overflows   uint32
	// early holds entries that came during a cut but are not in its counters.
	early []observe.Entry
	// pieces are the first fragments of recent packets, which alone have ports.
	pieces [16]observe.Packet
}

func newRecorder(path string, sink Sink) *recorder {
	r := &recorder{path: path, sink: sink, states: []*ruleState{{}}, tally: newTally(), record: networkRecord{Version: recordVersion}}
	r.beat.Store(&heartbeat{at: time.Now()})
	return r
}

// note changes the network's record on disk.
func (r *recorder) note(change func(*networkRecord)) error {
	r.recordMu.Lock()
	defer r.recordMu.Unlock()
	change(&r.record)
	return writeRecord(r.path, r.record)
}

func (r *recorder) noted() networkRecord {
	r.recordMu.Lock()
	defer r.recordMu.Unlock()
	return r.record
}

func (r *recorder) attach(where int, ns *netns.Namespace, rules *nft.Conn, table string, group uint16) error {
	log, err := observe.OpenLog(ns, group)
	if err != nil {
		return err
	}
	s := &source{log: log, rules: rules, table: table, taken: map[string]uint64{}, lost: map[string]uint64{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources[where] = s
	r.readers.Go(func() {
		for log.Wait() == nil {
			r.mu.Lock()
			_, _ = log.Read(func(e observe.Entry) { r.take(s, e) }) // the next cut meets the same error
			r.mu.Unlock()
		}
	})
	return nil
}

func (r *recorder) attachHub(h *hub, seat ruleset.Seat) error {
	r.mu.Lock()
	r.hub, r.seat = h, seat
	r.mu.Unlock()
	return r.attach(inHub, h.ns, h.rules, seat.Name(), uint16(seat.Number))
}

// detachHub carries the seat's counters over, before its table is removed.
func (r *recorder) detachHub() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var counted Counters
	if s := r.sources[inHub]; s != nil {
		if err := r.cutLocked(ifNews); err != nil {
			return err
		}
		s.log.Close()
		counted = s.total()
	}
	r.sources[inHub], r.hub = nil, nil
	return r.note(func(n *networkRecord) { n.Carried, n.Hub, n.Seat = n.Carried.Plus(counted), "", ruleset.Seat{} })
}

func (r *recorder) close() {
	if s := r.wire.segments; s != nil {
		r.readers.Go(s.Close) // the kernel takes a while over each packet socket
	}
	r.mu.Lock()
	for _, s := range r.sources {
		if s != nil {
			s.log.Close()
		}
	}
	r.requested.close()
	r.mu.Unlock()
	r.readers.Wait()
}

func (s *source) read() (map[string]nft.Counter, error) {
	counters, err := s.rules.Counters(s.table)
	if _, ok := counters[ruleset.Allowed]; err == nil && !ok {
		err = errors.New("they are gone")
	}
	if err != nil {
		return nil, fmt.Errorf("read the kernel's counters: %w", err)
	}
	return counters, nil
}

func (s *source) total() (c Counters) {
	for _, v := range verdicts {
		c.add(v, Count(s.counters[string(v)]))
		c.add(v, Count(s.counters[string(v)+ruleset.Unlogged]))
	}
	return c
}

// catchUp reads the counters, and tallies exactly the packets that they count,
// even while more are passing. It reports how many of those never came.
func (r *recorder) catchUp(s *source) (lost uint64, err error) {
	counters, err := s.read()
	if err != nil {
		return 0, err
	}
	missing := func(v string) uint64 { return counters[v].Packets - min(counters[v].Packets, s.taken[v]+s.lost[v]) }
	// Whatever was counted has been logged, so once the kernel's delay is long
	// past, an empty socket or a later entry means that the rest is lost.
	// On a loaded machine that delay can be long, so loss is believed late
	// unless the socket has overflowed.
	patience, overflows := 200*observe.Delay, s.log.Overflows()
	if overflows != s.overflows {
		patience, s.overflows = 20*observe.Delay, overflows
	}
	deadline, later := time.Now().Add(patience), false
	for !later && missing(ruleset.Allowed)+missing(ruleset.Blocked)+missing(ruleset.Throttled)+missing(ruleset.Shut) > 0 {
		overdue := time.Now().After(deadline)
		more, err := s.log.Read(func(e observe.Entry) {
			if later = later || e.Time.After(deadline) && len(s.early) > 0; missing(e.Prefix) > 0 {
				r.take(s, e)
			} else {
				s.early = append(s.early, e)
			}
		})
		if err != nil {
			return 0, fmt.Errorf("read the packet log: %w", err)
		}
		if !more && overdue {
			break
		}
		if !more {
			time.Sleep(observe.Delay / 4)
		}
	}
	for _, v := range verdicts {
		name := string(v)
		lost += missing(name)
		s.lost[name] = counters[name].Packets - min(counters[name].Packets, s.taken[name])
		if d := Count(counters[name+ruleset.Unlogged]).less(Count(s.counters[name+ruleset.Unlogged])); d.Packets > 0 {
			r.sum(summaryKey{v, 0}, r.began, time.Now(), d)
		}
	}
	s.counters = counters
	return lost, nil
}

// skipUnlogged starts the sources from their present counters. How much of these
// an earlier process has reported is unknown, and counting twice would hide a gap.
func (r *recorder) skipUnlogged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sources {
		if s == nil || s.counters != nil {
			continue
		}
		s.counters, _ = s.read() // the next cut meets the same error
		for name, c := range s.counters {
			s.lost[name] = c.Packets - min(c.Packets, s.taken[name])
		}
	}
}

// resume reports what an adopted network counted while nobody kept its record.
func (r *recorder) resume() error {
	r.skipUnlogged()
	if err := r.cut(ifNews); err != nil {
		return err
	}
	recorded := r.noted().Recorded
	r.queueMu.Lock()
	for _, b := range r.queue {
		recorded = recorded.Plus(b.Recorded())
	}
	r.queueMu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if have, want := recorded.Packets(), r.counters.Packets(); have < want {
		r.events = append(r.events, Event{time.Now(), Gap, "the worker was not running", want - have})
	}
	return nil
}

// consider adds rules that are about to be installed to those that may have judged a packet.
func (r *recorder) consider(state *ruleState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.states, r.settled = append([]*ruleState{state}, r.states...), time.Time{}
}

// commit says that the last rules are in, so the others will soon judge no more.
func (r *recorder) commit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settled = time.Now()
}
