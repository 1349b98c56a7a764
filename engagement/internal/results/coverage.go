package results

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// disturbing are the conditions under which a probe that the scope allows may
// have gone unanswered for a reason of ours.
var disturbing = []engagement.Condition{
	engagement.WasThrottled, engagement.WasShut, engagement.WasPaused, engagement.UplinkWasDown, engagement.WorkerRestart,
}

// Coverage says what of the scope in force was tested, cut short, blocked or never touched.
func (s *Results) Coverage(ctx context.Context, a engagement.Actor, name string) (engagement.Coverage, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (c engagement.Coverage, err error) {
		sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
		if err != nil {
			return c, err
		}
		attempts, err := s.db.Attempts(ctx, e.ID, disturbing)
		if err != nil {
			return c, err
		}
		c = coverage.Of(sc, attempts)
		c.Revision = e.Revision
		return c, nil
	})
}
