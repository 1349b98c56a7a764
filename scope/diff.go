package scope

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// An Effect says which way a change moves what is permitted.
type Effect string

// The effects. A change that widens in any respect widens, whatever else it does.
const (
	Widens  Effect = "widens"
	Narrows Effect = "narrows"
	Neutral Effect = "neutral"
)

// A Change is one difference between two scopes.
type Change struct {
	Effect Effect `json:"effect"`
	// Subject is a key, or hosts with their ports.
	Subject string `json:"subject"`
	Before  string `json:"before"`
	After   string `json:"after"`
}

func (c Change) String() string { return c.Subject + ": " + c.Before + " → " + c.After }

// A Difference compares what two scopes mean, however they are written.
type Difference struct {
	Widens  bool `json:"widens"`
	Narrows bool `json:"narrows"`
	// Changes has those that widen first. Of each effect it lists at most 1,000.
	Changes []Change `json:"changes"`
	Omitted int      `json:"omitted,omitempty"`
}

// Diff returns what changes from before to after. Started is when the engagement
// started, or would: a window may count from then.
func Diff(before, after *Scope, started time.Time) Difference {
	d := differ{before: before, after: after, changes: map[Effect][]Change{}}
	d.addresses()
	d.caps()
	d.names()
	d.watches()
	d.settings(started)
	return Difference{
		Widens:  len(d.changes[Widens]) > 0,
		Narrows: len(d.changes[Narrows]) > 0,
		Changes: append([]Change{}, slices.Concat(d.changes[Widens], d.changes[Narrows], d.changes[Neutral])...),
		Omitted: d.omitted,
	}
}

type differ struct {
	before, after *Scope
	changes       map[Effect][]Change
	omitted       int
}

func (d *differ) add(effect Effect, subject, before, after string) {
	switch {
	case before == after:
	case len(d.changes[effect]) == maxListed:
		d.omitted++
	default:
		d.changes[effect] = append(d.changes[effect], Change{effect, subject, before, after})
	}
}

// A state is what a scope makes of a destination. The order is from shut to open.
type state int

const (
	stateShut state = iota
	stateUnlisted
	stateGated
	stateToolSource
	stateService
	stateProxied
	stateAllowed
	numStates
)

func (s state) String() string {
	return [...]string{"excluded", "not in scope", "needs approval", "tool source", "service", "through the proxy", "allowed"}[s]
}

func stateOf(r *rule) state {
	if r == nil {
		return stateUnlisted
	}
	return openStates[r.code]
}

// Every other code is stateShut.
var openStates = map[Code]state{CodeNeedsApproval: stateGated, CodeToolSource: stateToolSource, CodeService: stateService, CodeProxyOnly: stateProxied, CodeTarget: stateAllowed}

// moves has a rule to stand for each pair of states, so that tables can hold
// and merge changes.
var moves, movedStates = func() (rules [numStates][numStates]*rule, states map[*rule][2]state) {
	states = map[*rule][2]state{}
	for from := range numStates {
		for to := range numStates {
			if from != to {
				rules[from][to] = &rule{}
				states[rules[from][to]] = [2]state{from, to}
			}
		}
	}
	return rules, states
}()

func move(before, after *rule) *rule { return moves[stateOf(before)][stateOf(after)] }

// addMoves reports the changed ports of one host. If lifts is set, dropping a
// gate widens: something else may lead to what the gate had shut.
func (d *differ) addMoves(host string, changed spans, lifts bool) {
	for _, part := range changed.byRule() {
		from, to := movedStates[part[0].rule][0], movedStates[part[0].rule][1]
		effect := Narrows
		// A tool source or a service is reached by another uplink, so it is no lesser target.
		if to > from || to == stateToolSource && from != stateService || to == stateService || lifts && from == stateGated && to == stateUnlisted {
			effect = Widens
		}
		d.add(effect, (&Entry{Host: host, Ports: part.ports()}).String(), from.String(), to.String())
	}
}

func (d *differ) addresses() {
	byName := len(d.after.targetNames())+len(d.after.Aside()) > 0
	for _, r := range d.before.verdicts().combine(d.after.verdicts(), move) {
		d.addMoves(rangeString(r.first, r.last), r.spans, byName)
	}
	if !byName {
		return
	}
	for _, r := range d.before.file.private.combine(d.after.file.private, move) {
		subject := "names that resolve to " + rangeString(r.first, r.last)
		if movedStates[r.spans[0].rule][1] == stateAllowed {
			d.add(Widens, subject, "refused", "accepted")
		} else {
			d.add(Narrows, subject, "accepted", "refused")
		}
	}
}

