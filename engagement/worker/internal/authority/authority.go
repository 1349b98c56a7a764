// Package authority keeps what a worker may send, and until when.
//
// It is a state machine with its clock handed in. A Table takes the server's grants, and
// each VM is a Holder in it, which is
//
//	claiming   from Join: its engagement is not known yet
//	idle       from Belong, and after Unbind: it has no lease
//	bound      from Bind: it may have a lease, so no grant is confirmed before it follows it
package authority

import (
	"sync"
	"time"

	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/wait"
)

// A Clock returns the time since some fixed moment. It never goes back.
type Clock func() time.Duration

// Terms are a grant, and when it runs out. The zero Terms allow nothing.
type Terms struct {
	wire.Grant
	asked, until time.Duration
	now          Clock
	expired      bool // its VMs have been woken for that
}

// Known reports whether the server has been heard from.
func (t Terms) Known() bool { return t.now != nil }

// Stale reports whether the server has not renewed the terms in time.
func (t Terms) Stale() bool { return t.Known() && t.now() >= t.asked+longest }

// Withheld returns the terms with no time to send.
func (t Terms) Withheld() Terms {
	t.until = 0
	return t
}

// Left returns for how long from now the terms let traffic out.
func (t Terms) Left() time.Duration {
	if t.Share <= 0 {
		return 0
	}
	return max(t.until-t.now(), 0)
}

// A Table is a worker's authority over all of its engagements. It is safe for concurrent use.
type Table struct {
	now     Clock
	confirm func()

	mu      sync.Mutex
	terms   map[string]Terms // by engagement
	holders map[*Holder]bool
}

// New returns an empty table, which calls confirm when the server may be waiting for Applied.
func New(now Clock, confirm func()) *Table {
	return &Table{now: now, confirm: confirm, terms: map[string]Terms{}, holders: map[*Holder]bool{}}
}

// longest leaves time for a lease to reach the kernel, so that none outlasts
// the moment at which the server counts its authority as over.
const longest = wire.Authority - 500*time.Millisecond

// A Question is one request to the server. Its grants count from when it was
// asked, so that no delay on the way can stretch them.
type Question struct {
	table *Table
	asked time.Duration
}

// Ask is called before each request whose answer may hold a grant.
func (t *Table) Ask() Question { return Question{t, t.now()} }

// Accept takes a grant from the answer to a beat, after the orders that came with it.
func (q Question) Accept(grant wire.Grant) {
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	q.accept(grant)
}

// AcceptClaim takes the grant that came with a job. Unlike a beat it does not
// say what was ended while the engagement's VMs were shut, so it opens none of them.
func (q Question) AcceptClaim(grant wire.Grant) {
	t := q.table
	t.mu.Lock()
	defer t.mu.Unlock()
	for h := range t.holders {
		if h.engagement == grant.Engagement && h.bound && t.terms[h.engagement].Left() == 0 {
			grant.For = 0
			t.confirm()
		}
	}
	q.accept(grant)
}

func (q Question) accept(grant wire.Grant) {
	t, old := q.table, q.table.terms[grant.Engagement]
	if grant.Serial <= old.Serial {
		return // a later one has overtaken it
	}
	next := Terms{Grant: grant, until: q.asked + min(grant.For, longest), asked: max(q.asked, old.asked), now: t.now}
	if grant.For > 0 && grant.Epoch == old.Epoch {
		next.until = max(next.until, old.until) // a slow answer takes nothing back that still holds
	}
	t.terms[grant.Engagement] = next
	t.wake(grant.Engagement)
}

func (t *Table) wake(engagement string) {
	for h := range t.holders {
		if h.engagement == engagement {
			wait.Signal(h.Changed)
		}
	}
}

// Expire wakes the VMs whose terms have gone stale since the last call.
func (t *Table) Expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, terms := range t.terms {
		if terms.Stale() && !terms.expired {
			terms.expired = true
			t.terms[id] = terms
			t.wake(id)
		}
	}
}

// Applied returns, for each engagement, the latest grant that all of its VMs
// follow. It forgets the engagements that have no VM left.
func (t *Table) Applied() (list []wire.Applied) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, terms := range t.terms {
		applied, used := wire.Applied{Engagement: id, Serial: terms.Serial, Epoch: terms.Epoch}, false
		for h := range t.holders {
			// A VM that is still claiming may bring an older grant, which the serial must refuse.
			used = used || h.engagement == id || h.engagement == ""
			if h.engagement == id && h.bound {
				applied.Serial, applied.Epoch = min(applied.Serial, h.follows.Serial), min(applied.Epoch, h.follows.Epoch)
			}
		}
		if list = append(list, applied); !used {
			delete(t.terms, id)
		}
	}
	return list
}

// A Holder is one VM's place in a table.
type Holder struct {
	// Changed has a value when there are new terms.
	Changed chan struct{}

	table      *Table
	engagement string
	bound      bool
	follows    wire.Grant
}

// Join adds a VM that is about to be claimed or adopted.
func (t *Table) Join() *Holder {
	h := &Holder{Changed: make(chan struct{}, 1), table: t}
	defer h.lock()()
	t.holders[h] = true
	return h
}

func (h *Holder) lock() (unlock func()) {
	h.table.mu.Lock()
	return h.table.mu.Unlock
}

// Belong names the VM's engagement.
func (h *Holder) Belong(engagement string) {
	defer h.lock()()
	h.engagement = engagement
}

// Bind returns the terms that the VM must follow now.
func (h *Holder) Bind() Terms {
	defer h.lock()()
	h.bound = true
	return h.table.terms[h.engagement]
}

// Follow says that the VM's network holds to these terms.
func (h *Holder) Follow(t Terms) {
	defer h.lock()()
	if t.Epoch != h.follows.Epoch || t.Share != h.follows.Share {
		h.table.confirm()
	}
	h.follows = t.Grant
}

// Unbind says that the VM has no lease, and gets none before it binds again.
func (h *Holder) Unbind() {
	defer h.lock()()
	if h.bound && h.table.terms[h.engagement].Epoch != h.follows.Epoch {
		h.table.confirm()
	}
	h.bound = false
}

// Leave removes a VM of which nothing is left.
func (h *Holder) Leave() {
	defer h.lock()()
	delete(h.table.holders, h)
}
