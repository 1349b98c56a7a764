package server

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/wire"
)

func TestClaims(t *testing.T) {
	s := newStage(t)
	s.begin("claims", "")
	p := s.puppet("one", 10)

	t.Run("of many, one wins", func(t *testing.T) {
		s.submit("claims")
		job := p.nextJob()
		var (
			winner atomic.Value
			wins   atomic.Int32
			racing sync.WaitGroup
		)
		for range 20 {
			racing.Go(func() {
				nonce := rand.Text()
				if _, err := p.tryClaim(job, nonce); err == nil {
					wins.Add(1)
					winner.Store(nonce)
				}
			})
		}
		if racing.Wait(); wins.Load() != 1 {
			t.Fatalf("%d claims won", wins.Load())
		}
		if again, err := p.tryClaim(job, winner.Load().(string)); err != nil || again.Run.ID != job.Run {
			t.Errorf("the winner, whose answer was lost, got %+v, %v", again, err)
		}
		p.finish(job)
		if _, err := p.tryClaim(job, winner.Load().(string)); err == nil {
			t.Error("a run that is over was given out again")
		}
	})

	t.Run("a claimed run that its worker lacks is lost, and not queued again", func(t *testing.T) {
		run := s.submit("claims")
		job, _ := p.win()
		p.say(wire.Beat{Tick: p.tick - 1}) // left the worker before the claim did
		s.wantState(run.ID, engagement.RunStarting)
		p.say(wire.Beat{VMs: []wire.Holding{{VM: job.VM, Spooled: 3}}}) // its end may be in the spool
		s.wantState(run.ID, engagement.RunStarting)
		p.say(wire.Beat{})
		s.wantState(run.ID, engagement.RunLost)
		if _, err := p.tryClaim(job, rand.Text()); err == nil {
			t.Error("it was given out again")
		}
		if v := s.verdictOf("claims"); v.Result != engagement.Incomplete || len(v.Gaps) != 1 || v.Gaps[0].VM != job.VM {
			t.Errorf("with a VM never sealed, the verdict is %+v", v)
		}
		unsent := wire.Evidence{VM: job.VM, Nonce: rand.Text(), Batches: []json.RawMessage{[]byte(`{"number": 1, "vm_ended": {"no_network": true}}`)}}
		if _, err := bus.Ask(t.Context(), p.conn, wire.StoreEvidence, unsent); engagement.CodeOf(err) != engagement.CodeNotFound {
			t.Errorf("a claim that did not win vouched for the VM, and got %v", err)
		}
		if orders := p.say(wire.Beat{VMs: holding(job)}); orders.EndVMs[job.VM] == "" || len(orders.Grants) > 0 {
			t.Errorf("a VM that turns up again gets %+v", orders)
		}
		p.finish(job)
		s.wantState(run.ID, engagement.RunLost)
		if v := s.verdictOf("claims"); v.Result != engagement.InScope {
			t.Errorf("with its seal delivered late, the verdict is %+v", v)
		}
	})

	t.Run("an offer confers nothing", func(t *testing.T) {
		run := s.submit("claims")
		job := p.nextJob()
		stranger := s.puppet("two", 0)
		if _, err := stranger.tryClaim(job, rand.Text()); err == nil {
			t.Error("a worker won what was offered to another")
		}
		_, err := s.Pause(t.Context(), owner, "claims", "")
		s.ok(err)
		if _, err := p.tryClaim(job, rand.Text()); err == nil {
			t.Error("a run was won while its engagement was paused")
		}
		if _, err := p.tryReport(job.VM, wire.Batch{Number: 1, VMEnded: &wire.VMEnded{}}); engagement.CodeOf(err) != engagement.CodeNotFound {
			t.Errorf("evidence of a VM that was never won got %v", err)
		}
		_, err = s.Stop(t.Context(), owner, "claims", "")
		s.ok(err)
		s.wantState(run.ID, engagement.RunCancelled)
	})
}

func TestEngagementsTakeTurns(t *testing.T) {
	s := newStage(t)
	s.begin("busy", "")
	s.begin("quiet", "")
	p := s.puppet("one", 2)
	names := map[string]string{}
	queue := func(name string, n int) {
		for range n {
			names[s.submit(name).ID] = name
		}
	}
	queue("busy", 6)
	first, _ := p.win()
	p.win()
	queue("quiet", 1)
	p.finish(first)
	if next, _ := p.win(); names[next.Run] != "quiet" {
		t.Errorf("the free place went to %s, which had one already and asked first", names[next.Run])
	}
}

func TestPlanRunsInOrder(t *testing.T) {
	s := newStage(t)
	p := s.puppet("one", 10)
	s.begin("plan", "plan: [{name: a, run: 'true'}, {name: b, run: 'true'}, {name: c, run: 'true'}]")
	for _, step := range []string{"a", "b", "c"} {
		job, _ := p.win()
		if run := s.wantState(job.Run, engagement.RunStarting); run.Step != step {
			t.Fatalf("%s came in place of %s", run.Step, step)
		}
		if s.ok(s.dispatcher.Schedule(t.Context())); len(p.jobs) > 0 {
			t.Fatalf("another job was offered while %s ran", step)
		}
		p.finish(job)
	}
}

