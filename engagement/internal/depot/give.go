package depot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// forked returns the snapshot of a fork that the worker has claimed, and is starting.
func forked(ctx context.Context, q store.Queries, worker, vm string) (*store.Snapshot, error) {
	v, err := q.VM(ctx, vm)
	if errors.Is(err, pg.ErrNotFound) || err == nil && (v.Worker != worker || v.State != engagement.VMStarting || v.Snapshot == "") {
		return nil, engagement.Refuse(engagement.CodeForbidden, "worker %s is not starting a fork %s", worker, vm)
	} else if err != nil {
		return nil, err
	}
	if _, err := q.Worker(ctx, worker); errors.Is(err, pg.ErrNotFound) {
		return nil, engagement.Refuse(engagement.CodeForbidden, "worker %s is not enrolled", worker)
	} else if err != nil {
		return nil, err
	}
	snap, err := q.Snapshot(ctx, v.Snapshot)
	if err == nil && !snap.Stored {
		return nil, engagement.Refuse(engagement.CodeNotFound, "the snapshot %s is not on worker %s, and has no copy in the store", snap.ID, worker)
	}
	return snap, err
}

// Find lists the parcels that a fork needs, and notes that its worker will hold the snapshot.
func (d *Depot) Find(ctx context.Context, worker, vm string) (c wire.Copy, err error) {
	snap, err := forked(ctx, d.db.Queries, worker, vm)
	if err != nil {
		return c, err
	}
	err = d.db.Edit(ctx, txn.Worker(worker), snap.EngagementID, func(tx *txn.Tx) error {
		if snap, err = forked(ctx, tx.Queries, worker, vm); err != nil {
			return err
		}
		if c, err = d.newCopy(ctx, tx, snap); err != nil {
			return err
		}
		for _, name := range snap.Parcels {
			p, err := tx.Parcels().Whole(ctx, name)
			if err != nil {
				return err
			}
			c.Parcels = append(c.Parcels, describe(p))
		}
		if snap.HeldBy(worker) {
			return nil
		}
		return errors.Join(tx.Parcels().NoteFetch(ctx, snap.ID, worker), tx.Record(ctx, "snapshot.fetched", snap.ID, txn.Fields{"vm": vm}))
	})
	return c, err
}

// Get gives a part of one of those parcels, if it is as it was stored.
func (d *Depot) Get(ctx context.Context, worker string, ref wire.ParcelRef) ([]byte, error) {
	snap, err := forked(ctx, d.db.Queries, worker, ref.VM)
	if err != nil {
		return nil, err
	}
	p, err := d.db.Parcels().Get(ctx, ref.Parcel)
	if errors.Is(err, pg.ErrNotFound) || err == nil && (!slices.Contains(snap.Parcels, p.Name) || ref.Part < 0 || ref.Part >= p.Parts) {
		return nil, engagement.Refuse(engagement.CodeForbidden, "that is no part of the copy of %s", snap.ID)
	} else if err != nil {
		return nil, err
	}
	key, err := d.keyOf(p)
	if err != nil {
		return nil, err
	}
	sealed, err := d.Store.Get(ctx, p.ID, ref.Part)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the snapshot store cannot be read: %w", err)
	}
	data, err := key.Open(partLabel(p.ID, ref.Part), sealed)
	if err != nil {
		return nil, d.giveUp(ctx, snap, p)
	}
	return data, nil
}

// giveUp stops counting on a parcel, so that a worker that holds the snapshot is asked for it again.
func (d *Depot) giveUp(ctx context.Context, snap *store.Snapshot, p *upkeep.Parcel) error {
	listed, err := d.Store.List(ctx)
	if err != nil {
		return fmt.Errorf("the snapshot store cannot be read: %w", err)
	}
	state := upkeep.ParcelMissing
	if slices.Contains(listed, p.ID) {
		state = upkeep.ParcelDamaged
	}
	if err := d.db.Parcels().Mark(ctx, p.ID, state); err != nil {
		return err
	}
	return engagement.Refuse(engagement.CodeConflict, "the stored copy of %s is %s; a worker that holds the snapshot will store it again", snap.ID, state)
}
