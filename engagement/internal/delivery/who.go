package delivery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/attribution"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
)

const (
	maxMatches = 100
	// clockSlack is by how much a caller's "now" may be ahead of the server's.
	clockSlack = 2 * time.Second
)

// Who says which runs sent to or from an address at about some time, in the
// engagements that the actor may see.
func (s *Delivery) Who(ctx context.Context, a engagement.Actor, req engagement.WhoRequest) (answer engagement.WhoAnswer, err error) {
	within := txn.Seconds(cmp.Or(req.WithinSeconds, 60))
	if req.At.IsZero() || req.Address == "" || within < 0 || within > 24*time.Hour {
		return answer, txn.Invalid("give a time, an address, and at most a day to either side")
	}
	search := record.Search{
		All: a.Role.Covers(engagement.Viewer), IDs: slices.Collect(maps.Keys(a.Roles)), Since: req.At.Add(-within), Until: req.At.Add(within), Port: req.Port,
	}
	if search.Within, err = results.ParsePrefix(req.Address); err != nil {
		return answer, err
	}
	// Otherwise a batch could be stored between the search and the look for gaps, and be in neither.
	err = s.db.AtOneMoment(ctx, func(ctx context.Context) (err error) {
		answer, err = s.search(ctx, search)
		return err
	})
	if err != nil {
		return answer, txn.ForCaller(err)
	}
	switch {
	case len(answer.Matches) > 0 && answer.Matches[0].Verdict == engagement.Allowed:
		answer.Answer = engagement.WhoYes
	case req.At.After(txn.Now().Add(clockSlack)):
		answer.Answer, answer.Reason = engagement.WhoUnknown, "that time has not come yet; check its date and its zone"
	case len(answer.Gaps) > 0:
		answer.Answer, answer.Reason = engagement.WhoUnknown, "the record of that time has gaps"
	default:
		answer.Answer = engagement.WhoNo
	}
	return answer, nil
}

func (s *Delivery) search(ctx context.Context, search record.Search) (answer engagement.WhoAnswer, err error) {
	answer.Since, answer.Until = search.Since, search.Until
	if answer.Matches, err = s.db.Matches(ctx, search, maxMatches+1); err != nil {
		return answer, fmt.Errorf("search the flows: %w", err)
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
		if m.Senders = histories[m.VM].Candidates(trafficOf(*m, search)).Besides(m.Run); m.Senders != nil {
			m.Actor = m.Senders.Actors
		}
	}
	answer.Gaps, err = s.db.GapsDuring(ctx, search, txn.Now().Add(-fleet.OnlineWithin))
	return answer, err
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
		flows[i].Senders = histories[f.VM].Candidates(attribution.OfFlow(f)).Besides(f.Run)
	}
	return nil
}
