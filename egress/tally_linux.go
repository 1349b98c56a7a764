package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"engage/egress/internal/nft"
	"engage/egress/internal/observe"
	"engage/egress/internal/ruleset"
	"engage/internal/times"
)

// A tally is what has happened since the last cut. It is under recorder.mu.
type tally struct {
	began     time.Time
	flows     map[flowKey]*Flow
	order     []flowKey
	summaries map[summaryKey]*Summary
	queries   []Query
	omitted   uint64
	events    []Event
	gapsTold  map[string]time.Time // by their reasons

	requests        []Request
	omittedRequests uint64
	unlisted        *Request // stands for those beyond unansweredBudget
	absorbed        Batch    // the tool network's flows and summaries

	// A guest can be refused far faster than it can be allowed. So refusals are
	// listed up to a budget, which refills slowly, and are summed beyond it.
	budgets                                      map[Verdict]*rate.Limiter
	queryBudget, requestBudget, unansweredBudget *rate.Limiter
}

type flowKey struct {
	connection
	verdict Verdict
	cause   ruleset.Cause
}

type summaryKey struct {
	verdict Verdict
	cause   ruleset.Cause // 0 for packets that the kernel did not log
}

func newTally() tally {
	return tally{
		began: time.Now(), flows: map[flowKey]*Flow{}, summaries: map[summaryKey]*Summary{}, gapsTold: map[string]time.Time{},
		budgets:     map[Verdict]*rate.Limiter{Blocked: rate.NewLimiter(5, 70_000), Throttled: rate.NewLimiter(5, 70_000), Shut: rate.NewLimiter(1, 2000)},
		queryBudget: rate.NewLimiter(5, 10_000), requestBudget: rate.NewLimiter(5, 10_000), unansweredBudget: newUnansweredBudget(),
	}
}

// take tallies one packet.
func (r *recorder) take(s *source, e observe.Entry) {
	s.taken[e.Prefix]++
	if piece := &s.pieces[e.Fragment%uint32(len(s.pieces))]; e.Fragmented && !e.Later {
		*piece = e.Packet
	} else if e.Later && piece.Fragment == e.Fragment && piece.Src == e.Src && piece.Dst == e.Dst {
		e.Tuple = piece.Tuple
	}
	inbound := ruleset.Cause(e.Mark)&ruleset.Inbound != 0
	key := flowKey{connection: outward(e.Tuple), verdict: Verdict(e.Prefix), cause: ruleset.Cause(e.Mark) &^ ruleset.Inbound}
	if inbound && key.verdict == Allowed && e.Quoted.Src.IsValid() {
		key.connection = outward(e.Quoted)
	} else if inbound {
		key.connection = outward(e.Reverse())
	}
	if i := nft.Index(key.near.Addr()); key.near.Addr() == r.seat.Guest()[i] && key.cause != ruleset.BySource {
		key.near = netip.AddrPortFrom(ruleset.Guest[i], key.near.Port())
	}
	if key.verdict == Allowed {
		key.cause = ruleset.ByScope
	}
	r.traceProbe(key)
	count := Count{1, uint64(e.Length)}
	f := r.flows[key]
	if f == nil {
		if budget := r.budgets[key.verdict]; budget != nil && !budget.Allow() {
			r.sum(summaryKey{key.verdict, key.cause}, e.Time, e.Time, count)
			return
		}
		f = &Flow{First: e.Time, Last: e.Time}
		r.flows[key], r.order = f, append(r.order, key)
	}
	f.First, f.Last = times.Earlier(f.First, e.Time), times.Later(f.Last, e.Time)
	if inbound {
		f.Received.add(count)
		f.Accepted = f.Accepted || e.Accepts
		if e.Src != key.far.Addr() {
			f.RouterReplies++
		}
	} else {
		f.Sent.add(count)
	}
}

func (t *tally) sum(key summaryKey, first, last time.Time, c Count) {
	s := t.summaries[key]
	if s == nil {
		s = &Summary{First: first, Last: last}
		t.summaries[key] = s
	}
	s.First, s.Last = times.Earlier(s.First, first), times.Later(s.Last, last)
	s.add(c)
}

