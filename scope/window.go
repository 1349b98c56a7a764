package scope

import (
	"slices"
	"time"
	_ "time/tzdata" // a worker or a client may have no zone files

	"engage/internal/times"
)

// defaultLength is how long a window lasts that names no end.
const defaultLength = 7 * 24 * time.Hour

// A Window says when traffic may flow.
type Window struct {
	// Start is zero if the window opens when the engagement starts.
	Start time.Time `json:"start,omitzero"`
	// End is the first instant outside. If it is zero, the window lasts 7 days.
	End      time.Time `json:"end,omitzero"`
	Timezone string    `json:"timezone"`
	// Hours are the daily hours, as in "Mon-Fri 08:00-18:00". None means all.
	Hours     []string `json:"hours,omitempty"`
	Blackouts []Period `json:"blackouts,omitempty"`
	// Within are the windows of narrower scopes, which must be open too.
	Within []Window `json:"within,omitempty"`

	// These are worked out from Timezone and Hours, when they are needed.
	zone  *time.Location
	hours []weekSpan
}

// A Period is the time from Start up to, but not including, End.
type Period struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// A weekSpan is a stretch of the wall clock, counted from Sunday 00:00.
type weekSpan struct{ start, length time.Duration }

// Bounds returns when the window first opens and finally closes, hours and
// blackouts apart, for an engagement that started at the given time.
func (w Window) Bounds(started time.Time) Period {
	p := Period{w.Start, w.End}
	if p.Start.IsZero() {
		p.Start = started
	}
	if p.End.IsZero() {
		p.End = p.Start.Add(defaultLength)
	}
	for _, other := range w.Within {
		o := other.Bounds(started)
		p = Period{times.Later(p.Start, o.Start), earlier(p.End, o.End)}
	}
	return p
}

// At reports whether the window is open at now, and when that next changes. A
// zero next means that it has closed for good.
//
// Daily hours follow the wall clock: an hour that daylight saving skips is not
// tested, and one that it repeats is open twice.
func (w Window) At(now, started time.Time) (open bool, next time.Time) {
	if !w.prepare() {
		return false, time.Time{}
	}
	bounds := w.Bounds(started)
	// Started may come from another machine's clock, a little ahead of ours.
	if w.Start.IsZero() && bounds.Start.Equal(started) {
		bounds.Start = earlier(started, now)
	}
	for t := times.Later(now, bounds.Start); t.Before(bounds.End); {
		state, until := w.step(t)
		if t.Equal(now) {
			open = state
		} else if state != open {
			return open, t
		}
		if t = until; t.IsZero() {
			break
		}
	}
	if open {
		return true, bounds.End
	}
	return false, time.Time{}
}

// prepare restores what a window loses on its way through JSON. Without its
// hours it would be open all night.
func (w *Window) prepare() bool {
	if len(w.hours) == 0 && len(w.Hours) > 0 {
		var err error
		if w.zone, err = time.LoadLocation(w.Timezone); err != nil {
			return false
		}
		for _, text := range w.Hours {
			spans := parseHours(text)
			if spans == nil {
				return false
			}
			w.hours = append(w.hours, spans...)
		}
	}
	w.Within = slices.Clone(w.Within)
	for i := range w.Within {
		if !w.Within[i].prepare() {
			return false
		}
	}
	return true
}

// step applies hours and blackouts to t. The answer holds at least until the
// time returned, or for ever if that is zero.
func (w Window) step(t time.Time) (open bool, until time.Time) {
	for _, b := range w.Blackouts {
		if t.Before(b.Start) {
			until = earlier(until, b.Start)
		} else if t.Before(b.End) {
			return false, b.End
		}
	}
	open = true
	if len(w.hours) > 0 {
		var edge time.Time
		open, edge = w.stepHours(t)
		until = earlier(until, edge)
	}
	for _, other := range w.Within {
		o, edge := other.step(t)
		open, until = open && o, earlier(until, edge)
	}
	return open, until
}

func (w Window) stepHours(t time.Time) (open bool, until time.Time) {
	local := t.In(w.zone)
	h, m, s := local.Clock()
	clock := time.Duration(local.Weekday())*day + time.Duration(h*3600+m*60+s)*time.Second + time.Duration(local.Nanosecond())
	since := func(span weekSpan) time.Duration { return (clock - span.start + week) % week }
	wait := week
	for _, span := range w.hours {
		if since(span) < span.length {
			wait = min(wait, span.length-since(span))
		} else {
			wait = min(wait, week-since(span))
		}
	}
	until = t.Add(wait)
	// The wall clock keeps step with real time only until the zone's next change.
	if _, change := local.ZoneBounds(); change.After(t) {
		until = earlier(until, change)
	}
	return slices.ContainsFunc(w.hours, func(span weekSpan) bool { return since(span) < span.length }), until
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
