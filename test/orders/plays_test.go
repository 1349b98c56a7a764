package orders_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"engage/engagement"
	"engage/web/client"
)

// stopsWithin is how long traffic may outlast a crash.
const stopsWithin = 5 * time.Second

// plays holds each kind of order and fault. A play first gives the orders that
// it needs, so that there is always traffic for it to stop.
var plays = map[string]func(*world){
	"run":     func(w *world) { w.run(w.random.IntN(2) == 0) },
	"exec":    (*world).exec,
	"pause":   func(w *world) { w.ensureSending(); w.pause() },
	"resume":  (*world).ensureSending,
	"stop":    func(w *world) { w.ensureSending(); w.stop() },
	"amend":   (*world).amend,
	"approve": (*world).approve,
	"deny":    (*world).deny,
	"cancel":  (*world).cancel,
	"revoke":  (*world).revoke,

	"kill-worker":   func(w *world) { w.crash("the worker", func() []int { return []int{w.Worker(w).PID} }) },
	"kill-server":   func(w *world) { w.crash("the server", func() []int { return []int{w.ServerPID(w)} }) },
	"kill-postgres": func(w *world) { w.crash("Postgres", w.PostgresPIDs) },
	"power-cut":     func(w *world) { w.restart("a power cut", func() { w.kill(w.Processes()...) }) },
	"down":          func(w *world) { w.restart("down", func() { w.Must(w, "down") }) },
	"fill-disk":     (*world).fillDisk,
	"restore":       (*world).restore,
}

func (w *world) resume() {
	if w.state != engagement.Open {
		w.give("resume", func() {
			w.Must(w, "resume", name)
			w.state = engagement.Open
		})
	}
}

func (w *world) ensureSending() {
	if w.resume(); len(w.senders) == 0 {
		w.run(false)
	}
}

// makeRoom keeps the senders few, and the engagement open for one more.
func (w *world) makeRoom() {
	if len(w.senders) >= 2 {
		w.cancel()
	}
	w.resume()
}

// client returns that of the owner, or of a token that can be revoked.
func (w *world) client(byToken bool) *client.Client {
	if !byToken {
		return w.api
	}
	if w.token.ID == "" {
		w.token = must(w.api.CreateToken(w.Context(), engagement.TokenRequest{Role: engagement.Operator, Engagement: name}))(w)
	}
	return w.api.As(w.token.Secret)
}

func (w *world) run(byToken bool) {
	w.makeRoom()
	w.send("run", byToken, func(req engagement.ExecRequest) (engagement.Run, error) {
		return w.client(byToken).Submit(w.Context(), name, engagement.RunRequest{ExecRequest: req})
	})
}

func (w *world) exec() {
	w.makeRoom()
	if w.vm == "" {
		w.vm = w.Must(w, "vm", "create", name)
	}
	w.send("exec", false, func(req engagement.ExecRequest) (engagement.Run, error) { return w.api.Exec(w.Context(), w.vm, req) })
}

// plan starts a plan whose first step sends, and whose second waits behind it.
func (w *world) plan(byToken bool) (first, second sender) {
	for _, s := range w.senders {
		if s.planned { // at most one is, and the new plan would wait for it
			w.cancelRun(s)
		}
	}
	w.makeRoom()
	first, second = w.newSender(byToken), w.newSender(byToken)
	first.planned, second.planned = true, true
	w.give("plan", func() {
		steps := fmt.Sprintf("\nplan: [run: %q, run: %q]", "bash -c '"+first.script()+"'", "bash -c '"+second.script()+"'")
		w.Must(w, "amend", name, w.Scope(w, name, w.scope()+steps))
		runs := must(w.client(byToken).RunPlan(w.Context(), name))(w).Runs
		first.run, second.run = runs[0], runs[1]
		w.senders[first.port], w.ever[first.port], w.ever[second.port] = first, first, second
	})
	return first, second
}

func (w *world) pause() {
	w.give("pause", func() {
		w.Must(w, "pause", name)
		w.state = engagement.Paused
	})
}

func (w *world) stop() {
	w.give("stop", func() {
		w.Must(w, "stop", "--all")
		w.stopped()
	})
}

func (w *world) stopped() {
	w.state, w.approved, w.grants, w.vm = engagement.Stopped, false, nil, ""
	clear(w.senders)
}

// ensureSender leaves a paused engagement paused, so that orders are also given during a pause.
func (w *world) ensureSender() sender {
	if len(w.senders) == 0 {
		w.ensureSending()
	}
	ports := slices.Sorted(maps.Keys(w.senders))
	return w.senders[ports[w.random.IntN(len(ports))]]
}

func (w *world) amend() {
	w.ensureSender()
	w.give("amend", func() {
		w.withdrawn = !w.withdrawn
		w.Must(w, "amend", name, w.Scope(w, name, w.scope()))
	})
}

