package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/internal/sleep"
	"engage/test/bench/figure"
)

const (
	vmsEach = 100
	// planRate is the flows a second of a plan's scan of one host.
	planRate = 225
)

// A simulation is a server on a real Postgres and NATS, with workers that speak as real ones do and run nothing.
type simulation struct {
	*witness
	life    context.Context
	tasks   sync.WaitGroup
	workers []*simulated
	started atomic.Int64
	// confirmed counts the flows for which the server has given a receipt.
	confirmed atomic.Int64

	mu sync.Mutex
	// beats holds how many milliseconds each took, and lapses counts the grants that ran out before the next came.
	beats  []float64
	lapses int
}

type simulated struct {
	conn  *bus.Conn
	nudge chan struct{}

	mu      sync.Mutex
	tick    int64
	vms     []*simulatedVM
	applied map[string]wire.Applied
	// until is when each engagement's authority ends.
	until map[string]time.Time
}

func (w *simulated) hurry() {
	select {
	case w.nudge <- struct{}{}:
	default:
	}
}

type simulatedVM struct {
	wire.Job
	worker  *simulated
	spooled atomic.Int64
	stored  int64
}

func (s *simulation) addWorker(name string) {
	enrolment := must(s.EnrolWorker(s.life, owner, name))
	w := &simulated{nudge: make(chan struct{}, 1), applied: map[string]wire.Applied{}, until: map[string]time.Time{}}
	w.conn = must(bus.Connect(bus.Options{URL: enrolment.NATS, User: name, Password: enrolment.Password, Worker: name, Log: s.log}))
	s.t.Cleanup(w.conn.Close)
	s.check(bus.Handle(w.conn, wire.Nudge, func(context.Context, wire.None) (wire.None, error) {
		w.hurry()
		return wire.None{}, nil
	}))
	s.workers = append(s.workers, w)
	s.beat(w)
	s.tasks.Go(func() { s.keepBeating(w) })
	s.tasks.Go(func() { w.conn.TakeJobs(s.life, func(job wire.Job) { s.tasks.Go(func() { s.take(w, job) }) }) })
}

// keepBeating keeps a real worker's rhythm: up to four beats may be unanswered, and a nudge waits until none is.
func (s *simulation) keepBeating(w *simulated) {
	answers, open := make(chan struct{}, 4), 0
	for due := time.NewTimer(wire.BeatInterval); s.life.Err() == nil; {
		nudged := w.nudge
		if open > 0 {
			nudged = nil
		}
		select {
		case <-answers:
			open--
			continue
		case <-nudged:
		case <-due.C:
		}
		if due.Reset(wire.BeatInterval); open < cap(answers) {
			open++
			s.tasks.Go(func() { s.beat(w); answers <- struct{}{} })
		}
	}
}

func (s *simulation) beat(w *simulated) {
	w.mu.Lock()
	w.tick++
	b := wire.Beat{Level: wire.Level, Tick: w.tick, Offer: engagement.Offer{Capacity: vmsEach, MemoryMiB: 1 << 20, Toolkits: []string{"recon"}, Uplinks: []string{"host"}}}
	for _, v := range w.vms {
		b.VMs = append(b.VMs, wire.Holding{VM: v.VM, Runs: []string{v.Run}, Spooled: v.spooled.Load()})
	}
	for _, a := range w.applied {
		b.Applied = append(b.Applied, a)
	}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(s.life, wire.BeatPatience)
	defer cancel()
	asked, lapses := time.Now(), 0
	orders, _ := bus.Ask(ctx, w.conn, wire.Heartbeat, b) // a failure shows as a lapse
	w.mu.Lock()
	for id, until := range w.until {
		if time.Now().After(until) {
			lapses++
			delete(w.until, id)
		}
	}
	for _, g := range orders.Grants {
		if before := w.applied[g.Engagement]; g.Serial < before.Serial {
			continue
		} else if g.Epoch != before.Epoch {
			w.hurry() // to confirm the change
		}
		w.applied[g.Engagement], w.until[g.Engagement] = wire.Applied{Engagement: g.Engagement, Serial: g.Serial, Epoch: g.Epoch}, asked.Add(wire.Authority)
	}
	w.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beats, s.lapses = append(s.beats, figure.Since(asked)), s.lapses+lapses
}

