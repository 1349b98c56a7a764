package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/control"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/policies"
	"engage/scope"
)

// Start admits a scope, opens its engagement and queues its plan.
func (s *Lifecycle) Start(ctx context.Context, a engagement.Actor, file engagement.ScopeFile) (opening engagement.Opening, err error) {
	if err := txn.Needs(a, engagement.Operator); err != nil {
		return opening, err
	}
	sc, notices, err := s.admitScope(ctx, file.Scope, policies.Start{Actor: control.PolicyActor(a, "")})
	if err != nil {
		return opening, err
	}
	second, err := s.approvals.Seconded(ctx, a, approvals.Proposal{Kind: engagement.ForStart, Name: sc.Name, File: file})
	if err != nil {
		return opening, err
	}
	if _, err := s.db.EngagementNamed(ctx, sc.Name); err == nil {
		return opening, exists(sc.Name)
	}
	earlier, err := s.followed(ctx, a, sc)
	if err != nil {
		return opening, err
	}
	id := txn.NewID("eng")
	found, err := s.survey(ctx, id, sc.Protect(s.db.Protected...))
	if err != nil {
		return opening, err
	}
	err = s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		tx.Engagement = &store.Engagement{Epoch: 1, Engagement: engagement.Engagement{
			ID: id, Name: sc.Name, State: engagement.Open, Started: tx.Now, StartedBy: a.Name,
		}}
		if err := tx.AddEngagement(ctx, tx.Engagement); errors.Is(err, pg.ErrExists) {
			return exists(sc.Name)
		} else if err != nil {
			return err
		}
		if err := tx.Record(ctx, ledger.KindStarted, tx.Engagement.ID, txn.Fields{"name": sc.Name}); err != nil {
			return err
		}
		if err := approvals.Use(ctx, tx, second); err != nil {
			return err
		}
		source, err := s.storeFile(ctx, tx, file, sc)
		if err != nil {
			return err
		}
		if err := tx.ReviseTo(ctx, wire.RevisionDoc{Source: source, Known: found.known}, file.Reason); err != nil {
			return err
		}
		if err := found.record(ctx, tx); err != nil {
			return err
		}
		if err := tx.SaveEngagement(ctx, tx.Engagement); err != nil {
			return err
		}
		if earlier != nil {
			if err := s.CarryOver(ctx, tx, earlier); err != nil {
				return fmt.Errorf("taking over the findings of %s: %w", earlier.Name, err)
			}
		}
		opening, err = s.planner.BeginPlan(ctx, tx)
		return err
	})
	if err == nil {
		opening.Notices = append(opening.Notices, slices.Concat(notices, found.notices)...)
		fleet.FindRoutes(ctx, s.bus, sc, opening.Senders)
	}
	return opening, err
}

// followed returns the engagement that a scope follows, if it names one.
func (s *Lifecycle) followed(ctx context.Context, a engagement.Actor, sc *scope.Scope) (e *store.Engagement, err error) {
	if sc.Follows == "" {
		return e, nil
	}
	problem := scope.Problem{Line: sc.Line("follows"), Fix: "name another, or remove the line and import a JSON export of its findings"}
	switch e, err = s.db.EngagementFor(ctx, a, engagement.Operator, sc.Follows); {
	case engagement.CodeOf(err) == engagement.CodeNotFound:
		problem.Cause = fmt.Sprintf("this server has no engagement %q to follow", sc.Follows)
	case err == nil && e.State == engagement.Purged:
		problem.Cause = e.Name + " was purged, and has no findings left"
	default:
		return e, err
	}
	return nil, txn.ScopeRefusal(scope.Problems{problem})
}

func exists(name string) error {
	return engagement.Refuse(engagement.CodeExists, "the engagement %s exists, and nothing was sent; amend its scope, or choose another name", name)
}

// Engagements lists the engagements in which the actor has a role.
func (s *Lifecycle) Engagements(ctx context.Context, a engagement.Actor, p engagement.Paging) (engagement.Page[engagement.Engagement], error) {
	page, err := s.db.Engagements(ctx, a.Role != "", slices.Collect(maps.Keys(a.Roles)), p)
	for i := range page.Items {
		s.db.AsHeld(&page.Items[i])
	}
	return page, err
}
