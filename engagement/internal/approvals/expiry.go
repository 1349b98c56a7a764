package approvals

import (
	"context"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// expiryLead is how long before its end an approval is withdrawn. A worker's
// authority stops at that end, for all of the engagement's traffic, so the
// revision without the approval has to reach the worker first.
const expiryLead = 3 * time.Second

// ExpireApprovals ends the approvals whose time, or whose VM, is over.
func (s *Desk) ExpireApprovals(ctx context.Context) error {
	realms, err := s.db.RealmsDue(ctx, txn.Now().Add(expiryLead))
	for _, realm := range realms {
		err = errors.Join(err, s.expireIn(ctx, realm))
	}
	return err
}

func (s *Desk) expireIn(ctx context.Context, realm string) error {
	return s.editApprovals(ctx, txn.System, realm, func(tx *txn.Tx) error {
		live, err := tx.LiveApprovals(ctx, realm)
		for _, a := range live {
			if err == nil {
				err = expireOne(ctx, tx, a)
			}
		}
		if err != nil || realm == "" {
			return err
		}
		revised, err := reviseApprovals(ctx, tx, "an approval ended")
		if err == nil && revised {
			_, err = tx.NewEpoch(ctx)
		}
		return err
	})
}

func expireOne(ctx context.Context, tx *txn.Tx, a *store.Approval) error {
	if due := a.Expires.Before(tx.Now.Add(expiryLead)); due && a.State == engagement.ApprovalPending {
		return settle(ctx, tx, a, engagement.ApprovalUnanswered, "")
	} else if due {
		return settle(ctx, tx, a, engagement.ApprovalExpired, "")
	}
	if a.Listener == nil {
		return nil
	}
	v, err := tx.VM(ctx, a.Listener.VM)
	if err != nil || !v.State.Final() {
		return err
	}
	return settle(ctx, tx, a, engagement.ApprovalRevoked, "its VM ended")
}

// Authority bounds a worker's authority by the first approval to end.
func Authority(ctx context.Context, tx *txn.Tx, authority time.Duration) (time.Duration, error) {
	rev, err := tx.Revision(ctx, tx.Engagement.ID, tx.Engagement.Revision)
	if err != nil {
		return 0, err
	}
	if end, ok := rev.Doc.Ends(); ok {
		authority = max(0, min(authority, end.Sub(tx.Now)))
	}
	return authority, nil
}