func (s *simulation) take(w *simulated, job wire.Job) {
	v := &simulatedVM{Job: job, worker: w, stored: 3}
	w.mu.Lock()
	if slices.ContainsFunc(w.vms, func(v *simulatedVM) bool { return v.Job == job }) {
		w.mu.Unlock()
		return
	}
	w.tick++
	tick := w.tick
	w.vms = append(w.vms, v)
	w.mu.Unlock()
	won, err := bus.Insist(s.life, w.conn, wire.ClaimJob, wire.Claim{Job: job, Nonce: rand.Text(), Tick: tick, Level: wire.Level})
	if err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.vms = slices.DeleteFunc(w.vms, func(other *simulatedVM) bool { return other == v })
		return
	}
	evidence := wire.Evidence{VM: job.VM}
	for i, b := range []wire.Batch{
		{Applied: &wire.RulesApplied{Revision: won.Grant.Revision, Began: txn.Now()}}, {VMStarted: &wire.VMStarted{}}, {RunStarted: &wire.RunStarted{Run: job.Run}},
	} {
		b.Number, b.At = int64(i+1), txn.Now()
		evidence.Batches = append(evidence.Batches, must(json.Marshal(b)))
	}
	if _, err := bus.Insist(s.life, w.conn, wire.StoreEvidence, evidence); err == nil {
		s.started.Add(1)
	}
}

// scan has a VM make a batch of flows each second, and hand over all that is due, as an outbox does. The batch has the run RUN and the number 0.
func (s *simulation) scan(ctx context.Context, v *simulatedVM, batch []byte) {
	batch = bytes.ReplaceAll(batch, []byte(`"RUN"`), strconv.AppendQuote(nil, v.Run))
	patience := 10 * time.Second
	for began, before := time.Now(), v.stored; ctx.Err() == nil; {
		v.spooled.Store(before + 1 + int64(time.Since(began).Seconds()))
		evidence := wire.Evidence{VM: v.VM}
		for n := v.stored + 1; n <= v.spooled.Load() && len(evidence.Batches) < (900<<10)/len(batch); n++ {
			evidence.Batches = append(evidence.Batches, bytes.Replace(batch, []byte(`"number":0`), fmt.Append(nil, `"number":`, n), 1))
		}
		receipt, err := v.worker.conn.HandOver(ctx, evidence, patience)
		if err != nil {
			patience = min(2*patience, 5*time.Minute)
			_ = sleep.For(ctx, time.Second)
			continue
		}
		s.confirmed.Add((receipt.Stored - v.stored) * planRate)
		v.stored, patience = receipt.Stored, 10*time.Second
		_ = sleep.For(ctx, time.Until(began.Add(time.Duration(v.stored-before)*time.Second)))
	}
}

