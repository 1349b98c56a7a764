package egress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"engage/internal/sleep"
)

// A cutting says when a cut makes a batch.
type cutting int

const (
	ifNews cutting = iota
	always
	final
)

// A batch has at most this many flows, queries or requests.
const batchFlows, batchQueries, batchRequests = 1000, 100, 500

// cut queues all that has happened, with the counters that it adds up to.
func (r *recorder) cut(when cutting) error {
	r.wire.catchUp(when == final)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cutLocked(when)
}

func (r *recorder) cutLocked(when cutting) error {
	if r.sealed {
		return nil
	}
	counters := r.noted().Carried.Plus(r.noted().Tools)
	for _, s := range r.sources {
		if s == nil {
			continue
		}
		defer func() {
			for _, e := range s.early {
				r.take(s, e)
			}
			s.early = nil
		}()
		lost, err := r.catchUp(s)
		if err != nil {
			return err
		} else if lost > 0 {
			r.events = append(r.events, Event{time.Now(), Gap, "the kernel's packet log overflowed", lost})
		}
		counters = counters.Plus(s.total())
	}
	b := r.harvest()
	news := counters != r.counters || len(b.Flows)+len(b.Summaries)+len(b.Queries)+len(b.Events)+len(b.Requests) > 0 || b.OmittedQueries+b.OmittedRequests > 0
	b.Counters, b.Final = counters, when == final
	r.counters, r.sealed = counters, b.Final
	if news || when != ifNews {
		r.queueMu.Lock()
		defer r.queueMu.Unlock()
		r.queue = append(r.queue, split(b)...)
	}
	return nil
}

// split keeps the sum true at each part: its counters leave out the flows of the parts after it.
func split(b Batch) []Batch {
	var parts []Batch
	for {
		rest := Batch{Time: b.Time, Counters: b.Counters}
		flows, queries := max(len(b.Flows)-batchFlows, 0), max(len(b.Queries)-batchQueries, 0)
		requests := max(len(b.Requests)-batchRequests, 0)
		if flows+queries+requests > 0 {
			rest.Requests, b.Requests = b.Requests[:requests:requests], b.Requests[requests:]
			rest.Flows, b.Flows = b.Flows[:flows:flows], b.Flows[flows:]
			rest.Queries, b.Queries = b.Queries[:queries:queries], b.Queries[queries:]
		}
		if parts = append(parts, b); flows+queries+requests == 0 {
			slices.Reverse(parts)
			return parts
		}
		later := b.Recorded()
		for _, v := range verdicts {
			*rest.Counters.of(v) = rest.Counters.of(v).less(*later.of(v))
		}
		b = rest
	}
}

// deliver hands the queue to the sink, in order.
func (r *recorder) deliver() error {
	r.sendMu.Lock()
	defer r.sendMu.Unlock()
	var taken Counters
	var err error
	for err == nil {
		r.queueMu.Lock()
		queue := r.queue
		r.queueMu.Unlock()
		if len(queue) == 0 {
			break
		}
		if err = r.sink(queue[0]); err != nil {
			err = fmt.Errorf("its evidence was refused: %w", err)
		} else {
			taken = taken.Plus(queue[0].Recorded())
			r.queueMu.Lock()
			r.queue[0], r.queue = Batch{}, r.queue[1:]
			r.queueMu.Unlock()
		}
		r.beat.Store(&heartbeat{time.Now(), err})
	}
	if taken != (Counters{}) {
		err = errors.Join(err, r.note(func(n *networkRecord) { n.Recorded = n.Recorded.Plus(taken) }))
	}
	return err
}

// A heartbeat is when the recorder last made progress, or failed to.
type heartbeat struct {
	at  time.Time
	err error
}

func (r *recorder) run(ctx context.Context) {
	for range sleep.Every(ctx, time.Second) {
		// While the sink refuses, packets go on adding to the flows that are open.
		err := r.deliver()
		if err == nil {
			err = errors.Join(r.cut(ifNews), r.deliver())
		}
		r.beat.Store(&heartbeat{time.Now(), err})
	}
}

// healthy says why the record is not being kept, if it is not.
func (r *recorder) healthy() error {
	beat := r.beat.Load()
	if beat.err == nil && time.Since(beat.at) > 4*time.Second {
		return fmt.Errorf("its recorder has been stuck for %s", time.Since(beat.at).Round(time.Second))
	}
	return beat.err
}
