package worker

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/spool"
	"engage/vm"
)

// A box is one VM with its network, its runs and its spool. One goroutine
// takes it through its life: claim, start, obey, tear down.
type box struct {
	w   *Worker
	id  string
	dir string
	log *slog.Logger

	// ctx ends, with an ending as its cause, when the VM is to end.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// wake says that there are new terms.
	wake chan struct{}
	// gone is closed when nothing is left of the box.
	gone chan struct{}
	// running counts the goroutines of runs.
	running sync.WaitGroup

	// These are set before the first run starts, and then never change.
	network *egress.Network
	machine *vm.Machine
	// rules belongs to the box's own goroutine.
	rules rules

	vault vault
	proxying

	// Under Worker.mu.
	engagement string
	bound      bool
	obeys      wire.Grant

	mu     sync.Mutex
	record record
	spool  *spool.Spool
	runs   map[string]*run
	// ready is closed while commands may start: the guest runs and has a lease.
	ready chan struct{}
	// collected holds the files of the output folder that a run has taken.
	collected map[vm.File]bool
}

// An ending is why a run or a VM is being ended.
type ending struct {
	state  engagement.RunState
	reason string
}

func (e ending) Error() string { return e.reason }

// endingOf returns why ctx has ended. It reports false if the worker is only
// letting go, so that the next one is to adopt what ctx was for.
func endingOf(ctx context.Context) (ending, bool) { return errors.AsType[ending](context.Cause(ctx)) }

// newBox registers a box. The caller holds w.mu.
func (w *Worker) newBox(id string) *box {
	b := &box{
		w: w, id: id, dir: filepath.Join(w.boxesDir(), id),
		wake: make(chan struct{}, 1), gone: make(chan struct{}), ready: make(chan struct{}),
		record: record{Stage: claimed}, runs: map[string]*run{}, collected: map[vm.File]bool{},
	}
	b.log = slog.New(redactedLog{w.log.With("vm", id).Handler(), &b.vault.redact})
	b.ctx, b.cancel = context.WithCancelCause(w.life)
	w.boxes[id] = b
	return b
}

func (b *box) belongTo(engagementID string) {
	b.w.mu.Lock()
	defer b.w.mu.Unlock()
	b.engagement = engagementID
}

// forget unregisters the box.
func (b *box) forget() {
	b.cancel(nil)
	b.w.mu.Lock()
	defer b.w.mu.Unlock()
	delete(b.w.boxes, b.id)
	close(b.gone)
}

// end has the VM ended. Its runs end in the given state.
func (b *box) end(state engagement.RunState, reason string) { b.cancel(ending{state, reason}) }

// open makes the box's folder, or takes it over.
func (b *box) open() error {
	s, err := spool.Open(filepath.Join(b.dir, "spool"), &b.w.spooled)
	if err != nil {
		return err
	}
	return b.save(func(*record) { b.spool = s })
}

// holding describes the box for a beat. The runs are read before the spool,
// since a run leaves the list only after its end has entered the spool.
func (b *box) holding() wire.Holding {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := wire.Holding{VM: b.id, Spooled: math.MaxInt64} // until the claim is answered, its runs are unknown
	for id := range b.runs {
		h.Runs = append(h.Runs, id)
	}
	if b.spool != nil {
		h.Spooled = b.spool.Last()
	}
	return h
}

// live starts or adopts the VM with its first runs, keeps it to its terms, and ends it.
func (b *box) live(runs []*run, begin func() error) {
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		b.sendEvidence()
	}()
	defer func() {
		<-sent
		b.forget()
	}()

	if err := begin(); err != nil {
		b.endUnstarted(err)
	}
	for _, r := range runs {
		b.running.Go(r.execute)
	}
	for b.ctx.Err() == nil {
		select {
		case <-b.machine.Done():
			b.end(engagement.RunCutShort, "the VM ended: "+b.machine.End().String())
		case <-b.ctx.Done():
		case <-b.wake:
			b.enforce()
		case <-time.After(time.Second):
			b.enforce()
		}
	}
	if why, ok := endingOf(b.ctx); ok {
		b.tearDown(why)
	} else if b.network != nil {
		b.warn("shut the network", errors.Join(b.network.Shut(), b.network.Flush()))
	}
	b.running.Wait()
}

func (b *box) endUnstarted(err error) {
	b.end(engagement.RunFailed, "the VM could not be started: "+err.Error())
}

// tearDown ends the runs with what they have so far, destroys the VM, and seals its record.
func (b *box) tearDown(why ending) {
	attempt := func(what string, f func(context.Context) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(b.ctx), time.Minute)
		defer cancel()
		b.warn(what, f(ctx))
	}
	b.mu.Lock() // reserve has seen ctx end, or has already counted its run
	runs, kept := len(b.runs), b.record.Order.Kept
	b.mu.Unlock()

	// After a single run's own end the lease stays for the moment that it takes
	// to destroy the VM, so that its connections can finish closing.
	if b.network != nil && (kept || runs > 1 || why.state != engagement.RunFinished) {
		b.warn("shut the network", b.network.Shut())
		b.w.unbind(b)
	}
	if b.machine != nil && runs > 0 && b.machine.Info().Paused {
		attempt("thaw the VM for its output", b.machine.Resume)
	}
	b.running.Wait()
	if b.machine != nil {
		attempt("destroy the VM", b.machine.Destroy)
	}
	if b.network != nil {
		_ = b.persist("seal the record", b.network.Close) // or else the next worker does
	}
	b.w.unbind(b)

	// A single run ends only now, so that whoever waits for it finds its record whole.
	var last []wire.Batch
	for _, r := range b.activeRuns() {
		last = append(last, r.outcome)
	}
	b.emit(append(last, wire.Batch{VMEnded: &wire.VMEnded{Reason: b.clean(why.reason), NoNetwork: b.stage() == claimed}})...)
	if b.w.life.Err() == nil {
		b.note(func(r *record) { r.Stage, b.runs = ended, nil })
		signal(b.spool.Added)
	}
}

func (b *box) warn(what string, err error) {
	if err != nil {
		b.log.Warn("cannot "+what, "error", err)
	}
}

// persist repeats something that only a full disk or a full spool should
// prevent, until it works or the worker lets go. Only then does it fail.
func (b *box) persist(what string, f func() error) error {
	err := f()
	b.warn(what+" yet", err)
	for err != nil && sleep(b.w.life, 500*time.Millisecond) {
		err = f()
	}
	return err
}

// remove deletes the box's folder: the record last, so that a crash leaves one that says it has ended.
func (b *box) remove() error {
	return errors.Join(os.RemoveAll(filepath.Join(b.dir, "spool")), os.RemoveAll(b.dir))
}
