//go:build linux

package egress_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"engage/egress"
	"engage/scope"
	"engage/test/lab"
)

const twoHosts = "targets: [203.0.113.7, 203.0.113.8]"

// stream keeps a connection to an echo service busy in both directions.
func stream(t *testing.T, conn net.Conn) {
	background(t, func() {
		_ = conn.SetDeadline(time.Now().Add(5 * time.Millisecond))
		_, _ = conn.Write([]byte("more"))
		_, _ = conn.Read(make([]byte, 1024))
		time.Sleep(2 * time.Millisecond)
	})
}

// ends fails unless packets arrived before the given time, and none more than limit after it.
func ends(t *testing.T, c *lab.Capture, at time.Time, limit time.Duration) {
	t.Helper()
	time.Sleep(time.Until(at.Add(limit + 500*time.Millisecond)))
	packets := c.Take(t)
	if len(packets) == 0 {
		t.Fatal("no stream was open")
	}
	late := packets[len(packets)-1].Time.Sub(at)
	if t.Logf("the last packet came after %s", late); late > limit {
		t.Errorf("that is more than %s", limit)
	}
}

func TestOpenStreamsEnd(t *testing.T) {
	for name, end := range map[string]func(*rig, *vm) error{
		"amend": func(r *rig, v *vm) error { return v.Apply(revision(r.t, 2, "targets: [203.0.113.8]")) },
		"shut":  func(_ *rig, v *vm) error { v.pause(); return v.Shut() },
		"close": func(_ *rig, v *vm) error { return v.Close() },
		"stop":  func(r *rig, _ *vm) error { return egress.Stop(r.dir) },
		"until": func(_ *rig, v *vm) error { v.pause(); return v.Authorize(time.Now().Add(100 * time.Millisecond)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			target := r.Host(t, "target", "203.0.113.7")
			target.Echo(t, ":7")
			v := r.start(revision(t, 1, twoHosts))
			there, here := target.Capture(t), v.os().Capture(t)
			stream(t, v.reach("203.0.113.7:7"))
			time.Sleep(50 * time.Millisecond)
			began := time.Now()
			must(t, end(r, v))
			ends(t, there, began, time.Second)
			ends(t, here, began, time.Second)
		})
	}
}

func TestAnAmendmentLosesNoPacketThatStaysInScope(t *testing.T) {
	r := newRig(t)
	r.Host(t, "target", "203.0.113.0/24").EchoUDP(t, ":7")
	v := r.start(revision(t, 1, twoHosts))
	stop := background(t, func() {
		v.send(to("203.0.113.7:7", unix.IPPROTO_UDP).bytes(), to("203.0.113.9:7", unix.IPPROTO_UDP).bytes())
		time.Sleep(50 * time.Microsecond)
	})
	scopes := []*scope.Scope{parse(t, "targets: [203.0.113.7, 203.0.113.9]"), parse(t, twoHosts)}
	for number := 2; number < 120; number++ {
		must(t, v.Apply(egress.Revision{Engagement: "test", Number: number, Scope: scopes[number%2]}))
		must(t, v.authorize())
		if all := v.whole(); all.Counters.Shut.Packets > 0 { // and it adds up while packets pass
			t.Fatalf("renewing the lease dropped packets: %+v", all.Counters)
		}
	}
	stop()
	for _, f := range v.whole().Flows {
		d := scopes[f.Revision%2].Decide(scope.Dest{Addr: f.Target.Addr(), Proto: scope.UDP, Port: 7})
		if d.Allowed != (f.Verdict == egress.Allowed) {
			t.Errorf("its revision says %s of %+v", d, f)
		}
	}
}

func TestALocalStopHoldsUntilLifted(t *testing.T) {
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.7")
	target.Echo(t, ":7")
	seen, rev := target.Capture(t), revision(t, 1, twoHosts)
	old := r.start(rev)
	must(t, egress.Stop(r.dir))
	young := r.create()
	for _, v := range []*vm{old, young} {
		must(t, v.Apply(revision(t, 2, twoHosts)))
		if err := v.authorize(); !errors.Is(err, egress.ErrStopped) {
			t.Errorf("authorizing during a stop: %v", err)
		}
		v.send(to("203.0.113.7:7", unix.IPPROTO_TCP).bytes())
		v.flow("203.0.113.7:7", egress.Shut)
	}
	nothing(t, "the target", seen)
	must(t, egress.Lift(r.dir))
	for _, v := range []*vm{old, young} {
		must(t, v.authorize())
		v.reach("203.0.113.7:7")
	}
}

func TestARefusingSinkEndsTheLeaseAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	target := r.Host(t, "target", "203.0.113.7")
	target.Echo(t, ":7")
	v, seen := r.start(revision(t, 1, twoHosts)), target.Capture(t)
	stream(t, v.reach("203.0.113.7:7"))
	v.refuse.Store(true)
	if v.Flush() == nil || v.authorize() == nil {
		t.Error("the sink's refusal went unnoticed")
	}
	ends(t, seen, time.Now(), 5*time.Second)
	if v.Close() == nil {
		t.Error("sealed without the sink")
	}
	v.refuse.Store(false)
	must(t, v.Close())
	if all := v.all(); !all.Final || all.Recorded() != all.Counters || all.Counters.Shut.Packets == 0 {
		t.Errorf("sealed: %t, with %+v for a record of %+v", all.Final, all.Counters, all.Recorded())
	}
}

// runWorker is a worker that keeps one network open, and prints its batches.
func runWorker() {
	check := func(err error) {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	s, err := scope.Parse([]byte("name: test\nauthorization: {reference: SOW-1}\n" + twoHosts))
	check(err)
	guard, err := egress.Open(egress.Config{Dir: os.Args[1]})
	check(err)
	n, err := guard.Create("kept", func(b egress.Batch) error { return json.NewEncoder(os.Stdout).Encode(b) })
	check(err)
	check(n.Apply(egress.Revision{Engagement: "test", Number: 1, Scope: s, Uplink: egress.Uplink{Interface: "target"}}))
	for ; ; time.Sleep(50 * time.Millisecond) {
		check(errors.Join(n.Authorize(time.Now().Add(time.Hour)), n.Flush()))
	}
}

// spawn starts runWorker in the lab. The record is whole once stop has returned.
func (r *rig) spawn() (cmd *exec.Cmd, rec *record, stop func()) {
	cmd, rec = exec.Command("/proc/self/exe", r.dir), &record{}
	cmd.Env, cmd.Stderr = append(os.Environ(), "EGRESS_TEST_ROLE=worker"), os.Stderr
	out, err := cmd.StdoutPipe()
	must(r.t, errors.Join(err, r.Start(cmd)))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			var b egress.Batch
			if json.Unmarshal(lines.Bytes(), &b) == nil {
				_ = rec.sink(b)
			}
		}
	}()
	stop = func() { _ = cmd.Process.Kill(); <-done; _ = cmd.Wait() }
	r.t.Cleanup(stop)
	return cmd, rec, stop
}

func TestADeadWorkersTrafficStopsAndItsGapIsTold(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			must(t, r.guard.Close())
			target := r.Host(t, "target", "203.0.113.7")
			target.Echo(t, ":7")
			before, seen := r.state(), target.Capture(t)
			worker, rec, stop := r.spawn()
			eventually(t, "the worker has a lease", rec.begun)
			v := &vm{t: t, record: rec, guest: newGuest(t, filepath.Join(r.dir, "networks", "kept", "ns"))}
			stream(t, v.reach("203.0.113.7:7"))
			must(t, worker.Process.Signal(signal))
			ends(t, seen, time.Now(), 5*time.Second)
			stop()

			r.open()
			orphans, err := r.guard.Orphans()
			if err != nil || !slices.Equal(orphans, []string{"kept"}) {
				t.Fatalf("orphans: %v, %v", orphans, err)
			}
			v.Network, err = r.guard.Adopt("kept", rec.sink)
			must(t, err)
			must(t, errors.Join(v.Apply(revision(t, 1, twoHosts)), v.authorize()))
			v.reach("203.0.113.7:7")
			must(t, v.Close())
			all, told := v.all(), uint64(0)
			for _, e := range all.Events {
				told += e.Packets
			}
			// A batch that was taken just before the end may be told as part of the gap too.
			if gap := all.Counters.Packets() - all.Recorded().Packets(); gap == 0 || told < gap || told > gap+1000 {
				t.Errorf("the record lacks %d packets, and says %d", gap, told)
			}
			r.leftNothing(before)
		})
	}
}

func TestAWorkerKilledAtAnyMomentLeavesNothing(t *testing.T) {
	r := newRig(t)
	must(t, r.guard.Close())
	r.Host(t, "target", "203.0.113.7")
	before, step := r.state(), 3*time.Millisecond
	if lab.Long() {
		step = 200 * time.Microsecond
	}
	for delay, ready := time.Duration(0), false; !ready; delay += step + delay/10 {
		_, rec, stop := r.spawn()
		for _, err := os.Stat(filepath.Join(r.dir, "networks", "kept")); err != nil; _, err = os.Stat(filepath.Join(r.dir, "networks", "kept")) {
			time.Sleep(100 * time.Microsecond)
		}
		time.Sleep(delay)
		stop()
		ready = rec.begun()
		r.open()
		if n, err := r.guard.Adopt("kept", rec.sink); err == nil {
			must(t, n.Close())
		} else if !errors.Is(err, egress.ErrGone) {
			t.Errorf("adopting after %s: %v", delay, err)
		}
		must(t, errors.Join(r.guard.Remove("kept"), r.guard.Close()))
		r.leftNothing(before)
	}
}
