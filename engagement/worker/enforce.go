package worker

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// rules are what a box's network holds.
type rules struct {
	egress.Revision
	// whole is the engagement's scope, of which Scope may be a narrowing.
	whole *scope.Scope
	// applied is false after a failure, which leaves the network shut.
	applied bool
	// briefed is the revision that the guest's files describe.
	briefed int
	// briefing is closed when the guest has been told of it.
	briefing chan struct{}
	// leased says that the kernel may hold a lease.
	leased  bool
	trouble string
}

// enforce brings the network and the VM into line with the newest terms, and
// renews the lease. It is the only place where a lease is given.
func (b *box) enforce() {
	t, a := b.w.bind(b)
	var err error
	leased := t.sending()
	if leased {
		err = b.applyRules(t, a)
		leased = err == nil
	}
	if leased {
		// An error here may come with a lease, for the guard's own lookups.
		err = b.network.Authorize(t.until)
	} else if b.rules.leased {
		if shutErr := b.network.Shut(); shutErr != nil {
			b.report(shutErr)
			return // unconfirmed, and the lease runs out by itself
		}
	}
	b.rules.leased = leased
	open := leased && err == nil
	b.report(err)
	if a == nil {
		return // adopted, and the server has not been heard from
	}

	if t.State == engagement.Paused {
		b.freeze()
	}
	b.w.obeyed(b, t)
	if t.State == engagement.Open { // in any other state the VM is about to end, which thaws it
		b.thaw()
	}
	b.setReady(open)
	for _, r := range b.activeRuns() {
		switch {
		case t.WindowOpen && err == nil:
		case !t.WindowOpen:
			r.stop(ending{engagement.RunCutShort, "the window closed"})
		case r.waiting() > startPatience:
			r.stop(ending{engagement.RunFailed, "the way out could not be opened: " + err.Error()})
		}
	}
	if open && b.rules.briefed != b.rules.Number {
		b.rules.briefed = b.rules.Number
		b.rebrief(b.rules.Scope)
	}
}

// startPatience is how long a command waits for a guard that will not open.
const startPatience = 15 * time.Second

// report logs why the network is shut, when that changes.
func (b *box) report(err error) {
	trouble := ""
	if err != nil {
		trouble = err.Error()
	}
	if trouble != b.rules.trouble && err != nil {
		b.log.Warn("the network is shut", "error", err)
	}
	b.rules.trouble = trouble
}

// applyRules puts the terms' revision and caps in force, if they are not.
func (b *box) applyRules(t terms, a *authority) error {
	// If the server cannot supply the revision, the old lease runs out meanwhile.
	ctx, cancel := context.WithTimeout(b.ctx, wire.Authority)
	defer cancel()
	rev, err := b.w.revisionOf(ctx, a, t)
	if err != nil {
		return err
	}
	whole := rev.whole
	next := egress.Revision{Engagement: t.Engagement, Number: t.Revision, Scope: b.rules.Scope, Caps: b.rules.Caps, Listeners: b.rules.Listeners}
	if t.Share > 0 {
		next.Caps = t.caps(whole.Limits)
	} else if !b.rules.applied {
		// No lease is given without a share, but the rules are checked all the same.
		next.Caps = egress.CapsOf(whole.Limits)
		next.Caps.RemainingBytes = nil
	}
	if next.Uplink, err = b.w.uplink(cmp.Or(whole.Uplink, scope.HostUplink)); err != nil {
		return err
	}
	if whole != b.rules.whole {
		if next.Scope, err = rev.scopeFor(b.record.Order.Scope); err != nil {
			return err
		}
		next.Listeners = rev.listenersFor(b.record.Order.ID)
	}
	if next.Proxy, err = b.proxyFor(ctx, t, next.Scope); err != nil {
		return err
	}
	old := b.rules
	if old.applied && whole == old.whole && next.Proxy == old.Proxy && reflect.DeepEqual(next.Caps, old.Caps) && reflect.DeepEqual(next.Uplink, old.Uplink) {
		return nil
	}

	began := time.Now()
	b.rules.applied = false
	if err := b.apply(&next); err != nil {
		return err
	}
	b.rules.Revision, b.rules.whole, b.rules.applied = next, whole, true
	if next.Number == old.Number {
		return nil
	}
	if old.Number != 0 {
		b.befall(engagement.WasAmended)
	}
	if err := b.spool.Append(wire.Batch{Applied: &wire.RulesApplied{Revision: next.Number, Began: began.UTC()}}); err != nil {
		b.rules = old
		b.rules.applied = false
		return err
	}
	return nil
}

// apply puts rules in force. A listener whose port the uplink cannot give must
// not cost the VM its way out, so the rules are then tried without listeners.
func (b *box) apply(next *egress.Revision) error {
	err := b.network.Apply(*next)
	if err == nil || len(next.Listeners) == 0 {
		return err
	}
	next.Listeners = nil
	if b.network.Apply(*next) != nil {
		return err
	}
	return b.spool.Append(wire.Batch{Traffic: &wire.Traffic{Notes: []string{"its listeners are not open: " + err.Error()}}})
}

// rebrief tells the guest of a new scope without waiting for it. Each telling
// waits for the one before, so that the files end as the newest has them.
func (b *box) rebrief(sc *scope.Scope) {
	before, done := b.rules.briefing, make(chan struct{})
	b.rules.briefing = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		if err := b.brief(b.ctx, sc); b.ctx.Err() == nil {
			b.warn("tell the guest of the new scope", err)
		}
	}()
}

// brief gives the guest its scope as plain files. Nothing is enforced by them.
func (b *box) brief(ctx context.Context, sc *scope.Scope) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := copyIn(ctx, b.machine, sc.GuestFiles()); err != nil {
		return err
	}
	return b.trustProxy(ctx)
}

func (b *box) setReady(ready bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.ready:
		if !ready {
			b.ready = make(chan struct{})
		}
	default:
		if ready {
			close(b.ready)
		}
	}
}
