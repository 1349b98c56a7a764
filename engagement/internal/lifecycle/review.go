package lifecycle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/policies"
	"engage/scope"
	"engage/scope/plan"
)

// ReviewScope judges a scope file as Start or Amend would, and changes nothing.
// A refused scope is an answer, and no error.
func (s *Lifecycle) ReviewScope(ctx context.Context, a engagement.Actor, req engagement.ReviewRequest) (review engagement.Review, err error) {
	e := &store.Engagement{}
	if req.Engagement == "" {
		err = txn.Needs(a, engagement.Operator)
	} else {
		e, err = s.db.EngagementFor(ctx, a, engagement.Operator, req.Engagement)
	}
	if err != nil {
		return review, err
	}
	amending := e.ID != ""
	sc, _, err := s.admitScope(ctx, req.Scope, policies.Start{Actor: control.PolicyActor(a, e.ID), Amend: amending})
	if refusal, ok := errors.AsType[*engagement.Refusal](err); ok && len(refusal.Problems) > 0 {
		return engagement.Review{Problems: refusal.Problems}, nil
	} else if err != nil {
		return review, err
	}
	if amending && sc.Name != e.Name {
		return engagement.Review{Problems: []scope.Problem{{Line: sc.Line("name"), Cause: "an amendment keeps the name", Fix: "write " + e.Name}}}, nil
	}
	if !amending {
		if _, err := s.db.EngagementNamed(ctx, sc.Name); err == nil {
			return engagement.Review{Problems: []scope.Problem{{Line: sc.Line("name"), Cause: "the engagement " + sc.Name + " exists", Fix: "amend it, or choose another name"}}}, nil
		} else if !errors.Is(err, pg.ErrNotFound) {
			return review, err
		}
	}

	protected := sc.Protect(s.db.Protected...)
	review = reviewOf(protected, fmt.Sprintf("%x", sha256.Sum256([]byte(req.Scope))))
	if req.Destination != "" {
		dest, err := scope.ParseDest(req.Destination)
		if err != nil {
			return review, txn.Invalid("%v", err)
		}
		review.Decision = new(protected.Decide(dest))
	}
	if amending {
		before, err := s.writtenAt(ctx, e, e.Revision)
		if err != nil {
			return review, err
		}
		review.Against, review.Difference = e.Revision, new(scope.Diff(before, sc, e.Started))
	}
	return review, nil
}

// ReviewRevision describes a revision, and how it differs from the one before;
// the revision in force if the number is 0.
func (s *Lifecycle) ReviewRevision(ctx context.Context, a engagement.Actor, name string, number int) (engagement.Review, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (review engagement.Review, err error) {
		if number = cmp.Or(number, e.Revision); number < 1 || number > e.Revision {
			return review, engagement.Refuse(engagement.CodeNotFound, "%s has no revision %d", name, number)
		}
		sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, number)
		if err != nil {
			return review, err
		}
		rev, err := s.db.Revision(ctx, e.ID, number)
		if err != nil {
			return review, err
		}
		if review = reviewOf(sc, rev.Doc.Source.SHA256); number == 1 {
			return review, nil
		}
		before, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, number-1)
		if err != nil {
			return review, err
		}
		review.Against, review.Difference = number-1, new(scope.Diff(before, sc, e.Started))
		return review, nil
	})
}

func reviewOf(sc *scope.Scope, hash string) engagement.Review {
	schedule := plan.Of(sc)
	return engagement.Review{Summary: new(sc.Summary()), SHA256: hash, Runs: len(schedule.Batches), EstimatedSeconds: schedule.Estimate.Seconds(), Untested: schedule.Untested}
}

// writtenAt returns a revision's scope without its approvals, which an
// amendment would otherwise seem to withdraw.
func (s *Lifecycle) writtenAt(ctx context.Context, e *store.Engagement, number int) (*scope.Scope, error) {
	if e.State == engagement.Purged {
		return nil, txn.NotOpen(e)
	}
	rev, err := s.db.Revision(ctx, e.ID, number)
	if err != nil {
		return nil, err
	}
	return s.db.FileOf(ctx, s.db.Queries, rev)
}
