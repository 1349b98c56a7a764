//go:build linux

package egress_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"engage/egress"
	"engage/scope"
	"engage/test/lab"
)

// TestMain runs the tests in a child with network and mount namespaces of its
// own. So no uplink, however wrong, can touch this machine, and no mount outlives them.
func TestMain(m *testing.M) {
	if role := os.Getenv("EGRESS_TEST_ROLE"); role == "worker" {
		runWorker()
	} else if role != "" || os.Geteuid() != 0 {
		os.Exit(m.Run())
	}
	runtime.LockOSThread()
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), "EGRESS_TEST_ROLE=tests"), os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A rig is a guard whose host is a lab.
type rig struct {
	*lab.Lab
	t     testing.TB
	dir   string
	guard *egress.Guard
	made  int
}

func newRig(t testing.TB, protected ...netip.Prefix) *rig {
	t.Helper()
	lab.NeedRoot(t)
	r := &rig{Lab: lab.New(t), t: t, dir: t.TempDir()}
	r.open(protected...)
	return r
}

func (r *rig) open(protected ...netip.Prefix) {
	r.t.Helper()
	must(r.t, r.Do(func() (err error) {
		r.guard, err = egress.Open(egress.Config{Dir: r.dir, Protected: protected})
		return err
	}))
	guard := r.guard
	r.t.Cleanup(func() { must(r.t, guard.Close()) })
}

// A vm is a network with a guest on its tap, and a worker's loop that authorizes it.
type vm struct {
	*egress.Network
	*guest
	*record
	t      testing.TB
	paused atomic.Bool
	turn   sync.Mutex
}

// create makes a network that is still shut.
func (r *rig) create() *vm {
	r.t.Helper()
	r.made++
	v := &vm{t: r.t, record: &record{}}
	var err error
	v.Network, err = r.guard.Create(fmt.Sprintf("vm-%d", r.made), v.sink)
	must(r.t, err)
	v.guest = newGuest(r.t, v.Namespace())
	r.t.Cleanup(func() { must(r.t, v.Close()) })
	return v
}

// start makes a network, opens it and keeps it authorized.
func (r *rig) start(revision egress.Revision) *vm {
	r.t.Helper()
	v := r.create()
	must(r.t, v.Apply(revision))
	// As a worker does, it asks until the recorder has caught up with the rules.
	eventually(r.t, "the network has its first lease", func() bool { return v.authorize() == nil })
	v.keepAuthorized()
	return v
}

func (v *vm) authorize() error { return v.Authorize(time.Now().Add(time.Minute)) }

func (v *vm) keepAuthorized() {
	background(v.t, func() {
		v.turn.Lock()
		if !v.paused.Load() {
			_ = v.authorize() // tests that make it refuse look for that themselves
		}
		v.turn.Unlock()
		time.Sleep(100 * time.Millisecond)
	})
}

// pause ends the loop's calls to Authorize.
func (v *vm) pause() {
	v.turn.Lock()
	defer v.turn.Unlock()
	v.paused.Store(true)
}

// background repeats f until the test ends, or stop is called.
func background(t testing.TB, f func()) (stop func()) {
	var (
		done    sync.WaitGroup
		stopped atomic.Bool
	)
	done.Go(func() {
		for !stopped.Load() {
			f()
		}
	})
	stop = func() { stopped.Store(true); done.Wait() }
	t.Cleanup(stop)
	return stop
}

func parse(t testing.TB, body string) *scope.Scope {
	t.Helper()
	s, err := scope.Parse([]byte("name: test\nauthorization: {reference: SOW-1}\n" + body))
	must(t, err)
	return s
}

// revision has no caps. The body begins at line 3.
func revision(t testing.TB, number int, body string) egress.Revision {
	t.Helper()
	return egress.Revision{Engagement: "test", Number: number, Scope: parse(t, body), Uplink: egress.Uplink{Name: "host"}}
}

// A record is what a sink was given.
type record struct {
	mu      sync.Mutex
	batches []egress.Batch
	refuse  atomic.Bool
}

func (r *record) sink(b egress.Batch) error {
	if r.refuse.Load() {
		return errors.New("the spool is full")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = append(r.batches, b)
	return nil
}

// all joins the batches into one, with the last counters.
func (r *record) all() (all egress.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.batches {
		all.Flows, all.Summaries = append(all.Flows, b.Flows...), append(all.Summaries, b.Summaries...)
		all.Queries, all.Events = append(all.Queries, b.Queries...), append(all.Events, b.Events...)
		all.Requests = append(all.Requests, b.Requests...)
		all.OmittedQueries += b.OmittedQueries
		all.Counters, all.Final = b.Counters, b.Final
	}
	return all
}

func (r *record) begun() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.batches) > 0
}

func (r *record) saw(kind egress.EventKind) bool {
	return slices.ContainsFunc(r.all().Events, func(e egress.Event) bool { return e.Kind == kind })
}

// whole flushes the record, and fails unless it adds up to the kernel's counters.
func (v *vm) whole() egress.Batch {
	v.t.Helper()
	must(v.t, v.Flush())
	all := v.all()
	if all.Recorded() != all.Counters {
		v.t.Fatalf("the record adds up to %+v, and the kernel counted %+v", all.Recorded(), all.Counters)
	}
	return all
}

// flow returns the first flow to the target with that verdict.
func (v *vm) flow(target string, verdict egress.Verdict) egress.Flow {
	v.t.Helper()
	flows := v.whole().Flows
	for _, f := range flows {
		if f.Target == netip.MustParseAddrPort(target) && f.Verdict == verdict {
			return f
		}
	}
	v.t.Fatalf("no %s flow to %s in %+v", verdict, target, flows[:min(len(flows), 20)])
	return egress.Flow{}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func nothing(t testing.TB, where string, c *lab.Capture) {
	t.Helper()
	if packets := c.Take(t); len(packets) > 0 {
		t.Fatalf("%s got %d packets, the first %v", where, len(packets), packets[0])
	}
}

// inside runs a command in the namespace at path.
func inside(t testing.TB, path string, args ...string) string {
	t.Helper()
	out, err := exec.Command("nsenter", append([]string{"--net=" + path}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}
