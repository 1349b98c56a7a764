package approvals

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Approve grants a pending request for a limited time. It returns once the
// workers have opened what it grants.
func (s *Desk) Approve(ctx context.Context, a engagement.Actor, id string, answer engagement.Answer) (engagement.Approval, error) {
	return s.answer(ctx, a, engagement.Operator, id, func(tx *txn.Tx, asked *store.Approval) error {
		if asked.State != engagement.ApprovalPending {
			return engagement.Refuse(engagement.CodeConflict, "%s is %s, and only a pending request can be granted", id, asked.State)
		}
		ttl, err := grantTime(answer.TTLSeconds, txn.Seconds(asked.TTLSeconds))
		if err != nil {
			return err
		}
		asked.Own = a.ID == asked.ActorID || !twoPeople(a.Person, asked.Person)
		if asked.Own && s.secondPerson {
			return notSecond(a, asked)
		}
		if asked.Listener != nil {
			if err := checkListener(ctx, tx, *asked.Listener); err != nil {
				return err
			}
		}
		asked.TTLSeconds, asked.Expires = ttl.Seconds(), tx.Now.Add(ttl)
		if opens(asked) {
			asked.Epoch = tx.Engagement.Epoch + 1
		}
		return decide(ctx, tx, asked, engagement.ApprovalGranted, answer.Note)
	})
}

// Deny refuses a pending request, or ends a grant early; then it returns once
// no worker can still be acting on it. Every other grant of the same target or
// listener ends with it. An agent may only withdraw its own.
func (s *Desk) Deny(ctx context.Context, a engagement.Actor, id string, answer engagement.Answer) (engagement.Approval, error) {
	return s.answer(ctx, a, engagement.Agent, id, func(tx *txn.Tx, asked *store.Approval) error {
		switch own := asked.ActorID == a.ID; {
		case !own && !a.RoleIn(asked.Realm()).Covers(engagement.Operator):
			return engagement.Refuse(engagement.CodeForbidden, "denying another's request takes the role operator")
		case asked.State.Final():
			return nil
		case asked.State == engagement.ApprovalPending && !own:
			return decide(ctx, tx, asked, engagement.ApprovalDenied, answer.Note)
		}
		shuts := asked.State == engagement.ApprovalGranted && opens(asked)
		if err := settle(ctx, tx, asked, engagement.ApprovalRevoked, answer.Note); err != nil || !shuts {
			return err
		}
		return revokeWhere(ctx, tx, func(other *store.Approval) string {
			if other.State != engagement.ApprovalGranted || other.Summary != asked.Summary {
				return ""
			}
			return "it ended with " + id + ", which granted the same"
		})
	})
}

// answer changes an approval, and waits until the workers have applied the outcome.
func (s *Desk) answer(ctx context.Context, a engagement.Actor, role engagement.Role, id string, f func(*txn.Tx, *store.Approval) error) (engagement.Approval, error) {
	asked, err := s.approvalFor(ctx, a, role, id)
	if err != nil {
		return engagement.Approval{}, err
	}
	if err := s.expireIn(ctx, asked.Realm()); err != nil {
		return engagement.Approval{}, err
	}
	apply := func(tx *txn.Tx) error {
		if asked, err = tx.Approval(ctx, id); err != nil {
			return err
		}
		if err := f(tx, asked); err != nil || !opens(asked) {
			return err
		}
		_, err := reviseApprovals(ctx, tx, id+" is "+string(asked.State))
		return err
	}
	if opens(asked) {
		_, err = s.db.Change(ctx, a, asked.Realm(), apply)
	} else {
		err = s.editApprovals(ctx, a, asked.Realm(), apply)
	}
	if err != nil {
		return engagement.Approval{}, err
	}
	return s.withRoutes(ctx, asked)
}

// editApprovals runs f under the lock of a realm's approvals.
func (s *Desk) editApprovals(ctx context.Context, a engagement.Actor, realm string, f func(*txn.Tx) error) error {
	return s.db.EditRealm(ctx, a, realm, func(tx *txn.Tx) error {
		if realm == "" {
			if err := tx.LockStarts(ctx); err != nil {
				return err
			}
		}
		return f(tx)
	})
}

// opens reports whether a grant of the approval is a part of the rules.
func opens(a *store.Approval) bool {
	return a.Kind == engagement.ForTarget || a.Kind == engagement.ForListener
}

// decide records a person's answer.
func decide(ctx context.Context, tx *txn.Tx, a *store.Approval, state engagement.ApprovalState, note string) error {
	a.Decided, a.DecidedBy = &tx.Now, tx.Actor.Name
	return settle(ctx, tx, a, state, note)
}

func settle(ctx context.Context, tx *txn.Tx, a *store.Approval, state engagement.ApprovalState, note string) error {
	if err := tx.Conceal(ctx, &note); err != nil {
		return err
	}
	if a.State = state; note != "" {
		a.Note = note
	}
	if state == engagement.ApprovalRevoked {
		a.Expires, a.EndedBy = tx.Now, tx.Actor.Name
	}
	if err := tx.SaveApproval(ctx, a); err != nil {
		return err
	}
	return recordApproval(ctx, tx, string(state), a)
}
