package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"engage/egress"
	"engage/images"
	"engage/test/bench/figure"
	"engage/test/lab"
	"engage/test/rig"
	"engage/vm"
)

// A bare host runs VMs in this process, with no server, worker or record.
type bare struct {
	*testing.B
	host     *vm.Host
	guard    *egress.Guard
	guardDir string
	template *vm.Snapshot
	made     int
}

// newGuard opens a guard whose host, and so whose host uplink, is a namespace of the lab.
func newGuard(b *testing.B, host *lab.Namespace) *bare {
	x := &bare{B: b, guardDir: lab.TempDir(b)}
	must(b, host.Do(func() (err error) {
		x.guard, err = egress.Open(egress.Config{Dir: x.guardDir})
		return err
	}))
	b.Cleanup(func() { must(b, x.guard.Close()) })
	return x
}

func newBare(b *testing.B, host *lab.Namespace) *bare {
	x := newGuard(b, host)
	builder := images.Builder{Cache: cmp.Or(os.Getenv("ENGAGE_CACHE"), "/var/cache/engage"), Guest: filepath.Join(rig.Programs(b), "engage-guest")}
	recipe, err := images.Find(b.TempDir(), images.Default)
	must(b, err)
	image, err := builder.Build(b.Context(), recipe)
	must(b, err)
	x.host, err = vm.Open(b.Context(), vm.Config{Dir: lab.TempDir(b), Cache: builder.Cache, Guest: builder.Guest, Image: image, Backend: vm.AnyBackend})
	must(b, err)
	b.Cleanup(func() {
		x.destroyAll()
		must(b, x.host.Close())
	})
	x.template, err = x.host.Template(b.Context(), image, vm.Size{})
	must(b, err)
	return x
}

func (x *bare) destroyAll() {
	for _, m := range x.host.Machines() {
		must(x, m.Destroy(context.Background()))
	}
}

// network returns a tap in a namespace that has no other link.
func (x *bare) network(sink egress.Sink) *egress.Network {
	if x.made++; sink == nil {
		sink = func(egress.Batch) error { return nil }
	}
	n, err := x.guard.Create(fmt.Sprint("bare-", x.made), sink)
	must(x, err)
	return n
}

func (x *bare) restore(from *vm.Snapshot, n *egress.Network) (*vm.Machine, error) {
	return x.host.Restore(x.Context(), vm.Spec{ID: n.ID(), From: from, Namespace: n.Namespace(), Tap: n.Tap(), TTL: 30 * time.Minute})
}

// run fails unless the command succeeds.
func run(ctx context.Context, m *vm.Machine, out io.Writer, argv ...string) error {
	exec, err := m.Start(ctx, fmt.Sprint(time.Now().UnixNano()), vm.Command{Argv: argv})
	if err != nil {
		return err
	}
	exit, err := exec.Attach(ctx, vm.Offsets{}, out, out)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("%s exited %d: %v", argv[0], exit.Code, out)
	}
	return err
}

// answers restores VMs all at once, and returns the milliseconds until each has
// written something. Their networks are made beforehand.
func (x *bare) answers(from *vm.Snapshot, count int) float64 {
	networks := make([]*egress.Network, count)
	for i := range networks {
		networks[i] = x.network(nil)
	}
	var all sync.WaitGroup
	last := &stopwatch{began: time.Now()}
	for _, n := range networks {
		all.Go(func() {
			m, err := x.restore(from, n)
			if err == nil {
				err = run(x.Context(), m, last, "echo")
			}
			if err != nil {
				x.Error(err)
			}
		})
	}
	all.Wait()
	x.destroyAll()
	for _, n := range networks {
		must(x, n.Close())
	}
	return last.ms
}

// A stopwatch notes when it was last written to.
type stopwatch struct {
	began time.Time
	mu    sync.Mutex
	ms    float64
}

func (s *stopwatch) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ms = figure.Since(s.began)
	return len(p), nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
