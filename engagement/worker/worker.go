// Package worker runs VMs for a server, each behind a guard of its own.
//
// A worker holds no database credentials and decides nothing about scope. It
// sends only on a grant that the server renews, and only while its evidence is
// being kept; when either fails, the kernel's lease runs out.
//
// Its folder holds
//
//	vms/ID/record.json   what was claimed, and how far it has got
//	vms/ID/spool/        evidence that the server has not yet confirmed
//	recordings/ID        what a snapshot's forks can replay
//	orphans/ID/          the same, for a VM that the server does not know
//	vm/, net/            the state of packages vm and egress
//
// from which the next start adopts or reaps whatever this one leaves.
package worker

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"engage/egress"
	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/worker/internal/authority"
	"engage/engagement/worker/internal/courier"
	"engage/engagement/worker/internal/guest"
	"engage/engagement/worker/internal/network"
	"engage/engagement/worker/internal/pool"
	"engage/engagement/worker/internal/shelf"
	"engage/engagement/worker/internal/skew"
	"engage/engagement/worker/internal/spool"
	"engage/engagement/worker/internal/watch"
	"engage/images"
	"engage/internal/sleep"
	"engage/vm"
)

// Config describes a worker.
type Config struct {
	Enrolment engagement.Enrolment
	// TLS holds the roots for NATS, and CredentialsFile is a NATS .creds file
	// to use in place of the enrolment's password.
	TLS             *tls.Config
	CredentialsFile string

	Dir string
	// VM configures the VMs. The worker sets its Dir and Image.
	VM vm.Config
	// Builder builds toolkits on first use, from the recipes in Toolkits and the built-in ones.
	Builder  images.Builder
	Toolkits string
	// Uplinks returns the ways out besides host. It is asked every second.
	Uplinks func() ([]egress.Uplink, error)
	// Protected is cut out of every scope, besides this host's addresses and NATS'.
	Protected []netip.Prefix

	// ProxyRoots vouch for the servers behind the proxy: the system's, if nil.
	ProxyRoots *x509.CertPool

	// Capacity is the most VMs at once: four for each CPU by default, and at least 16.
	Capacity int
	// MemoryMiB is what the VMs may have between them: the host's memory by default.
	MemoryMiB int
	// Pool is how many VMs of the default toolkit and size are kept ready, besides Capacity.
	Pool int
	// SpoolBytes is how much evidence may wait for the server before traffic
	// stops: 256 MiB by default.
	SpoolBytes int64
	Log        *slog.Logger
}

// A Worker is a running worker.
type Worker struct {
	config  Config
	log     *slog.Logger
	bus     *bus.Conn
	guard   *egress.Guard
	host    *vm.Host
	started time.Time

	authority *authority.Table
	clock     skew.Gauge
	toolkits  *shelf.Shelf
	courier   *courier.Courier
	pool      pool.Pool
	networks  network.Host
	tunnels   guest.Tunnels
	spool     spool.Budget
	reserve   spool.Reserve

	// leaving says that it takes no more jobs. It is set under mu.
	leaving atomic.Bool
	// heard is the tick of the last beat that was answered.
	heard atomic.Int64
	// beatNow asks for a beat ahead of time.
	beatNow chan struct{}

	// life ends when the worker lets go of everything.
	life  context.Context
	end   context.CancelFunc
	loops sync.WaitGroup

	mu        sync.Mutex
	instances map[string]*instance // by VM
	uplinks   []egress.Uplink
}

