package egress

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"engage/egress/internal/exchange"
	"engage/egress/internal/netns"
	"engage/egress/internal/observe"
	"engage/egress/internal/ruleset"
	"engage/scope"
)

// A wire reads the guest's requests from a copy of what the rules let out and
// in. It answers nothing and delays nothing, so no scanner can tell that it is there.
type wire struct {
	exchange.Listener
	// revision is the last that was applied.
	revision atomic.Pointer[Revision]

	mu       sync.Mutex // taken before recorder.mu
	segments *observe.Segments
	streams  exchange.Streams
}

// verbatim is the Redactor of a network that has no secrets.
type verbatim struct{}

func (verbatim) Text(text string) string      { return text }
func (verbatim) Reader(r io.Reader) io.Reader { return r }

func (r *recorder) openWire(ns *netns.Namespace) (err error) {
	w := &r.wire
	w.revision.Store(&Revision{Scope: scope.Nothing()})
	w.Header = func() scope.Header { return w.revision.Load().Scope.Header }
	w.Redact = func() Redactor { return cmp.Or[Redactor](w.revision.Load().Redact, verbatim{}) }
	w.Report = r.read
	if w.segments, err = observe.OpenSegments(ns, ruleset.Tap); err != nil {
		return err
	}
	w.streams = exchange.Streams{Listener: &w.Listener, Mute: w.segments.Mute}
	r.readers.Go(func() {
		for w.segments.Wait() == nil {
			const little = 256 << 10
			if w.read() < little {
				time.Sleep(observe.Delay) // to be woken for many at once
			}
		}
	})
	return nil
}

func (w *wire) read() (bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The proxy and the relay record their own.
	return w.segments.Read(func(g exchange.Segment) { w.streams.Take(g, !ruleset.IsOwn(g.Near.Addr())) })
}

// catchUp reports what has been answered by now, and at the end all the rest.
func (w *wire) catchUp(end bool) {
	if w.segments == nil {
		return
	}
	w.read()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.streams.Tick(time.Now()); end {
		w.streams.End()
	}
	if missed := w.segments.Missed(); missed > 0 {
		w.Report(Request{
			Time: time.Now(), Via: exchange.ByWire, Verdict: exchange.Allowed, Code: exchange.NotRead,
			Reason: fmt.Sprintf("%d packets came too fast to read; their flows are on record", missed),
		})
	}
}

// newUnansweredBudget bounds the records that a guest can make with no help from a target, many to a packet.
func newUnansweredBudget() *rate.Limiter { return rate.NewLimiter(1000, 100_000) }

// read notes a request to a target that the guest connected to itself.
func (r *recorder) read(q Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.states[0]
	if q.Revision = state.policy.Revision; state.scope != nil && q.Verdict == exchange.Allowed {
		d, _ := state.decide(&Flow{Protocol: string(scope.TCP), Target: netip.AddrPortFrom(q.Address, q.Port)})
		if q.Code = cmp.Or(q.Code, string(scope.CodeTarget)); d.Allowed {
			q.Line = d.Line
		}
	}
	switch {
	case q.Status > 0 || r.unansweredBudget.Allow():
		r.requests = append(r.requests, q)
	case r.unlisted == nil:
		r.unlisted = &Request{
			Time: q.Time, Via: q.Via, Verdict: exchange.Allowed, Code: exchange.NotRead, Revision: q.Revision,
			Reason: "unanswered or not read, and too many to list",
		}
	default:
		r.unlisted.More++
	}
}