// watch reports on the beats, and on the CPU time of this process and of Postgres, while f runs.
func (s *simulation) watch(name string, f func()) (seconds float64) {
	cpu := func() (own, postgres float64) {
		var pids []int
		for _, pid := range s.texts(`SELECT pid::text FROM pg_stat_activity`) {
			pids = append(pids, must(strconv.Atoi(pid)))
		}
		return figure.CPUTime(os.Getpid()).Seconds(), figure.CPUTime(pids...).Seconds()
	}
	s.mu.Lock()
	s.beats, s.lapses = nil, 0
	s.mu.Unlock()
	began := time.Now()
	own, postgres := cpu()
	f()
	ownAfter, postgresAfter := cpu()
	seconds = time.Since(began).Seconds()
	figure.Add(name+": server, NATS and the workers", 100*(ownAfter-own)/seconds, 0)
	figure.Add(name+": Postgres", 100*(postgresAfter-postgres)/seconds, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, took := range s.beats {
		figure.Add(name+": a beat", took, 0)
	}
	figure.Add(name+": grants that ran out", float64(s.lapses), 0)
	return seconds
}

// load has every nth VM scan for a while.
func (s *simulation) load(name string, nth int, meanwhile func()) {
	probe := &testimony{witness: s.witness, run: "RUN", revision: 1}
	batch := must(json.Marshal(wire.Batch{At: txn.Now(), Traffic: &wire.Traffic{Flows: probe.sweep(1, txn.Now()).next(planRate)}}))
	ctx, stop := context.WithCancel(s.life)
	var scans sync.WaitGroup
	for i, w := range s.workers {
		for j := 0; j < len(w.vms); j += nth {
			scans.Go(func() {
				_ = sleep.For(ctx, time.Duration(i*vmsEach+j)*time.Second/time.Duration(len(s.workers)*vmsEach))
				s.scan(ctx, w.vms[j], batch)
			})
		}
	}
	time.Sleep(2 * time.Second)
	before := s.confirmed.Load()
	seconds := s.watch(name, func() { time.Sleep(15 * time.Second) })
	figure.Add(name+": flows stored", float64(s.confirmed.Load()-before)/seconds, 0)
	meanwhile()
	stop()
	scans.Wait()
}

// BenchmarkFleet has b.N workers with 100 VMs each: as one engagement for each worker, and as one for all.
func BenchmarkFleet(b *testing.B) {
	workers := 0
	for b.Loop() {
		workers++
	}
	simulate(b, "an engagement each", workers, workers)
	simulate(b, "one engagement", workers, 1)
}

func simulate(b *testing.B, layout string, workers, engagements int) {
	life, end := context.WithCancel(b.Context())
	s, total := &simulation{witness: newWitness(b), life: life}, workers*vmsEach
	defer s.Close()
	defer s.tasks.Wait()
	defer end()
	for i := range workers {
		s.addWorker(fmt.Sprint("w", i))
	}
	for i := range engagements {
		file := witnessedScope(fmt.Sprint("e", i))
		must(s.Start(life, owner, file))
	}

	// Each engagement takes a worker of its own with its first VM, and stays on it.
	seconds := s.watch(layout+", starting", func() {
		var clients errgroup.Group
		clients.SetLimit(4)
		for i := range total {
			for int64(i)-s.started.Load() > 200 {
				time.Sleep(10 * time.Millisecond)
			}
			clients.Go(func() error {
				_, err := s.Submit(life, owner, fmt.Sprint("e", i%engagements), engagement.RunRequest{ExecRequest: engagement.ExecRequest{Command: engagement.Command{Argv: []string{"nmap"}}}})
				if err != nil {
					s.started.Add(1)
				}
				return err
			})
		}
		for s.check(clients.Wait()); s.started.Load() < int64(total); {
			time.Sleep(10 * time.Millisecond)
		}
	})
	figure.Add(layout+", starting: VMs started", float64(total)/seconds, 0)

	s.watch(layout+", idle", func() { time.Sleep(10 * time.Second) })
	s.load(layout+", 1 in 100 scanning", 100, func() {})
	s.load(layout+", all scanning", 1, func() {
		figure.Add(layout+", all scanning: a pause is confirmed", figure.Milliseconds(func() {
			for _, w := range must(s.Pause(life, owner, "e0", "")).Workers {
				if !w.Confirmed {
					b.Errorf("%s did not confirm the pause", w.Worker)
				}
			}
		}), 0)
	})
	if stored := s.texts(`SELECT (sum(last_n - first_n + 1) >= $1)::text FROM flow_batches`, s.confirmed.Load()); stored[0] != "true" {
		b.Errorf("not all of the %d flows that got a receipt are stored", s.confirmed.Load())
	}
	if lost := s.exec(`SELECT FROM vms WHERE ended IS NOT NULL OR lost_batches > 0`); lost > 0 {
		b.Errorf("%d VMs have ended, or lost a batch", lost)
	}
}
