package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/control"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
)

// EndDisowned ends the VMs, runs and approvals whose token has been revoked or
// has expired, or whose account may no longer send. It goes by the rows and not
// by the event, so it also finds what was asked for at the very moment.
func EndDisowned(ctx context.Context, db *txn.DB, a engagement.Actor) error {
	all, err := db.Disowned(ctx)
	if err != nil {
		return fmt.Errorf("cannot look for the work of ended credentials: %w", err)
	}
	byEngagement := map[string][]store.Disowned{}
	for _, d := range all {
		if !d.Ordered {
			byEngagement[d.EngagementID] = append(byEngagement[d.EngagementID], d)
		}
	}
	for id, work := range byEngagement {
		err = errors.Join(err, endWork(ctx, db, a, id, work))
	}
	return err
}

func endWork(ctx context.Context, db *txn.DB, a engagement.Actor, engagementID string, work []store.Disowned) error {
	return db.Edit(ctx, a, engagementID, func(tx *txn.Tx) error {
		for _, d := range work {
			if err := endOne(ctx, tx, d); err != nil {
				return err
			}
		}
		return nil
	})
}

func endOne(ctx context.Context, tx *txn.Tx, d store.Disowned) error {
	switch {
	case d.Approval != "":
		return approvals.Revoke(ctx, tx, d.Approval, d.Reason)
	case d.Run != "":
		return control.CancelRun(ctx, tx, d.Run, d.Reason)
	}
	v, err := tx.VM(ctx, d.VM)
	if err != nil {
		return err
	}
	return control.OrderEnd(ctx, tx, v, d.Reason)
}

// AwaitDisowned is EndDisowned for the one who has ended a credential. It
// returns once no worker can still be sending for it.
func AwaitDisowned(ctx context.Context, db *txn.DB, a engagement.Actor) error {
	if err := EndDisowned(ctx, db, a); err != nil {
		return err
	}
	return db.Poll(ctx, pg.QueueTopic, 20*time.Second, func() (bool, error) {
		left, err := db.Disowned(ctx)
		if err != nil || slices.ContainsFunc(left, func(d store.Disowned) bool { return d.Granted }) {
			return false, err
		}
		behind, err := db.WorkersBehind(ctx)
		return !behind, err
	})
}
