package server

import (
	"testing"
	"time"

	"engage/engagement"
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
