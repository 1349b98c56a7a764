// Package authority keeps what a worker may send, and until when.
//
// It is a state machine that does no I/O. A Table takes the server's grants, and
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
	until time.Duration
	now   Clock
}

// Known reports whether the server has been heard from.
func (t Terms) Known() bool { return t.now != nil }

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

// leaseSlack covers the time that a lease takes to reach the kernel, so that
// none outlasts the moment at which the server counts its authority as over.
const leaseSlack = 500 * time.Millisecond

// Asking is called before each question to the server, and returns what takes a
// grant from the answer, unless a later one has overtaken it. Counting from the
// question means that no delay on the way can stretch a grant.
func (t *Table) Asking() (accept func(wire.Grant)) {
	asked := t.now()
	return func(grant wire.Grant) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if grant.Serial <= t.terms[grant.Engagement].Serial {
			return
		}
		t.terms[grant.Engagement] = Terms{grant, asked + min(grant.For, wire.Authority-leaseSlack), t.now}
		for h := range t.holders {
			if h.engagement == grant.Engagement {
				wait.Signal(h.Changed)
			}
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
