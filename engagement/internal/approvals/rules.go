package approvals

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// Granted returns what the engagement's grants open.
func Granted(ctx context.Context, tx *txn.Tx) (open []wire.Approved, err error) {
	live, err := tx.LiveApprovals(ctx, tx.Engagement.ID)
	for _, a := range live {
		if a.State == engagement.ApprovalGranted && opens(a) {
			open = append(open, wire.Approved{ID: a.ID, Target: a.Target, Listener: a.Listener, Until: a.Expires.UTC()})
		}
	}
	return open, err
}

// reviseApprovals makes a new revision of the same file, if the grants are no
// longer those of the one in force. The caller then starts a new epoch.
func reviseApprovals(ctx context.Context, tx *txn.Tx, reason string) (revised bool, err error) {
	open, err := Granted(ctx, tx)
	if err != nil || tx.Engagement.State.Final() {
		return false, err
	}
	rev, err := tx.Revision(ctx, tx.Engagement.ID, tx.Engagement.Revision)
	if err != nil || slices.EqualFunc(open, rev.Doc.Approved, func(a, b wire.Approved) bool { return a.ID == b.ID }) {
		return false, err
	}
	return true, tx.Revise(ctx, rev.Doc.Source, open, reason)
}

// revokeWhere ends each live approval for which why gives a reason.
func revokeWhere(ctx context.Context, tx *txn.Tx, why func(*store.Approval) string) error {
	live, err := tx.LiveApprovals(ctx, tx.Engagement.ID)
	for _, a := range live {
		if reason := why(a); reason != "" && err == nil {
			err = settle(ctx, tx, a, engagement.ApprovalRevoked, reason)
		}
	}
	return err
}

// RevokeChanged ends the approvals that were for something other than they
// would be under an amended file. Nobody has agreed to the new thing.
func RevokeChanged(ctx context.Context, tx *txn.Tx, file *scope.Scope) error {
	return revokeWhere(ctx, tx, func(a *store.Approval) string {
		switch {
		case a.Kind == engagement.ForTarget && a.Summary != targetSummary(file, a.Target):
			return "an amendment changed its target"
		case a.Kind == engagement.ForAmendment:
			return "another amendment came first"
		}
		return ""
	})
}

// RevokeAll ends an engagement's approvals, so that resuming it opens nothing
// that a person has not looked at again. The caller starts a new epoch.
func RevokeAll(ctx context.Context, tx *txn.Tx, reason string) error {
	if err := revokeWhere(ctx, tx, func(*store.Approval) string { return reason }); err != nil {
		return err
	}
	_, err := reviseApprovals(ctx, tx, reason)
	return err
}

// Revoke ends one approval, unless it has ended, and has the workers told.
func Revoke(ctx context.Context, tx *txn.Tx, id, reason string) error {
	a, err := tx.Approval(ctx, id)
	if err != nil || a.State.Final() {
		return err
	}
	if err := settle(ctx, tx, a, engagement.ApprovalRevoked, reason); err != nil {
		return err
	}
	if revised, err := reviseApprovals(ctx, tx, id+" is revoked"); err != nil || !revised {
		return err
	}
	_, err = tx.NewEpoch(ctx)
	return err
}
