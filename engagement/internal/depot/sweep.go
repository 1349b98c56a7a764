package depot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"engage/engagement/internal/store/upkeep"
)

const (
	auditEvery = time.Minute
	// spare is how long an image or a template is kept from its arrival, though no snapshot needs it.
	spare = 7 * 24 * time.Hour
)

// Sweeper returns a task that removes from the store what has ended, and now and
// then compares the store with the database.
func (d *Depot) Sweeper() func(context.Context) error {
	var audited time.Time
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
		defer cancel()
		if time.Since(audited) > auditEvery {
			if err := d.Audit(ctx); err != nil {
				return fmt.Errorf("comparing the snapshot store with the database: %w", err)
			}
			audited = time.Now()
		}
		return d.removeEnded(ctx)
	}
}

func (d *Depot) removeEnded(ctx context.Context) error {
	ended, err := d.db.Parcels().Ended(ctx)
	for _, id := range ended {
		if err := d.Store.Remove(ctx, id); err != nil {
			return fmt.Errorf("removing a copy from the snapshot store: %w", err)
		}
		err = errors.Join(err, d.db.Parcels().Forget(ctx, id))
	}
	return err
}

// Audit finds what the store has lost, and removes what the database does not know,
// as after a restore. A lost parcel keeps its key, since the store may be only the wrong one.
func (d *Depot) Audit(ctx context.Context) error {
	parcels := d.db.Parcels()
	// A parcel's row comes before its first part, and is whole only after its last.
	finished, err := parcels.IDs(ctx, upkeep.ParcelWhole, upkeep.ParcelMissing)
	if err != nil {
		return err
	}
	listed, err := d.Store.List(ctx)
	if err != nil {
		return err
	}
	known, err := parcels.IDs(ctx)
	if err != nil {
		return err
	}
	if len(known) > 0 {
		err = errors.Join(parcels.Compare(ctx, finished, listed), parcels.EndUnneeded(ctx, spare))
	}
	slices.Sort(known)
	for _, id := range listed {
		if _, found := slices.BinarySearch(known, id); !found {
			err = errors.Join(err, d.Store.Remove(ctx, id))
		}
	}
	return err
}
