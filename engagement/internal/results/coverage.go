package results

import (
	"context"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// disturbing are the conditions under which a probe that the scope allows may
// have gone unanswered for a reason of ours.
var disturbing = []engagement.Condition{
	engagement.WasThrottled, engagement.WasShut, engagement.WasPaused, engagement.UplinkWasDown, engagement.WorkerRestart,
}

// Coverage says what of the scope in force was tested, cut short, blocked or never touched.
func (s *Results) Coverage(ctx context.Context, a engagement.Actor, name string) (engagement.Coverage, error) {
	return txn.ViewAtOneMoment(ctx, s.db, a, name, func(ctx context.Context, e *store.Engagement) (c engagement.Coverage, err error) {
		sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
		if err != nil {
			return c, err
		}
		replaced, err := s.replacedScopes(ctx, e)
		if err != nil {
			return c, err
		}
		record, err := s.db.Testing(ctx, e.ID, disturbing)
		if err != nil {
			return c, err
		}
		c = coverage.Of(sc, record, replaced...)
		c.Revision = e.Revision
		return c, nil
	})
}

func (s *Results) replacedScopes(ctx context.Context, e *store.Engagement) ([]*scope.Scope, error) {
	revisions, err := s.db.ReplacedFiles(ctx, e.ID, e.Revision)
	if err != nil {
		return nil, fmt.Errorf("list the earlier scope files: %w", err)
	}
	scopes := make([]*scope.Scope, len(revisions))
	for i, rev := range revisions {
		if scopes[i], err = s.db.FileOf(ctx, s.db.Queries, rev); err != nil {
			return nil, fmt.Errorf("read revision %d: %w", rev.Number, err)
		}
	}
	return scopes, nil
}
