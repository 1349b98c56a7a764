package server

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
)

func TestAChangeWaitsForItsWorker(t *testing.T) {
	s := newStage(t)
	s.begin("change", "")
	p := s.puppet("one", 1)
	s.submit("change")
	job, old := p.win()
	if old.For != wire.Authority || old.Share != wire.WholeShare {
		t.Fatalf("the claim gave %+v", old)
	}
	beat := func(g wire.Grant) wire.Grant {
		return p.say(wire.Beat{VMs: holding(job), Applied: []wire.Applied{{Engagement: g.Engagement, Serial: g.Serial, Epoch: g.Epoch}}}).Grants[0]
	}

	paused := make(chan engagement.Change)
	go func() {
		change, _ := s.Pause(t.Context(), owner, "change", "")
		paused <- change
	}()
	next := old
	for next.Epoch == old.Epoch {
		next = beat(old)
	}
	if next.For != 0 || next.State != engagement.Paused {
		t.Errorf("while paused, the grant is %+v", next)
	}
	select {
	case change := <-paused:
		t.Fatalf("the pause returned before the worker had applied it: %+v", change)
	case <-time.After(200 * time.Millisecond):
	}
	beat(next)
	if change := <-paused; len(change.Workers) != 1 || !change.Workers[0].Confirmed {
		t.Errorf("the pause returned %+v", change)
	}
}

func TestAuthorityEndsWithTheWindow(t *testing.T) {
	s := newStage(t)
	p := s.puppet("one", 1)
	end := time.Now().UTC().Add(20 * time.Second).Truncate(time.Second)
	s.begin("closing", "window: {end: "+end.Format(time.RFC3339)+", timezone: UTC}")
	s.submit("closing")
	asked := time.Now()
	if _, grant := p.win(); grant.For <= 0 || asked.Add(grant.For).After(end) {
		t.Errorf("%v before the window closes, the grant is for %v", end.Sub(asked), grant.For)
	}
}

// Whatever order grants arrive in, and whichever are lost, the shares that
// workers are using never add up to more than the whole.
func TestSharesNeverPassTheWhole(t *testing.T) {
	type grant struct {
		serial int64
		share  int
	}
	type worker struct {
		row      store.Grant
		using    grant
		inFlight []grant
	}
	rapid.Check(t, func(t *rapid.T) {
		var (
			workers []*worker
			serial  int64
		)
		ask := func(w *worker) {
			var others []*store.Grant
			for _, other := range workers {
				if other != w {
					others = append(others, &other.row)
				}
			}
			serial++
			divide(&w.row, others, w.using.serial, serial)
			w.inFlight = append(w.inFlight, grant{serial, w.row.Share})
		}
		deliver := func(w *worker, i int) {
			if w.inFlight[i].serial > w.using.serial {
				w.using = w.inFlight[i]
			}
			w.inFlight = slices.Delete(w.inFlight, i, i+1)
		}
		for range 60 {
			i := rapid.IntRange(0, min(len(workers), 3)).Draw(t, "worker")
			if i == len(workers) {
				workers = append(workers, &worker{})
			}
			if w := workers[i]; len(w.inFlight) > 0 && rapid.Bool().Draw(t, "deliver") {
				deliver(w, rapid.IntRange(0, len(w.inFlight)-1).Draw(t, "which"))
			} else {
				ask(w)
			}
			total := 0
			for _, w := range workers {
				total += w.using.share
			}
			if total > wire.WholeShare {
				t.Fatalf("the workers use %d", total)
			}
		}

		for range 4 {
			for _, w := range workers {
				ask(w)
				deliver(w, len(w.inFlight)-1)
			}
		}
		for _, w := range workers {
			if w.using.share != wire.WholeShare/len(workers) {
				t.Fatalf("once all is delivered, one of %d workers has %d", len(workers), w.using.share)
			}
		}
	})
}
