package worker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/wire"
	"engage/engagement/worker/internal/authority"
	"engage/engagement/worker/internal/guest"
	"engage/engagement/worker/internal/network"
	"engage/engagement/worker/internal/outbox"
	"engage/engagement/worker/internal/record"
	"engage/engagement/worker/internal/spool"
	"engage/vm"
)

// An instance is one VM on this worker. It holds four things that begin and end
// at different times, and one goroutine takes them from the claim to the seal.
type instance struct {
	w       *Worker
	id, dir string
	// order is set when the claim is won, and then never changes.
	order     wire.VMOrder
	record    *record.File
	authority *authority.Holder

	network  network.Network
	guest    guest.Guest
	commands commands
	evidence outbox.Outbox
	// sending is nil until its first command starts or, once adopted, it sends.
	sending sending

	// ctx ends, with an ending as its cause, when the VM is to end.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// closing says that it ends because its engagement is closed.
	closing atomic.Bool
	// ended is closed when the last batch is in the spool, and gone when nothing is left.
	ended, gone chan struct{}

	// These belong to the instance's own goroutine.
	leased  authority.Terms // on which its network is open
	briefed int             // the revision that the guest's files describe
	trouble string          // why the network is shut, as last logged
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

// newInstance registers a VM. The caller holds w.mu.
func (w *Worker) newInstance(id string, rec record.VM) *instance {
	v := &instance{
		w: w, id: id, dir: filepath.Join(w.instancesDir(), id), authority: w.authority.Join(),
		ended: make(chan struct{}), gone: make(chan struct{}),
	}
	v.ctx, v.cancel = context.WithCancelCause(w.life)
	v.record = record.NewFile(v.dir, rec, v.warn)
	v.evidence = outbox.Outbox{Life: w.life, Spool: spool.New(filepath.Join(v.dir, "spool"), &w.spool), Warn: v.warn}
	v.commands = commands{vm: v, runs: map[string]*run{}, collected: map[vm.File]bool{}}
	v.guest = guest.Guest{Proxied: v.network.Proxied, Secrets: guest.Secrets{
		Server: w.bus, VM: id, Remember: func() error { return v.record.Save(func(r *record.VM) { r.Redacted = true }) },
	}}
	v.network = network.Network{
		Host: &w.networks, Order: &v.order, Dir: v.dir, Secrets: &v.guest.Secrets, Evidence: &v.evidence,
		Amended: func() { v.commands.addCondition(engagement.WasAmended) },
	}
	v.network.Watch.Watch, v.network.Watch.Running = w.networks.Watch, v.commands.underWay
	w.instances[id] = v
	return v
}

// forget unregisters the VM.
func (v *instance) forget() {
	v.cancel(nil)
	v.authority.Leave()
	v.w.mu.Lock()
	defer v.w.mu.Unlock()
	delete(v.w.instances, v.id)
	close(v.gone)
}

// end has the VM ended. Its runs end in the given state.
func (v *instance) end(state engagement.RunState, reason string) { v.cancel(ending{state, reason}) }

// open brings the VM's record up to date, and opens its spool.
func (v *instance) open() error {
	// The record comes first: once the spool is open, a beat vouches for the list of runs.
	if err := v.commands.save(func() {}); err != nil {
		return err
	}
	return v.evidence.Open()
}

// holding describes the VM for a beat. The runs are read before the spool,
// since a run leaves the list only after its end has entered the spool.
func (v *instance) holding() wire.Holding {
	runs := v.commands.ids()
	return wire.Holding{VM: v.id, Runs: runs, Spooled: v.evidence.Last()}
}

// live starts the VM's first runs, keeps it to its terms, and ends it.
func (v *instance) live(runs []*run) {
	for _, r := range runs {
		v.commands.running.Go(r.execute)
	}
	for v.ctx.Err() == nil {
		select {
		case <-v.guest.Done():
			v.end(engagement.RunCutShort, "the VM ended: "+v.guest.End().String())
		case <-v.ctx.Done():
		case <-v.authority.Changed:
			v.enforce()
		case <-time.After(wire.BeatInterval * 5 / 4): // each beat brings new terms, so one is late
			v.enforce()
		}
	}
	if why, ok := endingOf(v.ctx); ok {
		v.tearDown(why)
	} else if v.network.Network != nil {
		v.warn("shut the network", errors.Join(v.network.Shut(), v.network.Flush()))
	}
	v.commands.running.Wait()
}

// sendEvidence hands over the VM's evidence while life runs, and then forgets the VM.
func (v *instance) sendEvidence(life func()) {
	defer v.forget()
	sent, nonce := make(chan error, 1), v.record.Nonce()
	go func() { sent <- v.evidence.Send(v.w.bus, v.id, nonce, v.ended) }()
	life()
	err := <-sent
	unknown, unanswered := errors.Is(err, outbox.ErrUnknownVM), nonce != "" && v.order.ID == ""
	switch {
	case err == nil, unknown && unanswered:
		v.warn("remove the VM's folder", removeFolder(v.dir))
	case unknown:
		orphans := v.w.orphansDir()
		v.w.log.Error("the server does not know this VM; its evidence is kept", "vm", v.id, "folder", orphans)
		v.warn("set the VM's evidence aside", errors.Join(os.MkdirAll(orphans, 0o700), os.Rename(v.dir, filepath.Join(orphans, v.id))))
	}
}

// tearDown ends the runs with what they have so far, destroys the VM, and seals its record.
func (v *instance) tearDown(why ending) {
	attempt := func(what string, f func(context.Context) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), time.Minute)
		defer cancel()
		v.warn(what, f(ctx))
	}
	runs := len(v.commands.ids()) // reserve has seen ctx end, or has already counted its run
	networked, booted := v.network.Network != nil, v.guest.Machine != nil

	// After a single run's own end the lease stays for the moment that it takes
	// to destroy the VM, so that its connections can finish closing.
	if networked && (v.order.Kept || runs > 1 || why.state != engagement.RunFinished) {
		v.warn("shut the network", v.network.Shut())
		v.authority.Unbind()
	}
	// Closing is final, and nobody can fetch the files afterwards.
	collects := booted && v.order.Kept && v.closing.Load()
	if booted && (runs > 0 || collects) && v.guest.Paused() {
		attempt("thaw the VM for its output", v.guest.Resume)
	}
	v.commands.running.Wait()
	v.network.Watch.Leave()
	if collects {
		v.collectLeftovers()
	}
	if booted {
		attempt("destroy the VM", v.guest.Destroy)
	}
	if networked {
		_ = v.evidence.Persist("seal the record", v.network.Close) // or else the next worker does
	}
	v.authority.Unbind()

	// A single run ends only now, so that whoever waits for it finds its record whole.
	var last []wire.Batch
	for _, r := range v.commands.active() {
		last = append(last, r.outcome)
	}
	v.evidence.Emit(append(last, wire.Batch{VMEnded: &wire.VMEnded{Reason: v.clean(why.reason), NoNetwork: v.record.Stage() == record.Claimed}})...)
	if v.w.life.Err() == nil {
		v.record.Reach(record.Ended)
		v.commands.note(func() { clear(v.commands.runs) })
		close(v.ended)
	}
}

// takeTraffic is the guard's sink.
func (v *instance) takeTraffic(in egress.Batch) error {
	if slices.ContainsFunc(in.Events, func(e egress.Event) bool { return e.Kind == egress.UplinkDown || e.Kind == egress.UplinkUp }) {
		v.commands.addCondition(engagement.UplinkWasDown)
	}
	v.sending.Sent(in.Flows, time.Now())
	v.network.Watch.Saw(in.Flows)
	if err := v.evidence.Traffic(in, v.commands.attribution(), v.guest.Secrets.Redact.Text); err != nil {
		return err
	}
	if in.Final {
		v.record.Reach(record.Sealed)
	}
	return nil
}

// clean makes text fit to be stored that may hold a guest's words, or a secret.
func (v *instance) clean(text string) string { return outbox.Clean(v.guest.Secrets.Redact.Text(text)) }

func (v *instance) warn(what string, err error) {
	if err != nil {
		v.w.log.Warn("cannot "+what, "vm", v.id, "error", v.clean(err.Error()))
	}
}

// removeFolder deletes a VM's folder: the record last, so that a crash leaves one that says whose the rest is.
func removeFolder(dir string) error {
	if err := os.RemoveAll(filepath.Join(dir, "spool")); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
