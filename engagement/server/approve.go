package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// expiryLead is how long before its end an approval is withdrawn. A worker's
// authority stops at that end, for all of the engagement's traffic, so the
// revision without the approval has to reach the worker first.
const expiryLead = 3 * time.Second

// Approve grants a pending request for a limited time. It returns once the
// workers have opened what it grants.
func (s *Server) Approve(ctx context.Context, a engagement.Actor, id string, answer engagement.Answer) (engagement.Approval, error) {
	return s.answer(ctx, a, engagement.Operator, id, func(ed *edit, asked *store.Approval) error {
		if asked.State != engagement.ApprovalPending {
			return engagement.Refuse(engagement.CodeConflict, "%s is %s, and only a pending request can be granted", id, asked.State)
		}
		ttl, err := grantTime(answer.TTLSeconds, seconds(asked.TTLSeconds))
		if err != nil {
			return err
		}
		asked.Own = a.ID == asked.ActorID || !twoPeople(a.Person, asked.Person)
		if asked.Own && s.config.SecondPerson {
			return notSecond(a, asked)
		}
		if asked.Listener != nil {
			if err := ed.checkListener(ctx, *asked.Listener); err != nil {
				return err
			}
		}
		asked.TTLSeconds, asked.Expires = ttl.Seconds(), ed.now.Add(ttl)
		if opens(asked) {
			asked.Epoch = ed.e.Epoch + 1
		}
		return ed.decide(ctx, asked, engagement.ApprovalGranted, answer.Note)
	})
}

// Deny refuses a pending request, or ends a grant early; then it returns once
// no worker can still be acting on it. An agent may only withdraw its own.
func (s *Server) Deny(ctx context.Context, a engagement.Actor, id string, answer engagement.Answer) (engagement.Approval, error) {
	return s.answer(ctx, a, engagement.Agent, id, func(ed *edit, asked *store.Approval) error {
		switch own := asked.ActorID == a.ID; {
		case !own && !a.RoleIn(asked.Realm()).Covers(engagement.Operator):
			return engagement.Refuse(engagement.CodeForbidden, "denying another's request takes the role operator")
		case asked.State.Final():
			return nil
		case asked.State == engagement.ApprovalPending && !own:
			return ed.decide(ctx, asked, engagement.ApprovalDenied, answer.Note)
		}
		return ed.settle(ctx, asked, engagement.ApprovalRevoked, answer.Note)
	})
}

// answer changes an approval, and has the workers obey the outcome.
func (s *Server) answer(ctx context.Context, a engagement.Actor, role engagement.Role, id string, f func(*edit, *store.Approval) error) (engagement.Approval, error) {
	asked, err := s.approvalFor(ctx, a, role, id)
	if err != nil {
		return engagement.Approval{}, err
	}
	if err := s.expireIn(ctx, asked.Realm()); err != nil {
		return engagement.Approval{}, err
	}
	apply := func(ed *edit) error {
		if asked, err = ed.Approval(ctx, id); err != nil {
			return err
		}
		if err := f(ed, asked); err != nil || !opens(asked) {
			return err
		}
		_, err := ed.reviseApprovals(ctx, id+" is "+string(asked.State))
		return err
	}
	if opens(asked) {
		_, err = s.change(ctx, a, asked.Realm(), apply)
	} else {
		err = s.editApprovals(ctx, a, asked.Realm(), apply)
	}
	if err != nil {
		return engagement.Approval{}, err
	}
	return s.withRoutes(ctx, asked)
}

// editApprovals runs f under the lock of a realm's approvals.
func (s *Server) editApprovals(ctx context.Context, a engagement.Actor, realm string, f func(*edit) error) error {
	return s.editRealm(ctx, a, realm, func(ed *edit) error {
		if realm == "" {
			if err := ed.LockStarts(ctx); err != nil {
				return err
			}
		}
		return f(ed)
	})
}

// opens reports whether a grant of the approval is a part of the rules.
func opens(a *store.Approval) bool {
	return a.Kind == engagement.ForTarget || a.Kind == engagement.ForListener
}

// decide records a person's answer.
func (ed *edit) decide(ctx context.Context, a *store.Approval, state engagement.ApprovalState, note string) error {
	a.Decided, a.DecidedBy = &ed.now, ed.actor.Name
	return ed.settle(ctx, a, state, note)
}

func (ed *edit) settle(ctx context.Context, a *store.Approval, state engagement.ApprovalState, note string) error {
	if a.State = state; note != "" {
		a.Note = note
	}
	if state == engagement.ApprovalRevoked {
		a.Expires = ed.now
	}
	if err := ed.SaveApproval(ctx, a); err != nil {
		return err
	}
	return ed.recordApproval(ctx, string(state), a)
}

