package worker

import (
	"sync"
	"time"

	"engage/egress"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// terms are a grant, and when it runs out by this host's monotonic clock.
type terms struct {
	wire.Grant
	until time.Time
}

// sending reports whether the terms let traffic out now.
func (t terms) sending() bool { return t.Share > 0 && time.Now().Before(t.until) }

// caps returns the worker's share of the scope's limits.
func (t terms) caps(limits scope.Limits) egress.Caps {
	// A share never rounds down to zero, which would mean no cap at all.
	part := func(whole int64) int64 {
		return max(min(whole, 1), int64(float64(whole)*float64(t.Share)/wire.WholeShare))
	}
	caps := egress.CapsOf(limits)
	caps.PacketsPerSecond, caps.PerTargetPacketsPerSecond = part(caps.PacketsPerSecond), part(caps.PerTargetPacketsPerSecond)
	caps.BytesPerSecond = part(caps.BytesPerSecond)
	if caps.RemainingBytes != nil {
		caps.RemainingBytes, caps.Allotment = new(part(max(limits.TotalEgressBytes-t.BytesSent, 0))), int(t.Epoch)
	}
	return caps
}

// An authority is what the worker may do for one engagement.
type authority struct {
	terms terms // under Worker.mu

	loading  sync.Mutex
	revision *revision
}

// leaseSlack covers the time that a lease takes to reach the kernel, so that
// none outlasts the moment at which the server counts its authority as over.
const leaseSlack = 500 * time.Millisecond

// accept takes a grant that was asked for at the given time, unless a later
// one has overtaken it. Counting from the question and not from the answer
// means that no delay on the way can stretch it.
func (w *Worker) accept(grant wire.Grant, asked time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := w.authorities[grant.Engagement]
	if a == nil {
		a = &authority{}
		w.authorities[grant.Engagement] = a
	}
	if grant.Serial <= a.terms.Serial {
		return
	}
	a.terms = terms{grant, asked.Add(min(grant.For, wire.Authority-leaseSlack))}
	for _, b := range w.boxes {
		if b.engagement == grant.Engagement {
			signal(b.wake)
		}
	}
}

// bind returns the terms that a box must obey now. From then on no change is
// confirmed to the server until this box obeys it.
func (w *Worker) bind(b *box) (terms, *authority) {
	w.mu.Lock()
	defer w.mu.Unlock()
	b.bound = true
	if a := w.authorities[b.engagement]; a != nil {
		return a.terms, a
	}
	return terms{}, nil
}

// obeyed notes that a box's network holds to these terms, and has the server
// told at once if it may be waiting for that.
func (w *Worker) obeyed(b *box, t terms) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.Epoch != b.obeys.Epoch || t.Share != b.obeys.Share {
		w.kick()
	}
	b.obeys = t.Grant
}

// unbind says that a box will never send again.
func (w *Worker) unbind(b *box) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.authorities[b.engagement]; a != nil && b.bound && a.terms.Epoch != b.obeys.Epoch {
		w.kick()
	}
	b.bound = false
}

// applied returns, for each engagement, the latest grant that all of its
// boxes obey. It forgets the engagements that have no box left.
func (w *Worker) applied() (list []wire.Applied, leaving bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, a := range w.authorities {
		applied, used := wire.Applied{Engagement: id, Serial: a.terms.Serial, Epoch: a.terms.Epoch}, false
		for _, b := range w.boxes {
			// A box that is still claiming may bring an older grant, which the serial must refuse.
			used = used || b.engagement == id || b.engagement == ""
			if b.engagement == id && b.bound {
				applied.Serial, applied.Epoch = min(applied.Serial, b.obeys.Serial), min(applied.Epoch, b.obeys.Epoch)
			}
		}
		if list = append(list, applied); !used {
			delete(w.authorities, id)
		}
	}
	return list, w.leaving
}
