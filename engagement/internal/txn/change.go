package txn

import (
	"context"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
)

// Change is Edit for what workers must obey, and returns once none can still
// be acting on what held before: each has confirmed it, or the last grant that
// it was given before has expired.
func (db *DB) Change(ctx context.Context, a engagement.Actor, engagementID string, f func(*Tx) error) (engagement.Change, error) {
	var (
		change = engagement.Change{Workers: []engagement.Confirmation{}}
		epoch  int64
		before []*store.Grant
	)
	err := db.Edit(ctx, a, engagementID, func(tx *Tx) (err error) {
		if err := f(tx); err != nil {
			return err
		}
		before, err = tx.NewEpoch(ctx)
		change.Engagement, epoch = tx.Engagement.Engagement, tx.Engagement.Epoch
		return err
	})
	if err != nil {
		return change, err
	}
	return change, db.Await(ctx, engagementID, func() (bool, error) {
		grants, err := db.Grants(ctx, engagementID)
		if err != nil {
			return false, fmt.Errorf("waiting for the workers to confirm: %w", err)
		}
		before = slices.DeleteFunc(before, func(old *store.Grant) bool {
			c, settled := confirmation(old, grants, epoch)
			if settled {
				change.Workers = append(change.Workers, c)
			}
			return settled
		})
		return len(before) == 0, nil
	})
}

// NewEpoch saves the engagement as changed, and returns the grants that predate the change.
func (tx *Tx) NewEpoch(ctx context.Context) ([]*store.Grant, error) {
	tx.Engagement.Epoch++
	if err := tx.SaveEngagement(ctx, tx.Engagement); err != nil {
		return nil, err
	}
	tx.Notify(pg.QueueTopic)
	grants, err := tx.Grants(ctx, tx.Engagement.ID)
	for _, g := range grants {
		tx.Nudge(g.Worker)
	}
	return grants, err
}

// confirmation says whether the worker that held the old grant is past it.
func confirmation(old *store.Grant, grants []*store.Grant, epoch int64) (c engagement.Confirmation, settled bool) {
	now := Now()
	i := slices.IndexFunc(grants, func(g *store.Grant) bool { return g.Worker == old.Worker })
	switch {
	case i >= 0 && grants[i].ConfirmedEpoch >= epoch:
		return engagement.Confirmation{Worker: old.Worker, Confirmed: true, At: grants[i].Confirmed}, true
	case now.After(old.Expires):
		return engagement.Confirmation{Worker: old.Worker, At: old.Expires}, true
	case i < 0: // it has reported the end of its last VM
		return engagement.Confirmation{Worker: old.Worker, Confirmed: true, At: now}, true
	}
	return c, false
}
