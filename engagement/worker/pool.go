package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/images"
	"engage/vm"
)

const (
	// spareTTL is how long a spare outlives its worker, which renews it every second.
	spareTTL = 10 * time.Second
	// spareAge is when a spare is replaced, so that no guest's clock drifts far.
	spareAge = time.Hour
	// refillDelay gives the CPUs to the run that took a spare, before the next is made.
	refillDelay = 300 * time.Millisecond
)

// A spare is a VM of the default toolkit and size that waits for a claim. Its
// network has never had a revision, so it has no link to any uplink, let alone a
// lease. No record names it, so the next worker in the folder reaps it.
type spare struct {
	// name is what packages vm and egress call it, for all of its life.
	name    string
	network *egress.Network
	machine *vm.Machine
	// taken is closed when it gets its owner.
	taken chan struct{}

	mu    sync.Mutex
	owner *box
	// spoiled says why it must never have an owner.
	spoiled error
}

// A pool has a place for each spare. A place is empty while its spare is made.
type pool []atomic.Pointer[spare]

var (
	errSpareSent  = errors.New("its guest sent packets before it was claimed")
	errSpareStale = errors.New("it is out of date")
)

// fillPool keeps the pool full until the worker lets go, and then empties it.
func (w *Worker) fillPool() {
	for i := range w.pool {
		w.loops.Go(func() {
			for wait := refillDelay; sleep(w.life, wait); {
				if err := w.keepSpare(&w.pool[i]); err == nil || errors.Is(err, errSpareStale) {
					wait = refillDelay
				} else if w.life.Err() == nil {
					wait = min(4*wait, time.Minute)
					w.log.Warn("cannot keep a VM ready, so runs start more slowly", "error", err)
				}
			}
		})
	}
}

// keepSpare makes a spare and keeps it in a place until it is taken. After an
// error nothing is left of it.
func (w *Worker) keepSpare(place *atomic.Pointer[spare]) error {
	s := &spare{name: "spare-" + strings.ToLower(rand.Text()[:12]), taken: make(chan struct{})}
	err := s.make(w)
	if err == nil {
		defer place.Store(nil)
		for old := time.Now().Add(spareAge); err == nil; {
			if err = s.renew(); err != nil {
				break
			}
			if place.Swap(s) == nil {
				w.kick()
			}
			select {
			case <-s.taken:
				return nil
			case <-w.life.Done():
				err = w.life.Err()
			case <-time.After(time.Second):
				if time.Now().After(old) {
					err = errSpareStale
				}
			}
		}
	}
	if !s.spoil(err) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.life), time.Minute)
	defer cancel()
	if s.machine != nil {
		err = errors.Join(err, s.machine.Destroy(ctx))
	}
	return errors.Join(err, w.guard.Remove(s.name))
}

func (s *spare) make(w *Worker) error {
	image, err := w.toolkits.image(w.life, images.Default)
	if err != nil {
		return err
	}
	template, err := w.host.Template(w.life, image, vm.Size{})
	if err != nil {
		return err
	}
	if s.network, err = w.guard.Create(s.name, s.sink); err != nil {
		return err
	}
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(w.life, patience)
	defer cancel()
	s.machine, err = w.host.Restore(ctx, vm.Spec{ID: s.name, From: template, Namespace: s.network.Namespace(), Tap: s.network.Tap(), TTL: patience})
	if err != nil {
		return err
	}
	return warmUp(ctx, s.machine)
}

// warmUp goes once through what every run does, and leaves no file behind. The
// first time costs a restored guest page faults and, if emulated, translation.
func warmUp(ctx context.Context, m *vm.Machine) error {
	const scratch = "/engage/.warm-up"
	if err := copyIn(ctx, m, map[string][]byte{scratch: {'\n'}}); err != nil {
		return err
	}
	exec, err := m.Start(ctx, "warm-up", vm.Command{Argv: []string{"rm", "-v", scratch}})
	if err != nil {
		return err
	}
	if _, err := exec.Attach(ctx, vm.Offsets{}, io.Discard, io.Discard); err != nil {
		return err
	}
	return exec.Release(ctx)
}

// renew puts the spare's end off, unless it has an owner to do that.
func (s *spare) renew() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner != nil || s.spoiled != nil {
		return s.spoiled
	}
	return s.machine.Extend(time.Now().Add(spareTTL))
}

// spoil keeps the spare from getting an owner. It reports false if it has one.
func (s *spare) spoil(why error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner == nil {
		s.spoiled = cmp.Or(s.spoiled, why)
	}
	return s.owner == nil
}

// sink passes the guard's evidence to the owner. A batch that comes earlier is
// no engagement's, and without it no owner's flows could add up to the counters.
func (s *spare) sink(in egress.Batch) error {
	if s.spoil(errSpareSent) {
		return nil
	}
	return s.owner.sink(in)
}

// claim makes the spare the box's, for good, with the box's time to live.
func (s *spare) claim(b *box, ttl time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner != nil || s.spoiled != nil {
		return false
	}
	if s.spoiled = s.machine.Extend(time.Now().Add(ttl)); s.spoiled != nil {
		return false
	}
	s.owner = b
	close(s.taken)
	return true
}

// take returns a spare that is as a VM restored from the snapshot would be, or nil.
func (p pool) take(b *box, from vm.SnapshotInfo) *spare {
	if from.ID != "" {
		return nil
	}
	for i := range p {
		s := p[i].Load()
		if s == nil {
			continue
		}
		switch has, order := s.machine.Info(), b.record.Order; {
		case has.Image != from.Image && order.Toolkit == images.Default:
			s.spoil(errSpareStale)
		case has.Image == from.Image && has.Size == from.Size && s.claim(b, order.TTL):
			return s
		}
	}
	return nil
}

// ready counts the spares that wait.
func (p pool) ready() (n int) {
	for i := range p {
		if p[i].Load() != nil {
			n++
		}
	}
	return n
}
