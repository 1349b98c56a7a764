package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/images"
	"engage/internal/prose"
	"engage/scope"
)

// maxSurveyed bounds the targets that a start looks up, and the excluded names.
// Each guard looks up all that it needs for itself.
const maxSurveyed = 200

// How long the workers' answers are waited for.
const (
	startWait     = 30 * time.Second
	amendmentWait = 500 * time.Millisecond
)

// A survey is what the workers found out about a scope's uplink before its start, or an amendment.
// It lets a person hear at once what the guards would refuse later.
type survey struct {
	// found has the answers by worker.
	found   map[string]wire.Survey
	known   wire.Known
	notices []scope.Problem
	// before is the scope that an amendment replaces, whose names are not asked for again.
	before *scope.Scope
}

// survey has each worker that could run a scope pin its way out and look the
// names up. It refuses a scope that could not be kept, or would test nothing.
func (s *Lifecycle) survey(ctx context.Context, engagementID string, sc *scope.Scope) (*survey, error) {
	v := &survey{found: map[string]wire.Survey{}, known: wire.Known{Resolved: map[string][]netip.Addr{}}}
	return v, s.ask(ctx, v, engagementID, sc, startWait)
}

// surveyAdded looks up the names that an amendment adds, if the engagement may send.
// An amendment may be what stops some traffic, so it waits only briefly for them,
// and what would refuse a start is a notice.
func (s *Lifecycle) surveyAdded(ctx context.Context, e *store.Engagement, sc *scope.Scope) (*survey, error) {
	last, err := s.db.Revision(ctx, e.ID, e.Revision)
	if err != nil {
		return nil, fmt.Errorf("read the revision in force: %w", err)
	}
	v := &survey{found: map[string]wire.Survey{}, known: wire.Known{Resolved: map[string][]netip.Addr{}, Aliases: last.Doc.Aliases, Capped: maps.Clone(last.Doc.Capped)}}
	maps.Copy(v.known.Resolved, last.Doc.Resolved)
	if v.before, err = s.db.FileOf(ctx, s.db.Queries, last); err != nil || txn.MaySend(sc, e, txn.Now()) != nil {
		return v, err
	}
	return v, s.ask(ctx, v, e.ID, sc, amendmentWait)
}

func (s *Lifecycle) ask(ctx context.Context, v *survey, engagementID string, sc *scope.Scope, wait time.Duration) error {
	workers, err := fleet.Load(ctx, s.db.Queries)
	if err != nil {
		return err
	}
	able, _ := workers.Able(fleet.Demand{Scope: sc, Machine: engagement.Machine{Toolkit: cmp.Or(sc.Toolkit, images.Default)}}) // an engagement may open before its worker comes
	order := v.orderFor(engagementID, sc)
	if v.before != nil && len(order.Targets)+len(order.Excluded) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answers, failures := make([]wire.Survey, len(able)), make([]error, len(able))
	var asking sync.WaitGroup
	for i, w := range able {
		asking.Go(func() { answers[i], failures[i] = bus.Call(ctx, s.bus, w.Name, wire.SurveyUplink, order) })
	}
	asking.Wait()
	for i, w := range able {
		if failures[i] == nil {
			if err := v.add(sc, w.Name, answers[i]); err != nil {
				return err
			}
		} else if len(order.Targets)+len(order.Excluded) > 0 {
			v.notice(sc.Line("targets"), fmt.Sprintf("worker %s could not look the names up: %v", w.Name, failures[i]), "")
		}
	}
	return nil
}

