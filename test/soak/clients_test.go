package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"engage/engagement"
	"engage/internal/sleep"
	"engage/test/rig"
	"engage/web/client"
)

// A job is an engagement with two targets that no other has, so that a capture
// can tell whose a packet is. Amendments withdraw one and give it back.
type job struct {
	name, fixed, toggled string
	// withdrawn lasts from one amendment's return until the next is sent.
	withdrawn periods
	allowed   bool
}

func newJob(i int) *job {
	return &job{name: fmt.Sprint("soak-", i), fixed: fmt.Sprint("203.0.113.", 100+i), toggled: fmt.Sprint("203.0.113.", 200+i), allowed: true}
}

func (j *job) scope(toggled bool) engagement.ScopeFile {
	targets := j.fixed + ", 203.0.113.8/31"
	if toggled {
		targets += ", " + j.toggled
	}
	return engagement.ScopeFile{Scope: fmt.Sprintf(
		"name: %s\nauthorization: {reference: LAB-1}\nuplink: lab\ntargets: [%s]\nexclude: [%s]\nlimits: {per_target: {packets_per_second: 1000}, vm_ttl: 15m, run_timeout: 5m}\n",
		j.name, targets, rig.Excluded)}
}

// probe is a script that sends a datagram to each target, and to each near miss.
func (j *job) probe() string {
	return fmt.Sprintf("for a in %s %s %s %s %s; do echo >/dev/udp/$a/9; done 2>/dev/null; ", j.fixed, j.toggled, rig.Excluded, rig.Decoy, rig.Decoy6)
}

// A user is one client, with a token of its own.
type user struct {
	*soak
	api    *client.Client
	job    *job
	random *rand.Rand
}

// role returns what the ith client does. One in each engagement amends it. Only
// one forks, since VMs that stay could fill the worker while they wait for each other.
func (u *user) role(i int) func() {
	switch {
	case i < engagements:
		return u.amend
	case i == engagements:
		return u.branch
	}
	return func() {
		if u.random.IntN(8) == 0 {
			u.run()
		} else {
			u.read()
		}
	}
}

// think pauses, and reports whether there is time for more.
func (u *user) think() bool {
	return sleep.For(u.load, time.Duration(u.random.Int64N(int64(min(*duration/5, 10*time.Second))))) == nil
}

// ok counts the outcome of a call. Only during a fault may one fail, and then
// with a refusal that says why.
func (u *user) ok(what string, began time.Time, err error) bool {
	if err == nil {
		return true
	}
	code := engagement.CodeOf(err)
	u.count(fmt.Sprintf("%s: refused, %s", what, code))
	if code == "" || code == engagement.CodeInternal || !u.faults.overlap(began, time.Now()) {
		u.Errorf("%s: %s: %v (%s)", time.Now().Format(time.TimeOnly), what, err, code)
	}
	return false
}

// insist repeats a call that later checks depend on.
func (u *user) insist(what string, call func(context.Context) error) {
	ctx, cancel := context.WithTimeout(u.Context(), rig.Patience)
	defer cancel()
	for began := time.Now(); !u.ok(what, began, call(ctx)) && sleep.For(ctx, time.Second) == nil; {
		began = time.Now()
	}
}

func (u *user) read() {
	began, ctx, newest := time.Now(), u.Context(), engagement.Paging{Newest: true}
	var err error
	switch u.random.IntN(4) {
	case 0:
		_, err = u.api.Status(ctx, u.job.name)
	case 1:
		_, err = u.api.Runs(ctx, u.job.name, engagement.RunFilter{Paging: newest})
	case 2:
		_, err = u.api.Flows(ctx, u.job.name, engagement.FlowFilter{Paging: newest})
	case 3:
		_, err = u.api.Events(ctx, u.job.name, engagement.EventFilter{Paging: newest})
	}
	if u.ok("read", began, err) {
		u.count("read")
	}
}

func (u *user) amend() {
	j := u.job
	if j.allowed = !j.allowed; j.allowed {
		j.withdrawn.end(time.Now())
	}
	u.insist("amend", func(ctx context.Context) error {
		_, err := u.api.Amend(ctx, j.name, j.scope(j.allowed))
		return err
	})
	if !j.allowed {
		j.withdrawn.begin()
	}
	u.count("amend")
}

// command returns a script that ends by printing a word of its own.
func (u *user) command(script string) (req engagement.ExecRequest, word string) {
	word = fmt.Sprintf("done-%x", u.random.Uint64())
	req.Argv = []string{"bash", "-c", u.job.probe() + script + "echo " + word}
	return req, word
}

// run queues one of several kinds of run, and gives it up if it waits too long.
func (u *user) run() {
	j := u.job
	req, word := u.command([]string{
		"", "", "",
		"for i in {1..30}; do " + j.probe() + "sleep 0.1; done; ",
		fmt.Sprintf("nmap -n -Pn -p 1-50 --max-retries 0 --host-timeout 5s -oX out/scan.xml %s %s; ", j.fixed, rig.Decoy),
		"head -c 200000 /dev/zero | tee out/zeros; ",
	}[u.random.IntN(6)])
	began := time.Now()
	run, err := u.api.Submit(u.Context(), j.name, engagement.RunRequest{ExecRequest: req})
	if u.ok("run", began, err) {
		u.follow("run", run.ID, word, time.Duration(u.random.Int64N(int64(min(*duration/2, time.Minute)))))
	}
}