// approve asks for the gated name by its address, and grants it.
func (w *world) approve() {
	w.ensureSender()
	target := gated + ":9/udp"
	if w.approved { // the address is open now, so only the name says what is meant
		target = "cache.example.com"
	}
	w.give("approve", func() {
		id := w.Must(w, "approval", "request", name, target, "--reason", "a test")
		w.Must(w, "approve", id)
		w.approved, w.grants = true, append(w.grants, id)
	})
}

// deny ends one of two grants.
func (w *world) deny() {
	for len(w.grants) < 2 {
		w.approve()
	}
	w.ensureSender()
	w.give("deny", func() {
		w.Must(w, "deny", w.grants[w.random.IntN(len(w.grants))])
		w.approved, w.grants = false, nil
	})
}

func (w *world) cancel() { w.cancelRun(w.ensureSender()) }

func (w *world) cancelRun(s sender) {
	w.give("cancel", func() {
		w.Must(w, "cancel", s.run)
		delete(w.senders, s.port)
	})
}

// revoke ends a token that has one run sending and another queued.
func (w *world) revoke() {
	w.plan(true)
	w.give("revoke", func() {
		w.Must(w, "token", "revoke", w.token.ID)
		w.token = engagement.Token{}
		maps.DeleteFunc(w.senders, func(_ uint16, s sender) bool { return s.byToken })
	})
}

// read gives the commands that only read, which start what has died.
func (w *world) read() {
	if r := w.Try(w, "status", name); r.Status != 0 || strings.Contains(r.Stderr, "starting the local worker") {
		w.Errorf("reading failed, or started a worker: %s", r)
	}
	w.api = w.Client(w, "")
}

// crash kills one part of the stack. The runs outlast that, paused.
func (w *world) crash(part string, pids func() []int) {
	w.ensureSending()
	w.give("kill "+part, func() {
		w.kill(pids()...)
		killed := time.Now()
		w.read()
		time.Sleep(time.Until(killed.Add(stopsWithin)))
		w.state = engagement.Paused
	})
	w.resume()
}

// restart ends the stack with its VMs in the middle of a plan. The next step waits for a resume.
func (w *world) restart(how string, end func()) {
	_, second := w.plan(false)
	w.give(how, func() {
		end()
		w.state, w.vm, w.senders = engagement.Paused, "", map[uint16]sender{second.port: second}
	}, w.read)
	w.resume()
}

// fillDisk gives each brake while the database can store nothing.
func (w *world) fillDisk() {
	cancelled := w.ensureSender()
	w.resume()
	ballast := filepath.Join(w.disk(), "ballast")
	w.give("fill the database's disk", func() {
		w.fill(ballast)
		// The tables have some room of their own. A large scope is what runs out of it.
		r := w.Try(w, "amend", name, w.Scope(w, name, w.scope()+"\n"+w.padding()))
		if r.Status != 1 || !strings.Contains(r.Stderr, "disk is full") {
			w.Fatalf("the error does not name the disk: %s", r)
		}
		time.Sleep(stopsWithin)
		w.state = engagement.Paused
	})
	if r := w.Try(w, "doctor"); r.Status != 1 || !strings.Contains(r.Stdout, "disk is full") {
		w.Fatalf("doctor does not name the disk: %s", r)
	}
	w.give("cancel, with a full disk", func() {
		w.Must(w, "cancel", cancelled.run)
		delete(w.senders, cancelled.port)
	})
	if w.pause(); w.random.IntN(2) == 0 {
		w.stop()
	}
	w.give("make room", func() { w.ok(os.Remove(ballast)) })
	w.resume()
}

func (w *world) fill(path string) {
	f := must(os.Create(path))(w)
	defer f.Close()
	var err error
	for block := make([]byte, 1<<20); err == nil; {
		_, err = f.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		w.Fatal(err)
	}
}

// padding returns comments that do not compress.
func (w *world) padding() string {
	var text strings.Builder
	for text.Len() < 100<<10 {
		fmt.Fprintf(&text, "# %x%x%x\n", w.random.Uint64(), w.random.Uint64(), w.random.Uint64())
	}
	return text.String()
}

// restore goes back to a backup in which a run was queued that has sent since.
func (w *world) restore() {
	first, second := w.plan(false)
	dir := w.TempDir()
	backup, key := filepath.Join(dir, "backup"), filepath.Join(dir, "key")
	w.Must(w, "backup", backup, "--key", key)
	w.give("cancel the plan's first step", func() {
		w.Must(w, "cancel", first.run)
		delete(w.senders, first.port)
		w.senders[second.port] = second
	})
	w.give("restore", func() {
		w.Must(w, "down")
		w.state, w.approved, w.grants, w.vm = engagement.Paused, false, nil, ""
		clear(w.senders)
	}, func() {
		w.install()
		w.Must(w, "restore", backup, "--key", key)
	}, w.read)
	w.resume()
	// This starts the worker, which would take the queued run if it could.
	w.Must(w, "run", name, "--", "true")
	if run := must(w.api.Run(w.Context(), second.run))(w); run.State != engagement.RunLost {
		w.Fatalf("a run that was queued at the backup is %s", run.State)
	}
}
