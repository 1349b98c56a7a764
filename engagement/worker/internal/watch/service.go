package watch

import (
	"time"

	"engage/engagement/health"
	"engage/engagement/internal/wire"
	"engage/internal/times"
)

// With these a host is shut within 20 s of its failure: at most idleEvery until the
// first probe, three of patience each, and two seconds for the order to go round.
const (
	// A service is probed this often while its host is being sent to, or else if the scope lists it.
	busyEvery = 4 * time.Second
	idleEvery = 8 * time.Second
	// suspectEvery is for one whose last probe was bad. It has failed once that has gone
	// on for so many probes and so long, which lets a service restart.
	suspectEvery = 2 * time.Second
	strikes      = 3
	strikesSpan  = 5500 * time.Millisecond
	patience     = 3 * time.Second
	// firstPatience is how soon a program must answer at its baseline for that to be expected of it.
	firstPatience = time.Second
	// staleAfter is how old a bad probe may be, and count with the next.
	staleAfter = time.Minute
	// recently is how long a found service's answer shows that it was up.
	recently = 5 * time.Minute
)

// A service is the state of one watched port. It is pure: its times are handed in.
type service struct {
	wire.Watched
	// listed says that the scope has it under watch, and guarded that its failure shuts
	// its host. One that an amendment has taken off the watch is probed only by a check.
	listed, guarded bool
	// reference is what its readings are held against: the first at which it was up.
	reference *health.Reading
	// well is when it last answered as it should, to a probe or to a guest.
	well time.Time

	// began is when its last probe started. wanted asks for one soon, and closing says why.
	began                    time.Time
	probing, wanted, closing bool

	// bad counts its bad probes in a row, of which the first began at badSince.
	bad      int
	badSince time.Time
	// doubts counts the bad probes in a row for which the way there may be to blame.
	doubts int
	// down says that it has failed, or was never up. It is no suspect until it has been up.
	down bool

	// What the server has yet to hear, and whether it must hear it at once.
	news, urgent bool
	fault        string
}

// learn takes in what the server has stored.
func (s *service) learn(w wire.Watched) {
	if w.Reopened > s.Reopened {
		s.Reopened, s.Armed, s.fault, s.bad, s.doubts, s.down, s.began = w.Reopened, false, "", 0, 0, true, time.Time{}
	}
	if w.Reopened == s.Reopened && w.Armed && !s.Armed {
		s.Armed, s.down = true, false
	}
	if s.Baseline = w.Baseline; w.Baseline.Up() {
		s.reference = &w.Baseline
	} else if s.reference == nil && w.Last.Up() {
		s.reference = &w.Last
	}
	if !w.Last.At.After(s.Last.At) {
		return
	}
	if s.Last = w.Last; s.reference != nil && w.Last.Fault(*s.reference) == "" {
		s.well = times.Later(s.well, w.Last.At)
	} else if !s.listed {
		s.down = true
	}
}

func (s *service) probed() bool  { return !s.Baseline.At.IsZero() }
func (s *service) suspect() bool { return s.bad > 0 }

// blind reports whether its probes have long shown nothing but that the way there is down.
func (s *service) blind() bool { return s.doubts >= strikes }

// answerPatience returns how long its next probe waits for the program.
func (s *service) answerPatience() time.Duration {
	switch {
	case s.reference == nil:
		return firstPatience
	case s.reference.Outcome == health.Answered:
		return patience
	}
	return 0
}

// A circumstance is what else is known as a reading comes in.
type circumstance struct {
	// wayDown says that other hosts fell silent too while it was probed, and none answered.
	wayDown bool
	// spell is since when something has been running without a break.
	spell time.Time
}

// take judges the reading of the probe that has just ended.
func (s *service) take(r health.Reading, c circumstance) {
	if s.reference == nil && r.Up() {
		s.reference = &r
	} else if !s.probed() && !s.well.IsZero() {
		// A guest has just connected to it, so this is no baseline: it is the first sign of harm.
		s.reference, s.Armed = &health.Reading{At: s.well, Outcome: health.Accepted}, true
	}
	if !s.probed() {
		if s.Baseline = r; s.reference != nil {
			s.Baseline = *s.reference
		}
		s.Last, s.news, s.urgent = s.Baseline, true, true
	}
	if s.reference == nil {
		s.down = true
		s.keep(r)
		return
	}
	fault := r.Fault(*s.reference)
	if fault == "" {
		s.urgent = s.urgent || !s.Armed || s.down
		s.Armed, s.down, s.bad, s.doubts, s.well = true, false, 0, 0, r.At
		s.keep(r)
		return
	}

	// A refusal, or a handshake, has come from the host itself.
	unreached := r.Outcome == health.Silent
	if unreached && c.wayDown {
		s.doubts, s.bad, s.badSince = s.doubts+1, 1, s.began
		return
	}
	if s.bad == 0 || s.doubts > 0 || s.began.Sub(s.badSince) > staleAfter {
		s.bad, s.badSince = 0, s.began
	}
	s.bad, s.doubts = s.bad+1, 0
	// One that the plan found may have been turned off since, as a fix. It counts only if it fails under a test.
	harmed := s.guarded && s.Armed && !s.down && (s.listed || !s.well.Before(c.spell) && r.At.Sub(s.well) < recently)
	if proven := s.bad >= strikes && r.At.Sub(s.badSince) >= strikesSpan; !proven && (harmed || unreached && !s.down) {
		return
	}
	if harmed {
		s.fault = fault
	}
	s.urgent, s.down, s.bad = s.urgent || !s.down, true, 0
	s.keep(r)
}

func (s *service) keep(r health.Reading) { s.Last, s.news = r, true }
