package lifecycle

import (
	"context"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// Revisions lists an engagement's revisions.
func (s *Lifecycle) Revisions(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Revision], error) {
	return txn.List(ctx, s.db, a, name, s.db.Revisions, p)
}

// ScopeFile returns the scope file of a revision; of the one in force if the number is 0.
func (s *Lifecycle) ScopeFile(ctx context.Context, a engagement.Actor, name string, revision int) (engagement.RevisedScope, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (file engagement.RevisedScope, err error) {
		if revision == 0 {
			revision = e.Revision
		}
		rev, err := s.db.Revision(ctx, e.ID, revision)
		if errors.Is(err, pg.ErrNotFound) {
			return file, engagement.Refuse(engagement.CodeNotFound, "%s has no revision %d", name, revision)
		} else if err != nil {
			return file, err
		}
		source, err := txn.ReadSource(ctx, s.db.Queries, rev)
		return engagement.RevisedScope{Revision: rev.Public(), Scope: string(source)}, err
	})
}
