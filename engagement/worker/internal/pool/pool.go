// Package pool keeps VMs ready, with no way out, so that runs start sooner.
package pool

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/engagement/internal/wire"
	"engage/images"
	"engage/internal/sleep"
	"engage/scope"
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

// A Spare is a VM of the default toolkit and size that waits for a claim. Its
// network has never had a revision, so it has no link to any uplink, let alone a
// lease. No record names it, so the next worker in the folder reaps it.
type Spare struct {
	// Name is what packages vm and egress call it, for all of its life.
	Name    string
	Network *egress.Network
	Machine *vm.Machine
	// taken is closed when it gets its owner.
	taken chan struct{}

	mu    sync.Mutex
	owner egress.Sink
	// spoiled says why it must never have an owner.
	spoiled error
}

// A Pool has a place for each spare. A place is empty while its spare is made.
type Pool struct {
	Places []atomic.Pointer[Spare]
	Host   *vm.Host
	Guard  *egress.Guard
	Image  func(ctx context.Context, toolkit string) (*images.Image, error)
	// Filled is called when another spare is ready.
	Filled func()
}

var (
	errSpareSent  = errors.New("its guest sent packets before it was claimed")
	errSpareStale = errors.New("it is out of date")
)

// Keep keeps one place filled until ctx ends, and then empties it.
func (p *Pool) Keep(ctx context.Context, place int, log *slog.Logger) {
	for delay := refillDelay; sleep.For(ctx, delay) == nil; {
		if err := p.keepSpare(ctx, &p.Places[place]); err == nil || errors.Is(err, errSpareStale) {
			delay = refillDelay
		} else if ctx.Err() == nil {
			delay = min(4*delay, time.Minute)
			log.Warn("cannot keep a VM ready, so runs start more slowly", "error", err)
		}
	}
}

// keepSpare makes a spare and keeps it in a place until it is taken. After an
// error nothing is left of it.
func (p *Pool) keepSpare(ctx context.Context, place *atomic.Pointer[Spare]) error {
	s := &Spare{Name: "spare-" + strings.ToLower(rand.Text()[:12]), taken: make(chan struct{})}
	err := p.make(ctx, s)
	if err == nil {
		err = p.offer(ctx, s, place)
	}
	if !s.spoil(err) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if s.Machine != nil {
		err = errors.Join(err, s.Machine.Destroy(ctx))
	}
	return errors.Join(err, p.Guard.Remove(s.Name))
}

// offer keeps a spare alive in a place, until it is taken or spoiled.
func (p *Pool) offer(ctx context.Context, s *Spare, place *atomic.Pointer[Spare]) error {
	defer place.Store(nil)
	for old := time.Now().Add(spareAge); time.Now().Before(old); {
		if err := s.renew(); err != nil {
			return err
		}
		if place.Swap(s) == nil {
			p.Filled()
		}
		select {
		case <-s.taken:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
	return errSpareStale
}

func (p *Pool) make(ctx context.Context, s *Spare) error {
	image, err := p.Image(ctx, images.Default)
	if err != nil {
		return err
	}
	template, err := p.Host.Template(ctx, image, vm.Size{})
	if err != nil {
		return err
	}
	if s.Network, err = p.Guard.Create(s.Name, s.sink); err != nil {
		return err
	}
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.Machine, err = p.Host.Restore(ctx, vm.Spec{ID: s.Name, From: template, Namespace: s.Network.Namespace(), Tap: s.Network.Tap(), TTL: patience})
	if err != nil {
		return err
	}
	return warmUp(ctx, s.Machine)
}

// warmUp goes once through what every run does, and leaves no file behind. The
// first time costs a restored guest page faults and, if emulated, translation.
func warmUp(ctx context.Context, m *vm.Machine) error {
	const scratch = ".warm-up"
	if err := m.WriteFiles(ctx, scope.GuestDir, map[string][]byte{scratch: {'\n'}}); err != nil {
		return err
	}
	// The lane holds no address that a guest can reach, and the first run's pace replaces it.
	nowhere := vm.Addresses{Addr: netip.IPv4Unspecified(), Mask: netip.AddrFrom4([4]byte{255, 255, 255, 255})}
	if err := m.Pace(ctx, vm.Pace{Lanes: []vm.Lane{{Addresses: nowhere, Packets: 1000}}}); err != nil && !errors.Is(err, vm.ErrNoPace) {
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
func (s *Spare) renew() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner != nil || s.spoiled != nil {
		return s.spoiled
	}
	return s.Machine.Extend(time.Now().Add(spareTTL))
}

// spoil keeps the spare from getting an owner. It reports false if it has one.
func (s *Spare) spoil(why error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner == nil {
		s.spoiled = cmp.Or(s.spoiled, why)
	}
	return s.owner == nil
}

// sink passes the guard's evidence to the owner. A batch that comes earlier is
// no engagement's, and without it no owner's flows could add up to the counters.
func (s *Spare) sink(in egress.Batch) error {
	if s.spoil(errSpareSent) {
		return nil
	}
	return s.owner(in)
}

// claim makes the spare a VM's, for good, with that VM's time to live.
func (s *Spare) claim(owner egress.Sink, ttl time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner != nil || s.spoiled != nil {
		return false
	}
	if s.spoiled = s.Machine.Extend(time.Now().Add(ttl)); s.spoiled != nil {
		return false
	}
	s.owner = owner
	close(s.taken)
	return true
}

// Take returns a spare that is as a VM restored from the snapshot would be, or nil.
func (p *Pool) Take(order wire.VMOrder, from vm.SnapshotInfo, sink egress.Sink) *Spare {
	if from.ID != "" {
		return nil
	}
	for i := range p.Places {
		s := p.Places[i].Load()
		if s == nil {
			continue
		}
		switch has := s.Machine.Info(); {
		case has.Image != from.Image && order.Toolkit == images.Default:
			s.spoil(errSpareStale)
		case has.Image == from.Image && has.Size == from.Size && s.claim(sink, order.TTL):
			return s
		}
	}
	return nil
}

// Ready counts the spares that wait.
func (p *Pool) Ready() (n int) {
	for i := range p.Places {
		if p.Places[i].Load() != nil {
			n++
		}
	}
	return n
}
