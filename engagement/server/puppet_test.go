package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/test/lab"
)

var owner = engagement.Actor{ID: "owner", Name: "owner", Role: engagement.Admin}

// A stage is a server on a real Postgres and NATS, whose workers the test plays by hand.
type stage struct {
	*Server
	t *testing.T
}

func newStage(t *testing.T) stage { return openStage(t, Config{}) }

func openStage(t *testing.T, c Config) stage {
	c.Postgres, c.NATS, c.Log = lab.Postgres(t), NATS{Listen: "127.0.0.1:0", Dir: t.TempDir()}, slog.New(slog.DiscardHandler)
	s, err := Open(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return stage{s, t}
}

func (s stage) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s stage) begin(name, more string) {
	s.t.Helper()
	_, err := s.Start(s.t.Context(), owner, engagement.ScopeFile{Scope: "name: " + name + "\nauthorization: {reference: T-1}\ntargets: [203.0.113.0/24]\n" + more})
	s.ok(err)
}

func (s stage) trySubmit(name string) (engagement.Run, error) {
	return s.Submit(s.t.Context(), owner, name, engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"true"}}}})
}

func (s stage) submit(name string) engagement.Run {
	s.t.Helper()
	run, err := s.trySubmit(name)
	s.ok(err)
	return run
}

func (s stage) wantState(id string, state engagement.RunState) engagement.Run {
	s.t.Helper()
	run, err := s.Run(s.t.Context(), owner, id)
	if s.ok(err); run.State != state {
		s.t.Fatalf("%s is %s (%s), want %s", id, run.State, run.StateReason, state)
	}
	return run
}

func (s stage) verdictOf(name string) engagement.Verdict {
	s.t.Helper()
	status, err := s.Status(s.t.Context(), owner, name)
	s.ok(err)
	return status.Verdict
}

// A puppet is a worker that says just what the test has it say.
type puppet struct {
	stage
	conn  *bus.Conn
	jobs  chan wire.Job
	offer engagement.Offer
	tick  int64
	level int
}

func (s stage) puppet(name string, capacity int) *puppet {
	s.t.Helper()
	enrolment, err := s.EnrolWorker(s.t.Context(), owner, name)
	s.ok(err)
	p := &puppet{stage: s, level: wire.Level, jobs: make(chan wire.Job, 100), offer: engagement.Offer{
		Capacity: capacity, MemoryMiB: 1 << 20, Toolkits: []string{"recon"}, Uplinks: []string{"host"}, Platform: engagement.Platform{Isolation: engagement.Emulated},
	}}
	p.conn, err = bus.Connect(bus.Options{URL: enrolment.NATS, User: name, Password: enrolment.Password, Worker: name, Log: s.log})
	s.ok(err)
	s.t.Cleanup(p.conn.Close)
	p.say(wire.Beat{})
	go p.conn.TakeJobs(s.t.Context(), func(job wire.Job) { p.jobs <- job })
	return p
}

func (p *puppet) say(b wire.Beat) wire.Orders {
	p.t.Helper()
	p.tick++
	if b.Offer, b.Level = p.offer, p.level; b.Tick == 0 {
		b.Tick = p.tick
	}
	orders, err := bus.Ask(p.t.Context(), p.conn, wire.Heartbeat, b)
	p.ok(err)
	return orders
}

func (p *puppet) nextJob() wire.Job {
	p.t.Helper()
	select {
	case job := <-p.jobs:
		return job
	case <-time.After(30 * time.Second):
		p.t.Fatal("no job came")
		panic("unreachable")
	}
}

func (p *puppet) tryClaim(job wire.Job, nonce string) (wire.Assignment, error) {
	return bus.Ask(p.t.Context(), p.conn, wire.ClaimJob, wire.Claim{Job: job, Nonce: nonce, Tick: p.tick + 1, Level: p.level})
}

// win claims the next job that is still to be had.
func (p *puppet) win() (wire.Job, wire.Grant) {
	p.t.Helper()
	for {
		job := p.nextJob()
		if won, err := p.tryClaim(job, rand.Text()); err == nil {
			p.tick++
			return job, won.Grant
		}
	}
}

func (p *puppet) tryReport(vm string, batches ...wire.Batch) (wire.Receipt, error) {
	evidence := wire.Evidence{VM: vm}
	for _, b := range batches {
		b.At = txn.Now()
		raw, _ := json.Marshal(b)
		evidence.Batches = append(evidence.Batches, raw)
	}
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	defer cancel()
	return bus.Ask(ctx, p.conn, wire.StoreEvidence, evidence)
}

func (p *puppet) report(vm string, batches ...wire.Batch) {
	p.t.Helper()
	receipt, err := p.tryReport(vm, batches...)
	if p.ok(err); receipt.Stored < batches[len(batches)-1].Number {
		p.t.Fatalf("only batch %d is confirmed", receipt.Stored)
	}
}

// finish reports a single run's whole life, in which it sent nothing.
func (p *puppet) finish(job wire.Job) {
	p.t.Helper()
	p.report(job.VM,
		wire.Batch{Number: 1, Traffic: &wire.Traffic{Counters: &engagement.Counters{}, Final: true}},
		wire.Batch{Number: 2, RunEnded: &wire.RunEnded{Run: job.Run, State: engagement.RunFinished, ExitCode: new(0)}},
		wire.Batch{Number: 3, VMEnded: &wire.VMEnded{}})
}

func holding(job wire.Job) []wire.Holding {
	return []wire.Holding{{VM: job.VM, Runs: []string{job.Run}}}
}
