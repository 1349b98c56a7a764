// Package soak_test keeps a small worker under more load than it can take, fills
// its disk and stalls its database, and then judges it by what the lab's hosts
// received. `make soak` runs it for half an hour, and `make test` for moments.
package soak_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"engage/engagement"
	"engage/internal/sleep"
	"engage/test/lab"
	"engage/test/rig"
	"engage/web/client"
)

var (
	duration = flag.Duration("duration", 20*time.Second, "for how long the clients start new work")
	capacity = flag.Int("capacity", 4, "the most VMs that the worker runs at once")
)

const clients, engagements = 50, 3

// A soak is the stack under test, and what its clients have seen.
type soak struct {
	*testing.T
	stack  *rig.Stack
	site   *rig.Site
	worker *rig.Worker
	owner  *client.Client
	jobs   []*job
	// load ends when no new work is to be started.
	load context.Context

	faults periods
	mu     sync.Mutex
	tally  map[string]int
}

func TestSoak(t *testing.T) {
	lab.NeedLong(t)
	lab.NeedRoot(t)
	s := newSoak(t)
	var users []*user
	for i := range clients {
		token, err := s.owner.CreateToken(t.Context(), engagement.TokenRequest{Name: fmt.Sprint("client-", i), Role: engagement.Operator})
		s.must(err)
		users = append(users, &user{s, s.stack.Client(t, token.Secret), s.jobs[i%engagements], rand.New(rand.NewPCG(1, uint64(i)))})
	}
	s.rest()
	gauges := []*gauge{s.newGauge("server", s.stack.ServerPID(t), clients), s.newGauge("worker", s.worker.PID(), 0)}

	load, end := context.WithTimeout(t.Context(), *duration)
	defer end()
	s.load = load
	var all sync.WaitGroup
	for i, u := range users {
		all.Go(func() {
			for work := u.role(i); u.think(); {
				work()
			}
		})
	}
	all.Go(s.causeFaults)
	for sleep.For(load, min(*duration/20, 5*time.Second)) == nil {
		for _, g := range gauges {
			g.sample(t)
		}
	}
	all.Wait()

	s.checkRecovery(users[0])
	for _, g := range gauges {
		g.check(t)
	}
	for _, j := range s.jobs {
		s.checkRecord(j)
	}
	s.checkCaptures()
	s.checkTally()
}

func newSoak(t *testing.T) *soak {
	s := &soak{T: t, site: rig.NewSite(t), tally: map[string]int{}}
	t.Cleanup(func() { s.site.CheckRestored(t) })
	s.stack = rig.New(t, lab.NewNamespace(t))
	s.stack.Must(t, "uplink", "add", "lab", "--namespace", s.site.Path())

	// The worker's folder is a file system of its own, so that it can be filled.
	s.must(os.MkdirAll(s.disk(), 0o711))
	s.must(syscall.Mount("soak", s.disk(), "tmpfs", 0, "mode=711,size="+diskSize))
	t.Cleanup(func() {
		// The rig looks for leftovers only later, when these would be gone.
		for _, pattern := range []string{"vms/*", "orphans/*", "vm/machines/*", "vm/snapshots/*", "net/networks/*", "net/hubs/*"} {
			if left, _ := filepath.Glob(filepath.Join(s.disk(), pattern)); len(left) > 0 {
				t.Errorf("the worker left %v", left)
			}
		}
		s.must(syscall.Unmount(s.disk(), syscall.MNT_DETACH))
	})
	s.worker = s.stack.StartWorker(t, "--capacity", strconv.Itoa(*capacity), "--pool", "1")
	t.Cleanup(s.showLogs)

	s.owner = s.stack.Client(t, "")
	for i := range engagements {
		j := newJob(i)
		_, err := s.owner.Start(t.Context(), j.scope(true))
		s.must(err)
		s.jobs = append(s.jobs, j)
	}
	return s
}

func (s *soak) disk() string { return filepath.Join(s.stack.Home, "worker") }

// rest waits until the worker holds nothing but its pool.
func (s *soak) rest() {
	s.worker.Await(s, "the worker to come to rest", func(w engagement.Worker) bool {
		held, _ := os.ReadDir(filepath.Join(s.disk(), "vms")) // missing until the first VM
		return w.VMs == 0 && w.Pooled == 1 && w.Unfit == "" && len(held) == 0
	})
}

func (s *soak) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *soak) count(outcome string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally[outcome]++
}

func (s *soak) showLogs() {
	if !s.Failed() {
		return
	}
	server, _ := os.ReadFile(filepath.Join(s.stack.Home, "logs", "server.log")) // only to explain a failure
	for name, log := range map[string]string{"server": string(server), "worker": s.worker.Log()} {
		s.Logf("the end of the %s's log:\n%s", name, log[max(0, len(log)-20_000):])
	}
}