func TestRefusedRuns(t *testing.T) {
	s := newStage(t)
	s.puppet("one", 1)
	tomorrow := time.Now().UTC().Add(48 * time.Hour).Format(time.DateOnly)
	for _, c := range []struct {
		name, scope string
		then        func(name string) (engagement.Change, error)
		code        engagement.Code
		words       string
		retry       bool
	}{
		{name: "early", scope: "window: {start: " + tomorrow + ", timezone: UTC}", code: engagement.CodeOutsideWindow, words: tomorrow, retry: true},
		{name: "vpn", scope: "uplink: client-vpn", code: engagement.CodeNoWorker, words: `no uplink "client-vpn"`, retry: true},
		{name: "metal", scope: "isolation: hardware", code: engagement.CodeNoWorker, words: "can only emulate", retry: true},
		{name: "kit", scope: "toolkit: web", code: engagement.CodeNoWorker, words: "only recon"},
		{name: "paused", then: func(name string) (engagement.Change, error) { return s.Pause(t.Context(), owner, name, "lunch") }, code: engagement.CodePaused, words: "lunch", retry: true},
		{name: "closed", then: func(name string) (engagement.Change, error) { return s.CloseEngagement(t.Context(), owner, name, "") }, code: engagement.CodeClosed, words: "final"},
	} {
		if s.begin(c.name, c.scope); c.then != nil {
			_, err := c.then(c.name)
			s.ok(err)
		}
		_, err := s.trySubmit(c.name)
		refusal, _ := err.(*engagement.Refusal) //nolint:errorlint // callers get it bare
		if refusal == nil || refusal.Code != c.code || !strings.Contains(refusal.Detail, c.words) || (refusal.RetryAfterSeconds > 0) != c.retry {
			t.Errorf("%s: got %#v", c.name, err)
		}
	}

	s.begin("open", "limits: {run_timeout: 1m}")
	for words, req := range map[string]engagement.ExecRequest{
		"empty":       {},
		"run_timeout": {Command: engagement.Command{Argv: []string{"true"}, TimeoutSeconds: 61}},
		"variable":    {Command: engagement.Command{Argv: []string{"true"}, Env: map[string]string{"A=B": ""}}},
		"stored":      {Command: engagement.Command{Argv: []string{"a\x00b"}}},
		"128 KiB":     {Command: engagement.Command{Argv: []string{strings.Repeat("a", 200_000)}}},
		"2 MiB":       {Command: engagement.Command{Argv: slices.Repeat([]string{strings.Repeat("a", 100_000)}, 21)}},
		"USER:GROUP":  {Command: engagement.Command{Argv: []string{"true"}, User: "a:b:c"}},
		"label":       {Command: engagement.Command{Argv: []string{"true"}}, Labels: map[string]string{"a b": ""}},
	} {
		_, err := s.Submit(t.Context(), owner, "open", engagement.RunRequest{ExecRequest: req})
		if !slices.Contains([]engagement.Code{engagement.CodeInvalid, engagement.CodeTooLarge}, engagement.CodeOf(err)) || !strings.Contains(err.Error(), words) {
			t.Errorf("want a refusal with %q, got %v", words, err)
		}
	}
	if page, err := s.VMs(t.Context(), owner, "open", engagement.VMFilter{All: true}); err != nil || len(page.Items) > 0 {
		t.Errorf("refused runs left the VMs %v (%v)", page.Items, err)
	}
}

// It would open the whole port of a URL's path, and the addresses of a third party's alias.
func TestAWorkerOfAnOlderReleaseSendsNothing(t *testing.T) {
	s := newStage(t)
	s.begin("mixed", "")
	p := s.puppet("one", 10)
	begun := s.submit("mixed")
	job, _ := p.win()
	s.submit("mixed")
	offered := p.nextJob()
	for offered == job {
		offered = p.nextJob()
	}

	p.level = 0
	if won, err := p.tryClaim(offered, rand.Text()); err == nil {
		t.Errorf("it won %+v", won)
	}
	if g := p.say(wire.Beat{VMs: holding(job)}).Grants[0]; g.For != 0 || g.State != engagement.Paused {
		t.Errorf("it is granted %+v", g)
	}
	if _, err := s.trySubmit("mixed"); err == nil || !strings.Contains(err.Error(), "upgrade it") {
		t.Errorf("a new run gives %v", err)
	}

	p.level = wire.Level
	if g := p.say(wire.Beat{VMs: holding(job)}).Grants[0]; g.For == 0 || g.State != engagement.Open {
		t.Errorf("once upgraded, it is granted %+v", g)
	}
	p.level = 0
	p.finish(job)
	s.wantState(begun.ID, engagement.RunFinished)
}
