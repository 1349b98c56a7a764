package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"engage/engagement"
	"engage/test/lab"
	"engage/web/client"
)

// Client returns a client of the stack's API, for loads that a process for each
// call would distort. An empty token stands for the owner's.
func (s *Stack) Client(t lab.T, token string) *client.Client {
	t.Helper()
	if token == "" {
		s.Must(t, "list") // starts the server
		owner, err := os.ReadFile(filepath.Join(s.Home, "server", "owner-token"))
		check(t, "read the owner's token", err)
		token = string(owner)
	}
	var state struct{ API string }
	data, err := os.ReadFile(filepath.Join(s.Home, "local", "state.json"))
	check(t, "find the server", err)
	check(t, "find the server", json.Unmarshal(data, &state))
	transport := &http.Transport{MaxIdleConnsPerHost: 32}
	if s.machine != nil {
		transport.DialContext = s.machine.Dial
	}
	t.Cleanup(transport.CloseIdleConnections)
	c, err := client.New(client.Config{URL: "http://" + state.API, Token: token, HTTP: &http.Client{Transport: transport}})
	check(t, "make a client", err)
	return c
}

// A Worker is one that a test has started with flags of its own. It has the
// folder of the local worker, so no command that starts that one may be used.
type Worker struct {
	process *Process
	api     *client.Client
}

const ownWorker = "own"

// StartWorker starts a worker, and waits until it is online.
func (s *Stack) StartWorker(t lab.T, flags ...string) *Worker {
	t.Helper()
	w := &Worker{api: s.Client(t, "")}
	enrolment, err := w.api.EnrolWorker(context.Background(), ownWorker)
	check(t, "enrol a worker", err)
	cmd := s.Command(append([]string{"worker"}, flags...)...)
	cmd.Env = append(cmd.Env, "ENGAGE_JOIN="+enrolment.Token())
	w.process = s.Start(t, cmd)
	t.Cleanup(func() { w.Stop(t) })
	w.Await(t, "the worker", func(engagement.Worker) bool { return true })
	return w
}

// Await waits until the worker is online, and the server describes it as wanted.
func (w *Worker) Await(t lab.T, what string, wanted func(engagement.Worker) bool) {
	t.Helper()
	Eventually(t, what, func() bool {
		if w.process.Ended() {
			t.Fatalf("rig: the worker has ended: %s", w.process.result())
		}
		workers, err := w.api.Workers(context.Background())
		check(t, "list the workers", err)
		return slices.ContainsFunc(workers, func(is engagement.Worker) bool { return is.Online && is.PID == w.PID() && wanted(is) })
	})
}

// PID returns the ID of the worker's process.
func (w *Worker) PID() int { return w.process.cmd.Process.Pid }

// Log returns what the worker has logged.
func (w *Worker) Log() string { return w.process.stderr.String() }

// Stop ends the worker and its VMs in good order. It may be repeated.
func (w *Worker) Stop(t lab.T) {
	t.Helper()
	_ = w.process.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	if r := w.process.Wait(t); r.Status != 0 {
		t.Fatalf("rig: %s", r)
	}
}

// Usage is what a process holds.
type Usage struct {
	// ResidentMiB includes the pages of its program, and PrivateMiB does not.
	ResidentMiB, PrivateMiB float64
	Descriptors, Threads    int
}

// UsageOf reads a process' usage.
func UsageOf(t lab.T, pid int) Usage {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, "read a process' usage", err)
	field := func(name string) int {
		_, rest, _ := strings.Cut(string(status), "\n"+name+":")
		n, err := strconv.Atoi(strings.Fields(rest + " none")[0])
		check(t, "read a process' "+name, err)
		return n
	}
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	check(t, "count a process' descriptors", err)
	return Usage{float64(field("VmRSS")) / 1024, float64(field("RssAnon")) / 1024, len(open), field("Threads")}
}

// PostgresPIDs returns the IDs of the processes of the stack's database.
func (s *Stack) PostgresPIDs() []int {
	return slices.DeleteFunc(s.Processes(), func(pid int) bool {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // empty if it has ended
		return filepath.Base(program) != "postgres"
	})
}