// targetNames returns the exact names that a scope allows, in order.
func targetNames(sc *scope.Scope) (names []string) {
	for _, e := range sc.Targets {
		if e.IsName() && !e.IsWildcard() && sc.Lookup(e.Host).Allowed {
			names = append(names, e.Host)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// without drops from names those that are among the sorted old ones.
func without(names, old []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(old, name)
		return found
	})
}

func (v *survey) orderFor(engagementID string, sc *scope.Scope) wire.SurveyOrder {
	targets, excluded := targetNames(sc), sc.ExcludedNames()
	if v.before != nil {
		known := slices.DeleteFunc(targetNames(v.before), func(name string) bool { return sc.HasOwnCap(name) && v.known.Capped[name] == nil })
		targets, excluded = without(targets, known), without(excluded, v.before.ExcludedNames())
	}
	// If not all can be looked up, those with a cap of their own are the ones to know.
	capped := slices.DeleteFunc(slices.Clone(targets), func(name string) bool { return !sc.HasOwnCap(name) })
	targets = slices.Concat(capped, without(targets, capped))

	most, why := maxSurveyed, fmt.Sprintf("at most %d targets and as many exclusions are looked up beforehand", maxSurveyed)
	if open, _ := sc.Window.At(txn.Now(), txn.Now()); !open {
		most, why = 0, "the window is closed"
	}
	order := wire.SurveyOrder{
		Engagement: engagementID, Uplink: fleet.UplinkOf(sc),
		Targets: targets[:min(len(targets), most)], Excluded: excluded[:min(len(excluded), most)],
	}
	if left := len(targets) + len(excluded) - len(order.Targets) - len(order.Excluded); left > 0 {
		v.notice(sc.Line("targets"), prose.Count(left, "name")+" will be looked up only when a VM needs them: "+why, "")
	}
	return order
}

// add takes one worker's answer.
func (v *survey) add(sc *scope.Scope, worker string, found wire.Survey) error {
	firewall := found.Firewalls[0]
	if firewall == "" && found.Firewalls[1] != "" && slices.ContainsFunc(sc.Targets, func(e scope.Entry) bool { return e.First.Is6() }) {
		firewall = found.Firewalls[1]
	}
	if firewall != "" && v.before == nil {
		return engagement.Refuse(engagement.CodeConflict, "%s was not started: on worker %s, %s", sc.Name, worker, firewall)
	}

	var problems scope.Problems
	for _, l := range found.Excluded {
		problem := sc.Addressless(l.Name)
		switch {
		case l.Failure != "":
			problem.Cause, problem.Fix = l.Name+" must be kept out of the targets, and did not resolve: "+l.Failure, "check the uplink of worker "+worker+", and its resolvers"
			problems = append(problems, problem)
		case len(l.Addrs) > 0:
			v.known.Resolved[l.Name], sc = union(v.known.Resolved[l.Name], l.Addrs), sc.ExcludeResolved(l.Name, l.Addrs)
			v.notice(problem.Line, leadsTo(l)+", which is shut with it", "")
		case !sc.MayLackAddress(l.Name):
			problems = append(problems, problem)
		}
	}
	if len(problems) > 0 && v.before == nil {
		return txn.ScopeRefusal(problems)
	}
	for _, p := range problems {
		v.notice(p.Line, p.Cause, p.Fix)
	}
	for _, l := range found.Targets {
		v.addTarget(sc, l)
	}
	if len(found.Targets)+len(found.Excluded) > 0 {
		v.found[worker] = found
	}
	return nil
}

func (v *survey) addTarget(sc *scope.Scope, l wire.Lookup) {
	if sc.HasOwnCap(l.Name) && len(l.Addrs) > 0 {
		if v.known.Capped == nil {
			v.known.Capped = map[string][]netip.Addr{}
		}
		v.known.Capped[l.Name] = union(v.known.Capped[l.Name], l.Addrs)
	}
	d := sc.Lookup(l.Name)
	switch {
	case l.Failure != "":
		v.notice(d.Line, l.Name+" did not resolve: "+l.Failure, "")
	case len(l.Addrs) == 0:
		v.notice(d.Line, l.Name+" has no address, so it cannot be tested", "check the name, and the uplink's resolvers")
	case d.Proxy:
		v.notice(d.Line, leadsTo(l)+", and is reached by name only", "")
	case l.Canonical != "" && sc.ThirdParty(l.Name, l.Canonical, l.Addrs):
		v.known.Aliases = append(v.known.Aliases, l)
		v.notice(d.Line, leadsTo(l)+"; that is outside the scope's domains, so it is reached by name only, through the proxy",
			"if those addresses are the client's alone, add shared: false")
	default:
		v.notice(d.Line, leadsTo(l)+opening(sc, l), "")
	}
}

func union(a, b []netip.Addr) []netip.Addr {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(a, b)), netip.Addr.Compare))
}

// opening says what a target's addresses are to a guest that has asked for its name.
func opening(sc *scope.Scope, l wire.Lookup) string {
	for _, addr := range l.Addrs {
		if _, d := sc.Opened(l.Name, addr); !d.Allowed {
			return fmt.Sprintf(", but %s stays shut: %s", addr, d.Reason)
		}
	}
	return ", which it opens with every other site there, unless it has shared: true"
}

func leadsTo(l wire.Lookup) string {
	var addrs []string
	for _, addr := range l.Addrs {
		addrs = append(addrs, addr.String())
	}
	if l.Canonical != "" {
		return l.Name + " is an alias of " + l.Canonical + ", at " + strings.Join(addrs, ", ")
	}
	return l.Name + " leads to " + strings.Join(addrs, ", ")
}

// notice adds one, unless another worker's answer has.
func (v *survey) notice(line int, cause, fix string) {
	if p := (scope.Problem{Line: line, Cause: cause, Fix: fix}); !slices.Contains(v.notices, p) {
		v.notices = append(v.notices, p)
	}
}

// record puts the lookups in the log, since no VM's flows hold them.
func (v *survey) record(ctx context.Context, tx *txn.Tx) error {
	if len(v.found) == 0 {
		return nil
	}
	return tx.Record(ctx, "engagement.surveyed", tx.Engagement.ID, txn.Fields{"workers": v.found})
}
