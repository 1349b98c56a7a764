package approvals

import (
	"context"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Permit returns nil if a person has granted the actor the command that the summary
// describes. Otherwise it refuses, and one is asked once the transaction is undone.
// The actor gives the same command again when it has been granted.
func Permit(ctx context.Context, tx *txn.Tx, summary, reason, why string) error {
	if err := tx.Conceal(ctx, &summary, &reason); err != nil {
		return err
	}
	live, err := tx.LiveApprovals(ctx, tx.Engagement.ID)
	if err != nil || slices.ContainsFunc(live, func(a *store.Approval) bool {
		return a.Kind == engagement.ForCommand && a.State == engagement.ApprovalGranted && tx.Now.Before(a.Expires) &&
			a.ActorID == tx.Actor.ID && a.Summary == summary
	}) {
		return err
	}
	refusal := txn.Later(engagement.Refuse(engagement.CodeNeedsApproval, "%s", why), 29*time.Second)
	return txn.Instead(refusal, func(tx *txn.Tx) (err error) {
		asked := newApproval(tx, tx.Engagement.Name, reason, defaultGrant)
		asked.Kind, asked.Summary = engagement.ForCommand, summary
		if asked, err = ask(ctx, tx, asked); err != nil {
			return err
		}
		refusal.Approval = asked.ID
		refusal.Detail += "\nNothing was run. An operator can `engage approve " + asked.ID + "`, to " + summary + "\nThen give the same command again."

		return nil
	})
}
