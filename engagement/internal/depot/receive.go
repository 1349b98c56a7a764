package depot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"engage/engagement"
	"engage/engagement/internal/secrets"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/internal/safe"
)

// errUnwanted answers a worker whose snapshot has been stored or destroyed since it was told to store it.
var errUnwanted = engagement.Refuse(engagement.CodeNotFound, "no such copy is wanted of this worker")

// Wanted returns those of a worker's snapshots that it is to store, oldest first.
func (d *Depot) Wanted(ctx context.Context, worker string, held []string) ([]string, error) {
	if d.config.OneMachine {
		workers, err := d.db.Workers(ctx)
		if err != nil || len(workers) == 1 && !workers[0].Draining {
			return nil, err
		}
	}
	return d.db.Parcels().UnstoredSnapshots(ctx, worker, held)
}

// editWanted runs f on a snapshot that the worker holds, and that has no copy.
func (d *Depot) editWanted(ctx context.Context, worker, id string, f func(*txn.Tx, *store.Snapshot) error) error {
	snap, err := d.db.Snapshot(ctx, id)
	if err == nil {
		_, err = d.db.Worker(ctx, worker) // an external NATS may still admit one that has been removed
	}
	if errors.Is(err, pg.ErrNotFound) {
		return errUnwanted
	} else if err != nil {
		return err
	}
	return d.db.Edit(ctx, txn.Worker(worker), snap.EngagementID, func(tx *txn.Tx) error {
		if snap, err = tx.Snapshot(ctx, id); err != nil {
			return err
		}
		if snap.State != engagement.SnapshotReady || snap.Stored || !snap.HeldBy(worker) {
			return errUnwanted
		}
		// A worker sends one copy at a time.
		if err := tx.Parcels().EndOpen(ctx, worker); err != nil {
			return err
		}
		return f(tx, snap)
	})
}

// Begin opens the parcels that a snapshot's copy lacks, for its worker alone to fill.
func (d *Depot) Begin(ctx context.Context, worker string, offer wire.CopyOffer) (c wire.Copy, err error) {
	err = d.editWanted(ctx, worker, offer.Snapshot, func(tx *txn.Tx, snap *store.Snapshot) error {
		if c, err = d.newCopy(ctx, tx, snap); err != nil {
			return err
		}
		parcels := []upkeep.Parcel{
			{Name: nameOf(wire.ImageParcel, offer.Image)},
			{Name: nameOf(wire.TemplateParcel, offer.Template)},
			{Name: nameOf(wire.SnapshotParcel, snap.ID+" "+offer.Template), Snapshot: snap.ID},
		}
		if offer.Template == "" {
			parcels = slices.Delete(parcels, 1, 2)
		}
		var names []string
		for _, p := range parcels {
			names = append(names, p.Name)
			if _, err := tx.Parcels().Whole(ctx, p.Name); err == nil {
				continue
			} else if !errors.Is(err, pg.ErrNotFound) {
				return err
			}
			key := secrets.NewKey()
			p.ID, p.Worker = txn.NewID("parcel"), worker
			p.Sealed = d.key.Seal(keyLabel(p.ID), key[:])
			if err := tx.Parcels().Add(ctx, p); err != nil {
				return err
			}
			c.Parcels = append(c.Parcels, describe(&p))
		}
		return tx.Parcels().PlanCopy(ctx, snap.ID, offer.Compatibility, names)
	})
	return c, err
}

// Fail keeps the reason for which a snapshot has no copy, and drops what was sent in part.
func (d *Depot) Fail(ctx context.Context, worker string, f wire.CopyFailure) (wire.None, error) {
	return wire.None{}, d.editWanted(ctx, worker, f.Snapshot, func(tx *txn.Tx, snap *store.Snapshot) error {
		return tx.Parcels().NoteStoreProblem(ctx, snap.ID, safe.Stored(safe.Head(f.Problem, 500)))
	})
}

// Put seals and stores the next part of a parcel that was opened for the worker.
func (d *Depot) Put(ctx context.Context, worker string, part wire.ParcelPart) (none wire.None, err error) {
	p, err := d.db.Parcels().Get(ctx, part.Parcel)
	switch {
	case errors.Is(err, pg.ErrNotFound), err == nil && p.Worker != worker:
		return none, errUnwanted
	case err != nil:
		return none, err
	case part.Part == p.Parts-1: // its answer was lost
		return none, nil
	case p.State != upkeep.ParcelOpen || part.Part != p.Parts || len(part.Data) > wire.ParcelPartSize:
		return none, txn.Invalid("this is not the next part of %s", p.ID)
	}
	key, err := d.keyOf(p)
	if err != nil {
		return none, err
	}
	sealed := key.Seal(partLabel(p.ID, part.Part), part.Data)
	if err := d.makeRoom(ctx, int64(len(sealed))); err != nil {
		return none, err
	}
	if err := d.Store.Put(ctx, p.ID, part.Part, sealed); err != nil {
		return none, fmt.Errorf("the snapshot store takes nothing: %w", err)
	}
	if _, err := d.db.Parcels().Get(ctx, p.ID); errors.Is(err, pg.ErrNotFound) {
		// It has ended meanwhile, and may have been swept before this part arrived.
		return none, errors.Join(errUnwanted, d.Store.Remove(ctx, p.ID))
	}
	return none, d.db.Parcels().AddPart(ctx, p.ID, part.Part, len(sealed), part.Last)
}

// makeRoom refuses to pass the limit, unless what no snapshot needs can make way.
func (d *Depot) makeRoom(ctx context.Context, bytes int64) error {
	used, limit, err := d.Room(ctx)
	if err != nil || used+bytes <= limit {
		return err
	}
	if err := errors.Join(d.db.Parcels().EndUnneeded(ctx, 0), d.removeEnded(ctx)); err != nil {
		return err
	}
	if used, _, err = d.Room(ctx); err != nil || used+bytes <= limit {
		return err
	}
	return engagement.Refuse(engagement.CodeBudget, "the snapshot store is full, at its limit of %s; remove snapshots, or have the server's limit raised", humanize.IBytes(uint64(limit)))
}
