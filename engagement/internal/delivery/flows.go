package delivery

import (
	"cmp"
	"context"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// Flows lists what an engagement's VMs sent, or tried to.
func (s *Delivery) Flows(ctx context.Context, a engagement.Actor, name string, f engagement.FlowFilter) (engagement.Page[engagement.Flow], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Flow], err error) {
		within, err := results.ParsePrefix(f.Address)
		if err != nil {
			return page, err
		}
		if page, err = s.db.Flows(ctx, e.ID, f, within); err != nil {
			return page, err
		}
		return page, s.nameSenders(ctx, page.Items)
	})
}

// Blocked lists the flows, lookups and requests that an engagement's scope refused.
func (s *Delivery) Blocked(ctx context.Context, a engagement.Actor, name string, f engagement.BlockedFilter) (engagement.Page[engagement.BlockedAttempt], error) {
	return txn.List(ctx, s.db, a, name, s.db.Blocked, f)
}

// Queries lists what an engagement's VMs asked their resolvers.
func (s *Delivery) Queries(ctx context.Context, a engagement.Actor, name string, f engagement.QueryFilter) (engagement.Page[engagement.Query], error) {
	return txn.List(ctx, s.db, a, name, s.db.DNSQueries, f)
}

// Timeline counts an engagement's packets by their fate over time.
func (s *Delivery) Timeline(ctx context.Context, a engagement.Actor, name string, req engagement.TimelineRequest) (engagement.Timeline, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Timeline, error) {
		timeline := engagement.Timeline{StepSeconds: 1, Buckets: []engagement.Bucket{}}
		first, last, err := s.db.FlowSpan(ctx, e.ID)
		if errors.Is(err, pg.ErrNotFound) {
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
