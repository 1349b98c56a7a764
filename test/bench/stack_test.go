package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"engage/engagement"
	"engage/test/bench/figure"
	"engage/test/lab"
	"engage/test/rig"
	"engage/vm"
	"engage/web/client"
)

// A stack is the whole product with one open engagement, reached by its API.
type stack struct {
	*testing.B
	*rig.Stack
	worker *rig.Worker
	api    *client.Client
	pool   int
}

const name = "bench"

var echo = engagement.ExecRequest{Command: engagement.Command{Argv: []string{"echo"}}}

func newStack(b *testing.B, pool int, flags ...string) *stack {
	lab.NeedRoot(b)
	site := rig.NewSite(b)
	s := &stack{B: b, Stack: rig.New(b, lab.NewNamespace(b)), pool: pool}
	s.Must(b, "uplink", "add", "lab", "--namespace", site.Path())
	s.worker, s.api = s.StartWorker(b, append(flags, "--pool", strconv.Itoa(pool))...), s.Client(b, "")
	_, err := s.api.Start(b.Context(), engagement.ScopeFile{Scope: "name: " + name + "\nauthorization: {reference: LAB-1}\nuplink: lab\ntargets: [203.0.113.0/24]\nlimits: {vm_ttl: 30m, run_timeout: 10m}\n"})
	must(b, err)
	return s
}

// rest waits until one sample's work, the pool's refill included, cannot fall into the next.
func (s *stack) rest() {
	s.worker.Await(s, "the worker to come to rest", func(w engagement.Worker) bool { return w.VMs == 0 && w.Pooled == s.pool })
}

// follow copies a run's output, and fails unless it succeeds.
func (s *stack) follow(run engagement.Run, err error, to io.Writer) {
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Minute) // go test's own timeout spares benchmarks
	defer cancel()
	if err == nil {
		run, err = s.api.Follow(ctx, run.ID, 0, func(out engagement.Output) (err error) {
			for _, chunk := range out.Chunks {
				_, err = to.Write(chunk.Data)
			}
			return err
		})
	}
	if err != nil || run.State != engagement.RunFinished || run.StdoutBytes == 0 {
		s.Errorf("%v: %+v", err, run)
	}
}

// answer makes VMs that stay, and returns the milliseconds until each has written something.
func (s *stack) answer(req engagement.VMRequest) ([]engagement.VM, float64) {
	last := &stopwatch{began: time.Now()}
	vms, err := s.api.CreateVMs(s.Context(), name, req)
	must(s, err)
	s.echoIn(vms, last)
	return vms, last.ms
}

func (s *stack) echoIn(vms []engagement.VM, to io.Writer) {
	var all sync.WaitGroup
	for _, v := range vms {
		all.Go(func() {
			run, err := s.api.Exec(s.Context(), v.ID, echo)
			s.follow(run, err, to)
		})
	}
	all.Wait()
}

func (s *stack) remove(vms []engagement.VM) {
	var all sync.WaitGroup
	for _, v := range vms {
		all.Go(func() {
			if _, err := s.api.RemoveVM(s.Context(), v.ID); err != nil {
				s.Error(err)
			}
		})
	}
	all.Wait()
	s.rest()
}

// BenchmarkStart times a run from the API call to its first output, and to its
// end. It is the engagement's only VM, so it also pays for the link to the uplink.
func BenchmarkStart(b *testing.B) {
	for pool, label := range []string{"pool empty", "from the pool"} {
		b.Run(label, func(b *testing.B) {
			s, x := newStack(b, pool), newBare(b, lab.NewNamespace(b))
			written := s.commits()
			submit := func() (first, whole float64) {
				defer s.rest()
				before := written()
				watch := &stopwatch{began: time.Now()}
				run, err := s.api.Submit(b.Context(), name, engagement.RunRequest{ExecRequest: echo})
				s.follow(run, err, watch)
				whole = figure.Since(watch.began)
				figure.Add("commits during a run", written()-before, 0)
				s.breakDown(run, watch.began, label)
				return watch.ms, whole
			}
			// The first of each reads the template through.
			submit()
			x.answers(x.template, 1)
			for b.Loop() {
				figure.Pair("first output, "+label, func() float64 {
					first, whole := submit()
					figure.Add("sealed record, "+label, whole, 0)
					return first
				}, func() float64 { return x.answers(x.template, 1) })
			}
		})
	}
}

// commits returns a count of the database's transactions that have written.
func (s *stack) commits() func() float64 {
	password, err := os.ReadFile(filepath.Join(s.Home, "postgres", "password"))
	must(s, err)
	db, err := pgx.Connect(s.Context(), fmt.Sprintf("host=%s user=engage dbname=postgres password=%s", filepath.Join(s.Home, "postgres", "socket"), password))
	must(s, err)
	s.Cleanup(func() { db.Close(context.Background()) })
	return func() (n float64) {
		must(s, db.QueryRow(s.Context(), `SELECT txid_snapshot_xmax(txid_current_snapshot())::float8`).Scan(&n))
		return n
	}
}