// Open adopts what an earlier worker left in the folder, and starts to take jobs.
func Open(ctx context.Context, c Config) (_ *Worker, err error) {
	c.Capacity, c.MemoryMiB = cmp.Or(c.Capacity, max(16, 4*runtime.NumCPU())), cmp.Or(c.MemoryMiB, hostMemoryMiB())
	if c.Pool < 0 || c.Pool > c.Capacity {
		return nil, fmt.Errorf("a pool cannot hold %d VMs; choose from 0 to the capacity, %d", c.Pool, c.Capacity)
	}
	w := &Worker{
		config: c, log: cmp.Or(c.Log, slog.Default()), started: time.Now(), beatNow: make(chan struct{}, 1),
		spool: spool.Budget{Limit: cmp.Or(c.SpoolBytes, 256<<20)}, reserve: spool.Reserve{Dir: c.Dir}, instances: map[string]*instance{},
	}
	w.toolkits = shelf.New(c.Builder, c.Toolkits)
	w.authority = authority.New(authority.SinceBoot, w.kick)
	w.life, w.end = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil {
			w.Close()
		}
	}()

	if err := w.authority.Watch(w.life); err != nil {
		return nil, err
	}
	c.VM.Dir = filepath.Join(c.Dir, "vm")
	if c.VM.Image, err = w.toolkits.Image(ctx, images.Default); err != nil {
		return nil, err
	}
	if w.host, err = vm.Open(ctx, c.VM); err != nil {
		return nil, err
	}
	for _, notice := range w.host.Notices() {
		w.log.Info(notice)
	}
	control, err := natsAddresses(ctx, c.Enrolment.NATS)
	if err != nil {
		return nil, err
	}
	if w.guard, err = egress.Open(egress.Config{Dir: guardDir(c.Dir), Protected: append(control, c.Protected...)}); err != nil {
		return nil, err
	}
	options := bus.Options{URL: c.Enrolment.NATS, Worker: c.Enrolment.Name, TLS: c.TLS, CredentialsFile: c.CredentialsFile, Log: w.log}
	if c.CredentialsFile == "" {
		options.User, options.Password = c.Enrolment.Name, c.Enrolment.Password
	}
	if w.bus, err = bus.Connect(options); err != nil {
		return nil, err
	}
	w.networks = network.Host{Server: w.bus, Uplink: w.uplink, ProxyRoots: c.ProxyRoots, Recordings: filepath.Join(c.Dir, "recordings")}
	w.networks.Watch = watch.New(w.life, w.bus, w.log)
	w.pool = pool.Pool{Places: make([]atomic.Pointer[pool.Spare], c.Pool), Host: w.host, Guard: w.guard, Image: w.toolkits.Image, Filled: w.kick}
	w.toolkits.Server = w.bus
	w.courier = courier.New(w.bus, w.host, c.VM.Cache, w.networks.Recordings, w.log)
	w.readUplinks()
	if err := w.adopt(ctx); err != nil {
		return nil, fmt.Errorf("cannot take over what the last worker left: %w", err)
	}
	if err := w.answerCalls(); err != nil {
		return nil, err
	}
	for place := range c.Pool {
		w.loops.Go(func() { w.pool.Keep(w.life, place, w.log) })
	}
	w.loops.Go(w.beatLoop)
	w.loops.Go(func() { w.courier.Run(w.life) })
	w.loops.Go(func() { w.toolkits.Stock(w.life, w.log) })
	w.loops.Go(func() {
		// The server first learns what a restart has cost, which may pause what is queued.
		for w.heard.Load() == 0 && sleep.For(w.life, 10*time.Millisecond) == nil {
		}
		w.bus.TakeJobs(w.life, w.take)
	})
	return w, nil
}

func guardDir(dir string) string { return filepath.Join(dir, "net") }

// StopTraffic shuts the network of every VM of the worker whose folder this
// is, now and until ResumeTraffic. It needs no running worker, server or NATS.
func StopTraffic(dir string) error { return egress.Stop(guardDir(dir)) }

// ResumeTraffic undoes StopTraffic.
func ResumeTraffic(dir string) error { return egress.Lift(guardDir(dir)) }

// Shutdown ends every VM, waits until their evidence is stored or ctx ends,
// and closes the worker. Evidence that is not stored waits for the next start.
func (w *Worker) Shutdown(ctx context.Context) error {
	w.mu.Lock()
	w.leaving.Store(true)
	w.mu.Unlock()
	w.kick()
	instances := w.allInstances()
	for _, v := range instances {
		v.end(engagement.RunCutShort, "its worker was shut down")
	}
	var err error
	for _, v := range instances {
		select {
		case <-v.gone:
		case <-ctx.Done():
			err = errors.New("some evidence has not reached the server, and waits in the spool for the worker's next start")
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = w.beat(last) // says that it is leaving; the server would notice anyway
	w.end()
	w.loops.Wait()
	err = errors.Join(err, w.guard.Close())
	w.Close()
	return err
}

// Close lets go of the VMs, with their networks shut. They live until their
// time is up, and the next worker in this folder adopts them.
func (w *Worker) Close() {
	w.end()
	if w.bus != nil {
		w.bus.Close()
	}
	w.loops.Wait()
	if w.host != nil {
		w.host.Close()
	}
}

func (w *Worker) allInstances() []*instance {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.instances))
}

// tick returns a number that rises within this process whatever the clock
// does, and from one process to the next unless the clock is set back.
func (w *Worker) tick() int64 { return w.started.UnixNano() + int64(time.Since(w.started)) }
