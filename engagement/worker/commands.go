package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/record"
	"engage/vm"
)

// commands are the runs of one VM whose end is not yet in the spool.
type commands struct {
	vm *instance
	// running counts the goroutines of runs.
	running sync.WaitGroup
	// ready says that commands may start: the guest runs and has a lease.
	ready atomic.Bool

	mu   sync.Mutex
	runs map[string]*run
	// collected holds the files of the output folder that a run has taken.
	collected map[vm.File]bool
	// frozen is since when their clocks stand still.
	frozen time.Time
}

// save makes a change under the lock, and writes the VM's record.
func (c *commands) save(change func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	return c.vm.record.Save(func(rec *record.VM) {
		rec.Order, rec.Frozen, rec.Runs = c.vm.order, c.frozen, nil
		for _, r := range c.runs {
			if r.claimed {
				rec.Runs = append(rec.Runs, r.Run)
			}
		}
	})
}

// note is save for a change whose loss would cost only detail after a crash.
func (c *commands) note(change func()) { c.vm.warn("write the VM's record", c.save(change)) }

// add registers a run. The caller starts its goroutine.
func (c *commands) add(rec record.Run, claimed bool) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addLocked(rec, claimed)
}

func (c *commands) addLocked(rec record.Run, claimed bool) *run {
	r := &run{vm: c.vm, Run: rec, claimed: claimed, added: time.Now()}
	r.ctx, r.stop = context.WithCancelCause(c.vm.ctx)
	c.runs[rec.Order.ID] = r
	return r
}

// reserve registers a run that is about to be claimed in a VM that stays, and
// counts its goroutine. It returns nil if the VM has that run, or takes none.
func (c *commands) reserve(id string) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.vm.record.Stage() != record.Started || !c.vm.order.Kept || c.runs[id] != nil || c.vm.ctx.Err() != nil {
		return nil
	}
	c.running.Add(1)
	return c.addLocked(record.Run{Order: wire.RunOrder{ID: id}}, false)
}

// win gives a registered run the order that its claim brought.
func (c *commands) win(r *run, order wire.RunOrder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.Order, r.claimed = order, true
}

func (c *commands) drop(r *run) {
	r.stop(nil)
	c.note(func() { delete(c.runs, r.Order.ID) })
}

// ids names the runs, claimed or not.
func (c *commands) ids() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.runs))
}

// active returns the runs that are claimed.
func (c *commands) active() []*run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.runs)), func(r *run) bool { return !r.claimed })
}

// count returns how many commands may have a process in the guest, and how many of those are to end.
func (c *commands) count() (live, dying int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.runs {
		if r.exited.Load() || r.Began.IsZero() && r.Order.Continues == "" {
			continue
		}
		if live++; r.ctx.Err() != nil {
			dying++
		}
	}
	return live, dying
}

// underWay reports whether a run has begun, and is neither over nor being ended.
func (c *commands) underWay() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(c.runs)), func(r *run) bool { return !r.Began.IsZero() && r.ctx.Err() == nil })
}

// addCondition notes a condition on every run that has begun.
func (c *commands) addCondition(condition engagement.Condition) {
	c.mu.Lock()
	news := false
	for _, r := range c.runs {
		if !r.Began.IsZero() && !slices.Contains(r.Conditions, condition) {
			r.Conditions, news = append(r.Conditions, condition), true
		}
	}
	if c.mu.Unlock(); news {
		c.note(func() {})
	}
}

// attribution returns what names the run behind traffic last seen at some
// time: the only one that had begun by then, or none. The record is flushed
// before a run leaves the VM, so no earlier run can have a claim.
func (c *commands) attribution() func(time.Time) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := map[string]time.Time{}
	for id, r := range c.runs {
		if !r.Began.IsZero() {
			began[id] = r.Began
		}
	}
	return func(last time.Time) (run string) {
		for id, at := range began {
			if at.After(last) {
				continue
			}
			if run != "" {
				return ""
			}
			run = id
		}
		return run
	}
}

// stopClocks halts the runs' timeouts, and reports whether they were running.
func (c *commands) stopClocks() (stopped bool) {
	c.note(func() {
		if stopped = c.frozen.IsZero(); stopped {
			c.frozen = time.Now()
		}
	})
	return stopped
}

// startClocks undoes stopClocks, and returns for how long they stood.
func (c *commands) startClocks() (pause time.Duration) {
	if c.frozen.IsZero() { // only the caller's goroutine writes it
		return 0
	}
	c.note(func() {
		pause, c.frozen = time.Since(c.frozen), time.Time{}
		for _, r := range c.runs {
			if !r.Deadline.IsZero() {
				r.Deadline = r.Deadline.Add(pause)
			}
		}
	})
	return pause
}

// timeLeft returns how long it is at least until a run's timeout.
func (c *commands) timeLeft(r *run) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.frozen.IsZero() {
		return max(r.Deadline.Sub(c.frozen), 100*time.Millisecond)
	}
	return time.Until(r.Deadline)
}

// waiting returns for how long a run has been waiting to begin.
func (c *commands) waiting(r *run) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !r.Began.IsZero() {
		return 0
	}
	return time.Since(r.added)
}