// approved returns what the engagement's grants open.
func (ed *edit) approved(ctx context.Context) (open []wire.Approved, err error) {
	live, err := ed.LiveApprovals(ctx, ed.e.ID)
	for _, a := range live {
		if a.State == engagement.ApprovalGranted && opens(a) {
			open = append(open, wire.Approved{ID: a.ID, Target: a.Target, Listener: a.Listener, Until: a.Expires.UTC()})
		}
	}
	return open, err
}

// reviseApprovals makes a new revision of the same file, if the grants are no
// longer those of the one in force. The caller then starts a new epoch.
func (ed *edit) reviseApprovals(ctx context.Context, reason string) (revised bool, err error) {
	open, err := ed.approved(ctx)
	if err != nil || ed.e.State.Final() {
		return false, err
	}
	rev, err := ed.Revision(ctx, ed.e.ID, ed.e.Revision)
	if err != nil || slices.EqualFunc(open, rev.Doc.Approved, func(a, b wire.Approved) bool { return a.ID == b.ID }) {
		return false, err
	}
	return true, ed.revise(ctx, rev.Doc.Source, open, reason)
}

// revokeWhere ends each live approval for which why gives a reason.
func (ed *edit) revokeWhere(ctx context.Context, why func(*store.Approval) string) error {
	live, err := ed.LiveApprovals(ctx, ed.e.ID)
	for _, a := range live {
		if reason := why(a); reason != "" && err == nil {
			err = ed.settle(ctx, a, engagement.ApprovalRevoked, reason)
		}
	}
	return err
}

// revokeChanged ends the approvals that were for something other than they
// would be under an amended file. Nobody has agreed to the new thing.
func (ed *edit) revokeChanged(ctx context.Context, file *scope.Scope) error {
	return ed.revokeWhere(ctx, func(a *store.Approval) string {
		switch {
		case a.Kind == engagement.ForTarget && a.Summary != targetSummary(file, a.Target):
			return "an amendment changed its target"
		case a.Kind == engagement.ForAmendment:
			return "another amendment came first"
		}
		return ""
	})
}

// revokeAll ends the approvals of an engagement that is stopped or closed, so
// that resuming it opens nothing that a person has not looked at again.
func (ed *edit) revokeAll(ctx context.Context) error {
	reason := "the engagement was " + string(ed.e.State)
	if err := ed.revokeWhere(ctx, func(*store.Approval) string { return reason }); err != nil {
		return err
	}
	_, err := ed.reviseApprovals(ctx, reason)
	return err
}

// expire ends the approvals whose time, or whose VM, is over.
func (s *Server) expire(ctx context.Context) error {
	realms, err := s.db.RealmsDue(ctx, clock().Add(expiryLead))
	for _, realm := range realms {
		err = errors.Join(err, s.expireIn(ctx, realm))
	}
	return err
}

func (s *Server) expireIn(ctx context.Context, realm string) error {
	return s.editApprovals(ctx, system, realm, func(ed *edit) error {
		live, err := ed.LiveApprovals(ctx, realm)
		for _, a := range live {
			if err == nil {
				err = ed.expireOne(ctx, a)
			}
		}
		if err != nil || realm == "" {
			return err
		}
		revised, err := ed.reviseApprovals(ctx, "an approval ended")
		if err == nil && revised {
			_, err = ed.newEpoch(ctx)
		}
		return err
	})
}

func (ed *edit) expireOne(ctx context.Context, a *store.Approval) error {
	if due := a.Expires.Before(ed.now.Add(expiryLead)); due && a.State == engagement.ApprovalPending {
		return ed.settle(ctx, a, engagement.ApprovalUnanswered, "")
	} else if due {
		return ed.settle(ctx, a, engagement.ApprovalExpired, "")
	}
	if a.Listener == nil {
		return nil
	}
	v, err := ed.VM(ctx, a.Listener.VM)
	if err != nil || !v.State.Final() {
		return err
	}
	return ed.settle(ctx, a, engagement.ApprovalRevoked, "its VM ended")
}

// approvedFor bounds a worker's authority by the first approval to end.
func (ed *edit) approvedFor(ctx context.Context, authority time.Duration) (time.Duration, error) {
	rev, err := ed.Revision(ctx, ed.e.ID, ed.e.Revision)
	if err != nil {
		return 0, err
	}
	if end, ok := rev.Doc.Ends(); ok {
		authority = max(0, min(authority, end.Sub(ed.now)))
	}
	return authority, nil
}
