//go:build linux

package vmtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"engage/test/lab"
	"engage/vm"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

const (
	// patience is for whatever should be quick, in a guest emulated on a busy host.
	patience = 5 * time.Minute
	// target is an address that each VM's own namespace answers on.
	target = "203.0.113.7"
)

// small is the size of the suite's guests: its disk and memory are quick to fill.
var small = vm.Size{MemoryMiB: 256, CPUs: 1, DiskMiB: 64}

// A rig is a host for one test, which fails if it leaves anything behind.
type rig struct {
	*testing.T
	ctx      context.Context
	config   vm.Config
	host     *vm.Host
	template *vm.Snapshot
}

func newRig(t *testing.T, config vm.Config) *rig {
	// Go's own folders are 0700 and their paths long: both must do.
	config.Dir = filepath.Join(t.TempDir(), strings.Repeat("deep", 25))
	volatile, err := os.MkdirTemp("/dev/shm", "vmtest")
	config.Volatile = volatile
	limit := 4 * patience
	if lab.Long() {
		limit = 2 * time.Hour
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	r := &rig{T: t, ctx: ctx, config: config}
	t.Cleanup(func() { cancel(); os.RemoveAll(volatile) })
	r.ok(err)
	r.open()
	t.Cleanup(func() {
		if r.host == nil {
			r.open()
		}
		r.clear()
		r.close()
		r.nothingLeft()
	})
	r.template, err = r.host.Template(ctx, config.Image, small)
	r.ok(err)
	return r
}

func (r *rig) open() {
	r.Helper()
	var err error
	r.host, err = vm.Open(r.ctx, r.config)
	r.ok(err)
}

func (r *rig) close() {
	r.Helper()
	r.ok(r.host.Close())
	r.host = nil
}

// clear removes every VM and snapshot.
func (r *rig) clear() {
	r.Helper()
	snapshots, err := r.host.Snapshots()
	for _, s := range snapshots {
		err = errors.Join(err, r.host.RemoveSnapshot(s.Info().ID))
	}
	for _, m := range r.host.Machines() {
		err = errors.Join(err, m.Destroy(context.Background()))
	}
	r.ok(err)
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) refused(what string, err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Errorf("%s: got error %v, want %v", what, err, want)
	}
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		r.Errorf("%s: got %.300q, want %.300q", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			r.Fatalf("waited in vain until %s", what)
		}
	}
}

var serial atomic.Int64

func newID() string { return fmt.Sprint("id-", serial.Add(1)) }

// A guest is a VM and the namespace at the other end of its link.
type guest struct {
	*vm.Machine
	r   *rig
	net *lab.Namespace
}

func (r *rig) network() *lab.Namespace {
	r.Helper()
	ns := lab.NewNamespace(r)
	r.ok(ns.Do(link.AddTap))
	ns.Run(r, "sh", "-ec", "ip addr add "+target+" dev lo; ip addr add "+wire.Host6+wire.Prefix6+" dev "+wire.Tap+" nodad")
	return ns
}

// serve answers on port 80 of all the namespace's addresses.
func (r *rig) serve(ns *lab.Namespace, handler http.Handler) {
	listener := ns.Listen(r, ":80")
	go func() { _ = http.Serve(listener, handler) }() // until the lab closes the listener
}

// restore fills in what spec lacks, and starts the VM in ns.
func (r *rig) restore(ns *lab.Namespace, spec vm.Spec) (guest, error) {
	spec.Namespace, spec.Tap = ns.Path(), wire.Tap
	if spec.ID == "" {
		spec.ID = newID()
	}
	if spec.TTL == 0 {
		spec.TTL = 4 * patience
	}
	m, err := r.host.Restore(r.ctx, spec)
	return guest{m, r, ns}, err
}

func (r *rig) fork(from *vm.Snapshot) guest {
	r.Helper()
	g, err := r.restore(r.network(), vm.Spec{From: from})
	r.ok(err)
	return g
}

func (r *rig) fresh() guest {
	r.Helper()
	return r.fork(r.template)
}

func (g guest) snapshot() *vm.Snapshot {
	g.r.Helper()
	s, err := g.Snapshot(g.r.ctx, vm.SnapshotSpec{ID: newID()})
	g.r.ok(err)
	return s
}

func shell(script string) vm.Command { return vm.Command{Argv: []string{"bash", "-c", script}} }

func (g guest) start(c vm.Command) *vm.Exec {
	g.r.Helper()
	e, err := g.Start(g.r.ctx, newID(), c)
	g.r.ok(err)
	return e
}

type result struct {
	vm.Exit
	Stdout, Stderr string
}

func (r *rig) wait(e *vm.Exec) result {
	r.Helper()
	var stdout, stderr bytes.Buffer
	exit, err := e.Attach(r.ctx, vm.Offsets{}, &stdout, &stderr)
	r.ok(err)
	return result{exit, stdout.String(), stderr.String()}
}

// sh runs a script that must succeed, and returns its trimmed output.
func (g guest) sh(script string) string {
	g.r.Helper()
	got := g.r.wait(g.start(shell("set -e; " + script)))
	if got.Code != 0 {
		g.r.Fatalf("%s: %+v", script, got)
	}
	return strings.TrimSpace(got.Stdout)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// until returns once the command has printed text.
func (r *rig) until(e *vm.Exec, text string) {
	r.Helper()
	var seen []byte
	found := errors.New("found")
	ctx, cancel := context.WithTimeout(r.ctx, 5*time.Minute)
	defer cancel()
	_, err := e.Attach(ctx, vm.Offsets{}, writerFunc(func(p []byte) (int, error) {
		if seen = append(seen, p...); bytes.Contains(seen, []byte(text)) {
			return 0, found
		}
		return len(p), nil
	}), nil)
	if !errors.Is(err, found) {
		r.Fatalf("the command printed %q and not %q: %v", seen, text, err)
	}
}

func (g guest) awaitEnd() vm.End {
	g.r.Helper()
	select {
	case <-g.Done():
	case <-time.After(patience):
		g.r.Fatal("the VM did not end")
	}
	return g.End()
}

// files returns the paths of all below dir.
func files(dir string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != dir {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