// breakDown reports when a run's steps were done, as its record has them.
func (s *stack) breakDown(run engagement.Run, began time.Time, label string) {
	events, err := s.api.Events(s.Context(), name, engagement.EventFilter{Paging: engagement.Paging{Newest: true, Limit: 20}})
	must(s, err)
	output, err := s.api.Output(s.Context(), run.ID, 0, 0)
	must(s, err)
	v, err := s.api.VM(s.Context(), run.VM, 0)
	must(s, err)
	steps := map[string]time.Time{"guest ready": *v.Started, "output at the worker": output.Chunks[0].At}
	for _, e := range events.Items {
		if e.Kind == "run.claimed" && e.Subject == run.ID {
			steps["claimed"] = e.At
		} else if e.Kind == "revision.applied" && e.Subject == run.VM {
			var applied struct{ Done time.Time }
			must(s, json.Unmarshal(e.Data, &applied))
			steps["rules read back"] = applied.Done
		}
	}
	for step, at := range steps {
		figure.Add(step+", "+label, at.Sub(began).Seconds()*1000, 0)
	}
}

func BenchmarkForks(b *testing.B) {
	s, x := newStack(b, 0), newBare(b, lab.NewNamespace(b))
	parent, _ := s.answer(engagement.VMRequest{})
	snapshot, err := s.api.Snapshot(b.Context(), parent[0].ID, engagement.SnapshotRequest{})
	must(b, err)
	s.remove(parent)

	m, err := x.restore(x.template, x.network(nil))
	must(b, err)
	must(b, run(b.Context(), m, io.Discard, "echo"))
	saved, err := m.Snapshot(b.Context(), vm.SnapshotSpec{ID: "bare"})
	must(b, err)
	x.destroyAll()

	for b.Loop() {
		figure.Pair("ten forks have answered", func() float64 {
			forks, ms := s.answer(engagement.VMRequest{Machine: engagement.Machine{Snapshot: snapshot.ID}, Count: 10})
			s.remove(forks)
			return ms
		}, func() float64 { return x.answers(saved, 10) })
	}
}

// BenchmarkIdle looks at a server and a worker that have done one run.
func BenchmarkIdle(b *testing.B) {
	s := newStack(b, 1)
	for b.Loop() {
		run, err := s.api.Submit(b.Context(), name, engagement.RunRequest{ExecRequest: echo})
		s.follow(run, err, io.Discard)
		s.rest()
		figure.Add("idle server, resident", rig.UsageOf(b, s.ServerPID(b)).ResidentMiB, 0)
		figure.Add("idle worker, resident", rig.UsageOf(b, s.worker.PID()).ResidentMiB, 0)
	}
}

// BenchmarkCapacity starts a VM for each round, and keeps them all. The worker is told
// to promise more memory than the host may have. It never promises more disk, so
// the VMs' scratch disks are small.
func BenchmarkCapacity(b *testing.B) {
	s := newStack(b, 0, "--capacity", "1000", "--memory", "512000")
	count := 0
	for b.Loop() {
		count++
	}
	memory, descriptors := s.memoryMiB(), rig.UsageOf(b, s.worker.PID()).Descriptors
	var vms []engagement.VM
	for len(vms) < count {
		more, _ := s.answer(engagement.VMRequest{Machine: engagement.Machine{DiskMiB: 128}, Count: min(10, count-len(vms))})
		if vms = append(vms, more...); b.Failed() {
			b.Fatalf("fewer than %d VMs answered", len(vms))
		}
	}
	figure.Add("host memory for each", (s.memoryMiB()-memory)/float64(count), 0)
	figure.Add("worker descriptors for each", float64(rig.UsageOf(b, s.worker.PID()).Descriptors-descriptors)/float64(count), 0)

	control := append(s.PostgresPIDs(), s.ServerPID(b))
	rest := slices.DeleteFunc(s.Processes(), func(pid int) bool { return slices.Contains(control, pid) })
	var meters sync.WaitGroup
	for label, pids := range map[string][]int{
		"CPU with all idle, server and Postgres": control, "CPU with all idle, worker and VMs": rest, "  of which the worker": {s.worker.PID()},
	} {
		meters.Go(func() { figure.Add(label, cpuPercent(pids, 20*time.Second), 0) })
	}
	meters.Wait()

	// Ten at a time, as they were started: the row is about what a host holds, not its CPUs.
	for some := range slices.Chunk(vms, 10) {
		s.echoIn(some, io.Discard)
	}
	figure.Add("VMs held and answering", float64(len(vms)), 0)
	s.remove(vms)
}

// memoryMiB sums the proportional set sizes of the stack's processes.
func (s *stack) memoryMiB() (mib float64) {
	for _, pid := range s.Processes() {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)) // empty if it has ended
		if _, rest, ok := strings.Cut(string(rollup), "\nPss:"); ok {
			kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
			must(s, err)
			mib += kib / 1024
		}
	}
	return mib
}

// cpuPercent returns how much of a core some processes use over a period.
func cpuPercent(pids []int, period time.Duration) float64 {
	before, began := figure.CPUTime(pids...), time.Now()
	time.Sleep(period)
	return 100 * float64(figure.CPUTime(pids...)-before) / float64(time.Since(began))
}
