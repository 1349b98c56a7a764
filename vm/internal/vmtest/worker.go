//go:build linux

package vmtest

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"time"

	"engage/test/lab"
	"engage/vm"
	"engage/vm/internal/link"
	"engage/vm/internal/wire"
)

const workerVariable = "ENGAGE_TEST_VM_WORKER"

// A job is what a worker process does until it is killed.
type job struct {
	Config vm.Config
	Cycle  bool // or else keep three VMs
}

// startWorker returns the lines that a new worker prints, and a function to kill it.
func (r *rig) startWorker(cycle bool) (*bufio.Scanner, func()) {
	r.Helper()
	description, err := json.Marshal(job{r.config, cycle})
	r.ok(err)
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"="+string(description)), os.Stderr
	out, err := cmd.StdoutPipe()
	r.ok(err)
	_, err = cmd.StdinPipe() // which closes if the test dies
	r.ok(errors.Join(err, cmd.Start()))
	r.Cleanup(func() { _ = cmd.Process.Kill() })
	return bufio.NewScanner(out), func() {
		r.Helper()
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			r.Fatalf("the worker ended by itself: %v", cmd.ProcessState)
		}
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// work is the worker process. It never returns.
func work(description string) {
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		os.Exit(1)
	}()
	var j job
	check(json.Unmarshal([]byte(description), &j))
	ctx := context.Background()
	host := must(vm.Open(ctx, j.Config))
	template := must(host.Template(ctx, j.Config.Image, small))
	restore := func(id string, from *vm.Snapshot) *vm.Machine {
		ns := must(link.Closed())
		defer ns.Close()
		return must(host.Restore(ctx, vm.Spec{ID: id, From: from, Namespace: link.Path(ns), Tap: wire.Tap, TTL: patience}))
	}
	for j.Cycle {
		fmt.Println("cycle")
		parent := restore(rand.Text(), template)
		fork := restore(rand.Text(), must(parent.Snapshot(ctx, vm.SnapshotSpec{ID: parent.ID()})))
		check(errors.Join(host.RemoveSnapshot(parent.ID()), parent.Destroy(ctx), fork.Destroy(ctx)))
	}
	c := shell("echo before; read; echo after")
	c.Stdin = true
	must(restore("kept", template).Start(ctx, "long", c))
	check(restore("paused", template).Pause(ctx))
	check(restore("brief", template).Extend(time.Now().Add(2 * time.Second)))
	fmt.Println("ready")
	select {}
}

func testAdoption(r *rig) {
	if _, err := vm.Open(r.ctx, r.config); err == nil {
		r.Fatal("two hosts have one folder open")
	}
	r.close()
	lines, kill := r.startWorker(false)
	lines.Scan()
	kill()
	r.eventually("the brief VM ends, with its owner dead", func() bool { return len(r.keepers("brief")) == 0 })
	gone := time.Now()
	r.equal("VMs that go on", len(r.keepers("")), 2)

	r.open()
	r.equal("VMs known", len(r.host.Machines()), 3)
	brief := r.host.Machine("brief")
	r.equal("reason", brief.End().Reason, vm.Expired)
	if deadline := brief.Info().Deadline; brief.End().Time.Before(deadline) || gone.After(deadline.Add(5*time.Second)) {
		r.Errorf("a VM with the deadline %v was gone at %v", deadline, gone)
	} else {
		r.Logf("the VMM was gone %v after its deadline", brief.End().Time.Sub(deadline))
	}

	kept := guest{Machine: r.host.Machine("kept"), r: r}
	r.ok(kept.Exec("long").CloseStdin(r.ctx))
	r.equal("a command from before the restart", r.wait(kept.Exec("long")), result{Stdout: "before\nafter\n"})
	r.equal("a fork of an adopted VM", r.fork(kept.snapshot()).sh("echo well"), "well")

	paused := guest{Machine: r.host.Machine("paused"), r: r}
	r.equal("still paused", paused.Info().Paused, true)
	r.ok(paused.Resume(r.ctx))
	paused.checkClock()
}

// testCycles kills a worker at random points of its cycles. Each time, whatever the
// next one adopts must work, and once that is removed nothing may be left.
func testCycles(r *rig) {
	cycles := 5
	if lab.Long() {
		cycles = 200
	}
	random := mathrand.New(mathrand.NewPCG(1, 2))
	var length time.Duration
	var kills, machines, snapshots int
	for done := 0; done < cycles; kills++ {
		r.close()
		lines, kill := r.startWorker(true)
		lines.Scan()
		done++
		// Now and then a whole cycle runs first, which also measures one.
		if start := time.Now(); kills%4 == 0 {
			lines.Scan()
			length, done = time.Since(start), done+1
		}
		time.Sleep(time.Duration(random.Float64() * float64(length)))
		kill()

		r.open()
		list, err := r.host.Snapshots()
		r.ok(err)
		machines, snapshots = machines+len(r.host.Machines()), snapshots+len(list)
		for _, s := range list {
			r.fork(s)
		}
		for _, m := range r.host.Machines() {
			// One that was not yet committed, or already being destroyed, may end.
			e, err := m.Start(r.ctx, "probe", vm.Command{Argv: []string{"true"}})
			if err == nil {
				_, err = e.Attach(r.ctx, vm.Offsets{}, nil, nil)
			}
			if err != nil && m.End().Reason != vm.Destroyed {
				r.Fatalf("an adopted VM: %v", err)
			}
		}
		r.clear()
		// A keeper that had not yet taken its lock notices by itself.
		r.eventually("every keeper is gone", func() bool { return len(r.keepers("")) == 0 })
		if r.nothingLeft(); r.Failed() {
			r.FailNow()
		}
	}
	r.Logf("%d cycles, %d kills; adopted %d VMs and %d snapshots", cycles, kills, machines, snapshots)
}
