package delivery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/attribution"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/flows"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
	"engage/internal/prose"
	"engage/scope"
)

const (
	maxMatches = 100
	// maxAddresses is how many one name may have led to.
	maxAddresses = 64
	// clockSlack is by how much a caller's "now" may be ahead of the server's.
	clockSlack = 2 * time.Second
)

// Who says which runs sent to or from an address, or to a name, at about some
// time, in the engagements that the actor may see.
func (s *Delivery) Who(ctx context.Context, a engagement.Actor, req engagement.WhoRequest) (answer engagement.WhoAnswer, err error) {
	within := txn.Seconds(cmp.Or(req.WithinSeconds, 60))
	if req.At.IsZero() || req.Address == "" || within < 0 || within > 24*time.Hour {
		return answer, txn.Invalid("give a time, an address or a host name, and at most a day to either side")
	}
	search := searchBy(a, req.At.Add(-within), req.At.Add(within))
	search.Port = req.Port
	var places []netip.Prefix
	// Otherwise a batch could be stored between the search and the look for gaps, and be in neither.
	err = s.db.AtOneMoment(ctx, func(ctx context.Context) (err error) {
		if places, err = s.placesOf(ctx, search, req.Address); err != nil {
			return err
		}
		answer, err = s.search(ctx, search, places)
		return err
	})
	if err != nil {
		return answer, txn.ForCaller(err)
	}
	now := txn.Now()
	switch {
	case len(answer.Matches) > 0 && answer.Matches[0].Verdict == engagement.Allowed:
		answer.Answer = engagement.WhoYes
	case search.Since.After(now):
		answer.Answer, answer.Reason = engagement.WhoUnknown, notYet
	case len(places) == 0:
		answer.Answer, answer.Reason = engagement.WhoUnknown, unknownName(req.Address)
	case len(answer.Gaps) > 0:
		answer.Answer, answer.Reason = engagement.WhoUnknown, hasGaps
	case search.Until.After(now.Add(clockSlack)):
		answer.Answer, answer.Reason = engagement.WhoUnknown, "that period has not ended; so far, at "+prose.Time(now.UTC())+", none has left"
	default:
		answer.Answer = engagement.WhoNo
	}
	return answer, nil
}

// Why an answer is not known.
const (
	notYet  = "that time has not come yet; check its date and its zone"
	hasGaps = "the record of that time has gaps"
)

func unknownName(name string) string {
	return fmt.Sprintf("the record of that time does not have the name %s, whose host may have been reached by its address; ask about that", name)
}

func searchBy(a engagement.Actor, since, until time.Time) record.Search {
	sight := txn.SightOf(a, engagement.Viewer)
	return record.Search{All: sight.All, IDs: sight.IDs, Since: since, Until: until}
}

// placesOf reads an address or a prefix, or finds where a name led. The name is never looked up.
func (s *Delivery) placesOf(ctx context.Context, search record.Search, host string) (places []netip.Prefix, err error) {
	if within, err := results.ParsePrefix(host); err == nil {
		return []netip.Prefix{within}, nil
	}
	name, ok := scope.NormalName(host)
	if !ok {
		return nil, txn.Invalid("%q is neither an address, a prefix nor a host name", host)
	}
	addresses, err := s.db.Find(search).Addresses(ctx, name, maxAddresses+1)
	if err != nil {
		return nil, fmt.Errorf("find where %s led: %w", name, err)
	}
	if len(addresses) > maxAddresses {
		return nil, txn.Invalid("%s led to over %d addresses; ask about one of them, or about a prefix", name, maxAddresses)
	}
	return flows.Only(addresses...), nil
}

func (s *Delivery) search(ctx context.Context, search record.Search, places []netip.Prefix) (answer engagement.WhoAnswer, err error) {
	answer.Since, answer.Until, answer.Matches = search.Since, search.Until, []engagement.Match{}
	for _, search.Within = range places {
		found, err := s.db.Find(search).Matches(ctx, maxMatches+1)
		if err != nil {
			return answer, fmt.Errorf("search the flows: %w", err)
		}
		answer.Matches = append(answer.Matches, found...)
	}
	if len(places) > 1 {
		search.Within = netip.Prefix{}
		rank(answer.Matches, search.Since.Add(search.Until.Sub(search.Since)/2))
	}
	if answer.More = len(answer.Matches) > maxMatches; answer.More {
		answer.Matches = answer.Matches[:maxMatches]
	}
	var vms []string
	for _, m := range answer.Matches {
		vms = append(vms, m.VM)
	}
	histories, err := s.db.Histories(ctx, vms, true)
	if err != nil {
		return answer, fmt.Errorf("read what was done in the VMs: %w", err)
	}
	for i := range answer.Matches {
		m := &answer.Matches[i]
		if m.Origin == engagement.WatchOrigin {
			continue
		}
		if m.Senders = histories[m.VM].Candidates(trafficOf(*m, search)).Besides(m.Run); m.Senders != nil {
			m.Actor = m.Senders.Actors
		}
	}
	answer.Gaps, err = s.db.GapsDuring(ctx, search, txn.Now().Add(-fleet.OnlineWithin))
	return answer, err
}

// rank orders the matches of several addresses: what left first, then the nearest to the time.
func rank(matches []engagement.Match, at time.Time) {
	distance := func(m engagement.Match) time.Duration {
		d := max(m.First.Sub(at), at.Sub(m.Last), 0)
		if m.Verdict != engagement.Allowed {
			d += 365 * 24 * time.Hour
		}
		return d
	}
	slices.SortStableFunc(matches, func(a, b engagement.Match) int { return cmp.Compare(distance(a), distance(b)) })
}

// trafficOf returns what all of a match's flows are known to have in common.
func trafficOf(m engagement.Match, search record.Search) attribution.Traffic {
	if m.Flows == 1 {
		return attribution.OfFlow(engagement.Flow{First: m.First, Last: m.Last, Address: m.Address, Protocol: m.Protocol, Port: m.Port})
	}
	t := attribution.Traffic{First: m.First, Last: m.Last}
	if !search.Within.Contains(m.NATAddress) {
		t.To = search.Within
	}
	if search.Port == m.Port {
		t.Port = m.Port
	}
	return t
}

// nameSenders fills in who may have sent each flow, where that is not plainly its run.
func (s *Delivery) nameSenders(ctx context.Context, flows []engagement.Flow) error {
	vms := map[string]bool{}
	for _, f := range flows {
		vms[f.VM] = true
	}
	histories, err := s.db.Histories(ctx, slices.Collect(maps.Keys(vms)), false)
	if err != nil {
		return fmt.Errorf("read what was done in the VMs: %w", err)
	}
	for i, f := range flows {
		if f.Origin != engagement.WatchOrigin {
			flows[i].Senders = histories[f.VM].Candidates(attribution.OfFlow(f)).Besides(f.Run)
		}
	}
	return nil
}
