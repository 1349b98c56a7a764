package tree_test

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
)

func (b bench) snapshotFiles() []string {
	files, _ := filepath.Glob(filepath.Join(b.Home, "worker/vm/snapshots/*")) // the pattern is well formed
	return files
}

// TestCyclesLeaveNothing kills the worker at a random point of every other
// cycle. Any step may then fail, but nothing may be left.
func TestCyclesLeaveNothing(t *testing.T) {
	b := newBench(t)
	b.Open(t, "cycles", scope)
	cycles, random := 4, rand.New(rand.NewPCG(1, 4))
	if lab.Long() {
		cycles = 200
	}
	cycle := func() (whole bool) {
		step := func(args ...string) string {
			r := b.Try(t, args...)
			whole = whole && r.Status == 0
			return strings.TrimSpace(r.Stdout)
		}
		whole = true
		vm := step("vm", "create", "cycles")
		snapshot := step("snapshot", vm)
		step("vm", "exec", step("fork", snapshot), "--", "true")
		step("prune", vm)
		return whole
	}

	var length time.Duration
	for i := range cycles {
		worker, began := b.Worker(t).PID, time.Now()
		if i%2 == 0 {
			if !cycle() {
				t.Fatalf("cycle %d failed with nothing in its way", i)
			}
			length = time.Since(began)
			continue
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			cycle()
		}()
		time.Sleep(time.Duration(random.Float64() * float64(length)))
		b.Kill(t, worker)
		b.Must(t, "resume", "cycles") // starts the worker again
		<-done
	}

	// What a broken cycle could not name, a tester would remove now.
	for id, node := range b.tree(t, "cycles") {
		if !node.Freed {
			b.Must(t, "prune", id)
		}
	}
	b.Verdict(t, "cycles")
	for _, run := range b.Runs(t, "cycles") {
		if !run.State.Final() {
			t.Errorf("%s is still %s", run.ID, run.State)
		}
	}
	rig.Eventually(t, "the worker to hold nothing", func() bool {
		vms, _ := filepath.Glob(filepath.Join(b.Home, "worker/vms/*"))
		machines, _ := filepath.Glob(filepath.Join(b.Home, "worker/vm/machines/*"))
		return len(vms)+len(machines)+len(b.snapshotFiles()) == 0
	})
	if v := b.Verdict(t, "cycles"); v.Result != engagement.InScope {
		t.Errorf("no guest sent anything, and the verdict is %+v", v)
	}
}
