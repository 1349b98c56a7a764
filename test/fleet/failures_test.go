package fleet_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"engage/engagement"
	"engage/test/lab"
	"engage/test/rig"
	"engage/web/client"
)

// A witness is the target. It counts how often each run has come.
type witness struct {
	mu   sync.Mutex
	seen map[string]int
}

func (w *witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen[r.URL.Path[1:]]++
	fmt.Fprint(out, "saw ", r.URL.Path[1:])
}

func (f *fleet) runs(t *testing.T) map[string]engagement.Run {
	page := insist(t, f, func(ctx context.Context, c *client.Client) (engagement.Page[engagement.Run], error) {
		return c.Runs(ctx, "failures", engagement.RunFilter{Paging: engagement.Paging{Limit: 5000}})
	})
	runs := map[string]engagement.Run{}
	for _, run := range page.Items {
		runs[run.ID] = run
	}
	return runs
}

// faults returns the things that go wrong. Each mends itself before it returns.
func (f *fleet) faults(t *testing.T, random *rand.Rand) []func() {
	linger := func() { time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond) }
	crash := func(daemons ...*daemon) {
		for _, d := range daemons {
			t.Log("killing", d.name)
			d.end(syscall.SIGKILL)
		}
		linger()
		for _, d := range daemons {
			d.start(t)
		}
	}
	return []func(){
		func() { crash(f.crew[random.IntN(2)]) },
		func() { crash(f.servers[random.IntN(2)]) },
		func() { crash(f.servers...) },
		func() { crash(f.brokers[random.IntN(3)]) },
		func() { crash(f.brokers...) },
		func() {
			t.Log("killing Postgres")
			f.postgres.Crash()
			linger()
			f.postgres.Start(t)
		},
		func() {
			worker := workerName(random.IntN(2))
			t.Log("cutting off", worker)
			defer f.cut(t, worker)()
			linger()
			linger()
		},
	}
}

func (f *fleet) testFailures(t *testing.T) {
	total, random := 21, rand.New(rand.NewPCG(6, 200))
	if lab.Long() {
		total = 200
	}
	target := &witness{seen: map[string]int{}}
	f.site.DMZ.HTTP(t, ":8080", target)
	f.open(t, "failures", "")
	checkCutOff := f.cutOffSender(t)

	var (
		faults    = f.faults(t, random)
		accepted  []string
		confirmed = map[string]engagement.Run{}
		attempts  int
	)
	for round := 0; len(accepted) < total; round++ {
		for range min(3, total-len(accepted)) {
			accepted = append(accepted, insist(t, f, func(ctx context.Context, c *client.Client) (engagement.Run, error) {
				attempts++ // a refused attempt may have been stored all the same, so none shares a name
				command := engagement.Command{Argv: []string{"curl", "-sS", "-m", "20", fmt.Sprintf("http://%s:8080/%d", rig.Web, attempts)}}
				return c.Submit(ctx, "failures", engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: command}})
			}).ID)
		}
		// The fault strikes while this round's runs are under way.
		rig.Eventually(t, "a run to be claimed", func() bool {
			runs := f.runs(t)
			for id, run := range runs {
				if _, known := confirmed[id]; !known && run.State.Final() {
					confirmed[id] = run
				}
			}
			return runs[accepted[len(accepted)-1]].State != engagement.RunQueued
		})
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		if round%len(faults) == 0 {
			random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		faults[round%len(faults)]()
		if round == len(faults)-1 {
			checkCutOff()
		}
	}

	var status engagement.Status
	rig.Eventually(t, "every VM to end", func() bool {
		status = insist(t, f, func(ctx context.Context, c *client.Client) (engagement.Status, error) {
			return c.Status(ctx, "failures")
		})
		return status.VMs == 0
	})
	t.Logf("the runs ended as %v; the verdict is %s, with %d packets unaccounted for", status.Runs, status.Verdict.Result, status.Verdict.Unaccounted)
	if status.Runs[engagement.RunFinished] < total/2 || status.Verdict.Result == engagement.Violation {
		t.Error("too few runs finished, or a packet left the scope")
	}
	f.checkRuns(t, accepted, confirmed, target)
}

func (f *fleet) checkRuns(t *testing.T, accepted []string, confirmed map[string]engagement.Run, target *witness) {
	runs := f.runs(t)
	for _, id := range accepted {
		if run, ok := runs[id]; !ok || !run.State.Final() {
			t.Errorf("the accepted run %s is %q", id, run.State)
		}
	}
	for id, then := range confirmed {
		if now := runs[id]; now.State != then.State || now.StdoutBytes < then.StdoutBytes {
			t.Errorf("%s was confirmed as %+v, and is now %+v", id, then, now)
		}
	}
	target.mu.Lock()
	defer target.mu.Unlock()
	for name, times := range target.seen {
		if times > 1 {
			t.Errorf("the target saw run %s %d times", name, times)
		}
	}
	for id, run := range runs {
		if run.State != engagement.RunFinished || *run.ExitCode != 0 {
			continue
		}
		url := run.Argv[len(run.Argv)-1]
		name, printed := url[strings.LastIndexByte(url, '/')+1:], ""
		for _, chunk := range must(f.clients[0].Output(t.Context(), id, 0, 0))(t).Chunks {
			printed += string(chunk.Data)
		}
		if printed != "saw "+name || target.seen[name] != 1 {
			t.Errorf("%s finished with the output %q, and the target saw it %d times", id, printed, target.seen[name])
		}
	}
}

// cutOffSender cuts the link of the third worker while its VM sends. The
// function that it returns checks when the traffic stopped, and mends the link.
func (f *fleet) cutOffSender(t *testing.T) (check func()) {
	const target, authority = "203.0.113.31", 5 * time.Second
	f.open(t, "cut-off", "")
	f.drainAllBut(t, 2)
	vm := f.startVM(t, "cut-off", engagement.Machine{})
	f.drainAllBut(t, -1)
	must(f.clients[0].Exec(t.Context(), vm.ID, send(target, "0.1")))(t)
	rig.Eventually(t, "its traffic", func() bool { return f.arrivals(t, target, time.Time{}, time.Now()) > 0 })
	mend := f.cut(t, "w3")
	cut := time.Now()

	return func() {
		change := insist(t, f, func(ctx context.Context, c *client.Client) (engagement.Change, error) {
			return c.Stop(ctx, "cut-off", "")
		})
		if len(change.Workers) != 1 || change.Workers[0].Confirmed {
			t.Errorf("a stop claims that a worker which is cut off confirmed it: %v", change.Workers)
		}
		time.Sleep(time.Until(cut.Add(authority + 2*time.Second)))
		packets := rig.To(target, f.site.AtDMZ.Packets(t))
		last := packets[len(packets)-1].Time.Sub(cut)
		t.Logf("the last packet came %v after the link was cut", last)
		if last > authority || last < authority/2 {
			t.Errorf("want it to send for most of its %v of authority, and no longer", authority)
		}

		// Once it is back, it hands over what it kept, and the record is whole.
		mend()
		rig.Eventually(t, "the record to be sealed", func() bool {
			status := insist(t, f, func(ctx context.Context, c *client.Client) (engagement.Status, error) {
				return c.Status(ctx, "cut-off")
			})
			return status.VMs == 0 && status.Verdict.Result == engagement.InScope && status.Verdict.Allowed >= int64(len(packets))
		})
		if again := len(rig.To(target, f.site.AtDMZ.Packets(t))) - len(packets); again > 0 {
			t.Errorf("%d packets left after the stop", again)
		}
	}
}
