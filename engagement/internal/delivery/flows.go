package delivery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Requests lists what an engagement's guests asked of the proxy.
func (s *Delivery) Requests(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Request], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Page[engagement.Request], error) {
		return s.db.ProxyRequests(ctx, e.ID, p)
	})
}

// Flows lists what an engagement's VMs sent, or tried to.
func (s *Delivery) Flows(ctx context.Context, a engagement.Actor, name string, f engagement.FlowFilter) (engagement.Page[engagement.Flow], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Flow], err error) {
		within, err := results.ParsePrefix(f.Address)
		if err != nil {
			return page, err
		}
		return s.db.Flows(ctx, e.ID, f, within)
	})
}

// Queries lists what an engagement's VMs asked their resolvers.
func (s *Delivery) Queries(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Query], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Page[engagement.Query], error) {
		return s.db.DNSQueries(ctx, e.ID, p)
	})
}

// Timeline counts an engagement's packets by their fate over time.
func (s *Delivery) Timeline(ctx context.Context, a engagement.Actor, name string, req engagement.TimelineRequest) (engagement.Timeline, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Timeline, error) {
		timeline := engagement.Timeline{StepSeconds: 1, Buckets: []engagement.Bucket{}}
		first, last, err := s.db.FlowSpan(ctx, e.ID)
		if errors.Is(err, store.ErrNotFound) {
			return timeline, nil
		} else if err != nil {
			return timeline, err
		}
		if !req.Since.IsZero() {
			first = max(req.Since.Unix(), 0)
		}
		if !req.Until.IsZero() {
			last = req.Until.Unix()
		}
		if last < first {
			return timeline, nil
		}
		step := stepFor(first, last, int64(min(max(cmp.Or(req.Buckets, 120), 1), 2000)))
		timeline.StepSeconds = step
		timeline.Buckets, err = s.db.Buckets(ctx, e.ID, first/step*step, step, last/step-first/step+1)
		return timeline, err
	})
}

// stepFor returns the shortest round step that covers the seconds from first
// to last in so many buckets.
func stepFor(first, last, buckets int64) int64 {
	const minute, hour, day = 60, 3600, 86400
	steps := []int64{1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day}
	for step := steps[0]; ; {
		if last/step-first/step < buckets {
			return step
		}
		if step *= 2; len(steps) > 1 {
			steps = steps[1:]
			step = steps[0]
		}
	}
}

// Who says which runs sent to or from an address at about some time, in the
// engagements that the actor may see.
func (s *Delivery) Who(ctx context.Context, a engagement.Actor, req engagement.WhoRequest) (answer engagement.WhoAnswer, err error) {
	const most = 100
	within := txn.Seconds(cmp.Or(req.WithinSeconds, 60))
	if req.At.IsZero() || req.Address == "" || within < 0 || within > 24*time.Hour {
		return answer, engagement.Refuse(engagement.CodeInvalid, "give a time, an address, and at most a day to either side")
	}
	answer.Since, answer.Until = req.At.Add(-within), req.At.Add(within)
	search := store.Search{All: a.Role.Covers(engagement.Viewer), IDs: slices.Collect(maps.Keys(a.Roles)), Since: answer.Since, Until: answer.Until, Port: req.Port}
	if search.Within, err = results.ParsePrefix(req.Address); err != nil {
		return answer, err
	}
	if answer.Matches, err = s.db.Matches(ctx, search, most+1); err != nil {
		return answer, txn.ForCaller(err)
	}
	if answer.More = len(answer.Matches) > most; answer.More {
		answer.Matches = answer.Matches[:most]
	}
	answer.Gaps, err = s.db.GapsDuring(ctx, search, txn.Now().Add(-fleet.OnlineWithin))
	return answer, err
}