func (d *differ) names() {
	hosts := maps.Clone(d.before.file.names)
	maps.Copy(hosts, d.after.file.names)
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		name := sampleName(host)
		changed := d.before.nameSpans(name).combine(d.after.nameSpans(name), move)
		d.addMoves(host, changed, true)
		if name == host {
			// The name may read the same while its addresses are no longer shut.
			shut := d.before.shutByName(name).combine(d.after.shutByName(name), move)
			d.addMoves("the addresses of "+host, shut.combine(changed, onlyFirst), true)
		}

		was, is := d.before.match(name), d.after.match(name)
		d.capsOfName(host, was, is)
		if len(was.proxied) > 0 && len(is.proxied) > 0 {
			terms := func(e **Entry) string { return (*e).Ports.String() + " " + (*e).proxyTerms() }
			d.add(effectOf(!covers(was.proxied, is.proxied), !covers(is.proxied, was.proxied)),
				"requests to "+host, joinEach(was.proxied, "; ", terms), joinEach(is.proxied, "; ", terms))
		}
		if before, after := was.dedicated(), is.dedicated(); len(was.targets) > 0 && len(is.targets) > 0 {
			words := map[bool]string{true: "by its addresses", false: "by name only"}
			d.add(effectOf(after, before), host+", if it is a third party's alias", words[before], words[after])
		}
		if len(d.before.shutByName(name)) > 0 && len(d.after.shutByName(name)) > 0 {
			before, after := d.before.MayLackAddress(name), d.after.MayLackAddress(name)
			words := map[bool]string{true: "may have no address", false: "must resolve"}
			d.add(effectOf(after, before), host, words[before], words[after])
		}
		if before, after := len(was.zones) > 0, len(is.zones) > 0; d.before.hasZone(host) || d.after.hasZone(host) {
			words := map[bool]string{true: "resolve", false: "do not resolve"}
			d.add(effectOf(after, before), "names under "+host, words[before], words[after])
		}
	}
}

func (s *Scope) hasZone(host string) bool {
	n := s.file.names[host]
	return n != nil && len(n.zones) > 0
}

func effectOf(widens, narrows bool) Effect {
	switch {
	case widens:
		return Widens
	case narrows:
		return Narrows
	}
	return Neutral
}

// covers reports whether every request that inner allows is sure to be allowed
// by outer.
func covers(outer, inner []*Entry) bool {
	for _, in := range inner {
		if !slices.ContainsFunc(outer, func(out *Entry) bool {
			return in.Ports.spans(anyRule).combine(out.Ports.spans(anyRule), onlyFirst) == nil &&
				within(in.Methods, out.Methods, func(a, b string) bool { return a == b }) &&
				within(in.Paths, out.Paths, under) &&
				lower(in.RequestsPerSecond, out.RequestsPerSecond) == in.RequestsPerSecond
		}) {
			return false
		}
	}
	return true
}

// within compares two lists of terms, where an empty list allows everything.
func within(inner, outer []string, matches func(in, out string) bool) bool {
	for _, in := range inner {
		if len(outer) > 0 && !slices.ContainsFunc(outer, func(out string) bool { return matches(in, out) }) {
			return false
		}
	}
	return len(inner) > 0 || len(outer) == 0
}

func (d *differ) settings(started time.Time) {
	orNone := func(text string) string { return cmp.Or(text, "none") }
	d.add(Neutral, "name", d.before.Name, d.after.Name)
	window := effectOf(compareWindows(d.before.Window, d.after.Window, started))
	after, windowListed := d.after.settings(), false
	for i, was := range d.before.settings() {
		is, effect := after[i], Neutral
		switch {
		case (strings.Contains(is.key, "tool_") || is.key == "limits.service_traffic") && (was.text == "" || is.text == ""):
			continue // the tool sources or the services themselves came or went
		case strings.HasPrefix(is.key, "window"):
			effect, windowListed = window, windowListed || was.text != is.text
		case strings.HasPrefix(is.key, "limits."):
			effect = effectOf(lower(was.limit, is.limit) != is.limit, true)
		case is.key == "agent_impact":
			effect = effectOf(d.after.AgentImpact.Exceeds(d.before.AgentImpact), true)
		case is.key == "isolation":
			effect = effectOf(is.text == IsolationAny, true)
		case strings.HasSuffix(is.key, "uplink"):
			// By another way out, the same address may be another machine.
			effect = Widens
		}
		d.add(effect, is.key, orNone(was.text), orNone(is.text))
	}
	// Zones share abbreviations: CST is both Chicago's and Shanghai's.
	if window != Neutral && !windowListed {
		d.add(window, "window.timezone", d.before.Window.Timezone, d.after.Window.Timezone)
	}
	d.add(Neutral, "plan", orNone(joinEach(d.before.Plan, "; ", (*Step).describe)), orNone(joinEach(d.after.Plan, "; ", (*Step).describe)))
}

// compareWindows reports whether b is ever open while a is not, and the reverse.
func compareWindows(a, b Window, started time.Time) (gains, loses bool) {
	t := earlier(a.Bounds(started).Start, b.Bounds(started).Start)
	for !t.IsZero() && (!gains || !loses) {
		openA, nextA := a.At(t, started)
		openB, nextB := b.At(t, started)
		gains, loses = gains || openB && !openA, loses || openA && !openB
		if nextA.IsZero() || nextB.IsZero() {
			// One has closed for good, so any opening of the other differs.
			return gains || !nextB.IsZero(), loses || !nextA.IsZero()
		}
		t = earlier(nextA, nextB)
	}
	return gains, loses
}