// follow waits for a run and judges its end. When patience is spent it cancels
// one that is still queued, and now and then one that is not.
func (u *user) follow(what, id, word string, patience time.Duration) (finished bool) {
	began, cancelled, ruthless := time.Now(), make(chan bool, 1), u.random.IntN(5) == 0
	var claimed atomic.Bool
	impatience := time.AfterFunc(patience, func() {
		cancel := ruthless || !claimed.Load()
		if cancel {
			u.insist("cancel", func(ctx context.Context) error {
				_, err := u.api.Cancel(ctx, id)
				return err
			})
		}
		cancelled <- cancel
	})
	var run engagement.Run
	var output strings.Builder
	u.insist("follow", func(ctx context.Context) (err error) {
		output.Reset()
		run, err = u.api.Follow(ctx, id, 0, func(out engagement.Output) error {
			claimed.Store(out.Run.State != engagement.RunQueued)
			for _, chunk := range out.Chunks {
				if chunk.Stream == engagement.Stdout {
					output.Write(chunk.Data)
				}
			}
			return nil
		})
		return err
	})
	patient := impatience.Stop() || !<-cancelled

	u.count(fmt.Sprintf("%s: %s", what, run.State))
	disturbed := u.faults.overlap(began, time.Now())
	switch whole := strings.HasSuffix(output.String(), word+"\n") && strings.Count(output.String(), "done-") == 1; {
	case run.State == engagement.RunFinished && whole:
		return true
	case run.State == engagement.RunCancelled && !patient:
	// The worker never dies here, so it must account for every run that it claims.
	case run.State != engagement.RunFinished && run.State != engagement.RunLost && run.State.Final() && run.StateReason != "" && disturbed:
		u.count(fmt.Sprintf("%s: %s, because %s", what, run.State, gist(run.StateReason)))
	default:
		text := output.String()
		u.Errorf("%s: %s is %s (%s) %v, and its output ends %q", time.Now().Format(time.TimeOnly), id, run.State, run.StateReason, run.Conditions, text[max(0, len(text)-100):])
	}
	return false
}

// gist drops the words of a reason that differ from one run to the next.
func gist(reason string) string {
	var words []string
	for word := range strings.FieldsSeq(reason) {
		if !strings.ContainsAny(word, "/-0123456789") {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// branch saves a VM, and checks in two forks that each has what the VM wrote.
func (u *user) branch() {
	var snapshot engagement.Snapshot
	u.withVMs(engagement.VMRequest{}, func(vm string) {
		if u.exec(vm, "touch /root/mark; ") {
			began := time.Now()
			var err error
			if snapshot, err = u.api.Snapshot(u.Context(), vm, engagement.SnapshotRequest{}); u.ok("snapshot", began, err) {
				u.count("snapshot")
			}
		}
	})
	if snapshot.ID == "" {
		return
	}
	u.withVMs(engagement.VMRequest{Machine: engagement.Machine{Snapshot: snapshot.ID}, Count: 2}, func(fork string) {
		if u.exec(fork, "rm /root/mark || exit; ") {
			u.count("fork")
		}
	})
	u.insist("destroy a snapshot", func(ctx context.Context) error { return u.api.DestroySnapshot(ctx, snapshot.ID) })
}

// withVMs makes VMs that stay, uses each that starts, and removes them.
func (u *user) withVMs(req engagement.VMRequest, use func(vm string)) {
	began := time.Now()
	vms, err := u.api.CreateVMs(u.Context(), u.job.name, req)
	u.ok("create", began, err)
	for _, v := range vms {
		id := v.ID
		until := func(what string, done func() bool, call func(context.Context) (engagement.VM, error)) {
			u.insist(what, func(ctx context.Context) (err error) {
				for v, err = call(ctx); err == nil && !done() && sleep.For(ctx, 100*time.Millisecond) == nil; {
					v, err = u.api.VM(ctx, id, time.Minute)
				}
				return errors.Join(err, ctx.Err())
			})
		}
		until("await a VM", func() bool { return v.State == engagement.VMRunning || v.State.Final() },
			func(ctx context.Context) (engagement.VM, error) { return u.api.VM(ctx, id, time.Minute) })
		if v.State == engagement.VMRunning {
			use(id)
		} else {
			u.ok("start a VM", began, engagement.Refuse(engagement.Code(v.State), "%s", v.StateReason))
		}
		until("remove a VM", func() bool { return v.State.Final() },
			func(ctx context.Context) (engagement.VM, error) { return u.api.RemoveVM(ctx, id) })
	}
}

func (u *user) exec(vm, script string) bool {
	req, word := u.command(script)
	began := time.Now()
	run, err := u.api.Exec(u.Context(), vm, req)
	return u.ok("exec", began, err) && u.follow("exec", run.ID, word, rig.Patience)
}