func (r *recorder) query(q Query) {
	// An answer over TCP can hold thousands of addresses.
	const most = 64
	q.Answers, q.Withheld = q.Answers[:min(len(q.Answers), most)], q.Withheld[:min(len(q.Withheld), most)]
	r.mu.Lock()
	defer r.mu.Unlock()
	// What was forwarded and answered is bounded by the caps.
	if q.Verdict == Allowed && q.Result != "SERVFAIL" || r.queryBudget.Allow() {
		r.queries = append(r.queries, q)
	} else {
		r.omitted++
	}
}

func (r *recorder) event(kind EventKind, detail string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, Event{Time: time.Now(), Kind: kind, Detail: detail})
}

// harvest empties the tally into a batch.
func (r *recorder) harvest() Batch {
	b := Batch{Time: time.Now(), Queries: r.queries, OmittedQueries: r.omitted, Events: r.events}
	if r.unlisted != nil {
		r.requests, r.unlisted = append(r.requests, *r.unlisted), nil
	}
	b.Flows, b.Summaries, b.Requests, b.OmittedRequests = r.absorbed.Flows, r.absorbed.Summaries, r.requests, r.omittedRequests
	r.absorbed, r.requests, r.omittedRequests = Batch{}, nil, 0
	if r.hub != nil && len(r.order) > 0 {
		r.hub.nat.catchUp()
	}
	r.requested.turn()
	b.Flows = slices.Grow(b.Flows, len(r.order))
	for _, key := range r.order {
		b.Flows = append(b.Flows, r.describe(key, *r.flows[key]))
	}
	b.Events = append(b.Events, r.gapsMet()...)
	slices.SortStableFunc(b.Flows, func(a, b Flow) int { return a.First.Compare(b.First) })
	for key, s := range r.summaries {
		if s.Ruling = r.states[0].plain(key.verdict, key.cause); key.cause == 0 {
			s.Code, s.Reason = "flood", "they came too fast to log"
		}
		b.Summaries = append(b.Summaries, *s)
	}
	if !r.settled.IsZero() && r.began.After(r.settled) {
		r.states = []*ruleState{r.states[0]}
	}
	r.began, r.flows, r.order, r.queries, r.omitted, r.events = b.Time, map[flowKey]*Flow{}, nil, nil, 0, nil
	clear(r.summaries)
	return b
}

// gapsMet returns an event for each gap in the uplink's routes that has cost a
// packet, at most once a minute. A gap that nothing is sent into is no outage: many
// hosts have no route for IPv6.
func (r *recorder) gapsMet() (events []Event) {
	state := r.states[0]
	for _, key := range r.order {
		if key.cause != ruleset.ByUplink {
			continue
		}
		if why, gap := state.whyShut(key.far.Addr()); gap && time.Since(r.gapsTold[why]) > time.Minute {
			r.gapsTold[why] = time.Now()
			events = append(events, Event{Time: r.flows[key].First, Kind: UplinkDown, Detail: fmt.Sprintf("uplink %s: nothing was sent to %s: %s", state.uplink.Name, key.far.Addr(), why)})
		}
	}
	return events
}

func (r *recorder) describe(key flowKey, f Flow) Flow {
	f.Origin, f.Protocol, f.Guest, f.Target = FromGuest, protocolName(key.connection), key.near, key.far
	i := nft.Index(key.near.Addr())
	var nat translation
	if beyond := key.connection; r.hub != nil {
		if beyond.near.Addr() == ruleset.Guest[i] {
			beyond.near = netip.AddrPortFrom(r.seat.Guest()[i], key.near.Port())
		}
		nat = r.hub.nat.of(beyond)
	}
	if key.verdict == Allowed {
		f.Source, f.ServerName = nat.source, r.requested.name(key.connection, r.states[0].scope)
	}
	switch {
	case r.isProbe(key):
		f.Origin = FromWatch
	case key.near.Addr() == r.seat.Own()[i] && key.cause != ruleset.BySource:
		f.Origin = FromResolver
	case nat.incoming, key.verdict == Blocked && f.Sent.Packets == 0 && !nat.source.IsValid():
		f.Origin = FromTarget
	}
	// The log does not say which rules judged a packet. Around a change it was
	// the newest of those that stood by then and give the same verdict.
	var first *Flow
	for _, state := range r.states {
		if state.since.After(f.Last.Add(time.Microsecond)) && state != r.states[len(r.states)-1] {
			continue
		}
		explained := f
		if state.explain(&explained, key) {
			return explained
		} else if first == nil {
			first = &explained
		}
	}
	return *first
}
