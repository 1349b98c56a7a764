package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/policies"
)

// Snapshot saves a VM's memory, processes and disk. The VM goes on.
func (s *Control) Snapshot(ctx context.Context, a engagement.Actor, vmID string, req engagement.SnapshotRequest) (engagement.Snapshot, error) {
	// The row comes first, since a worker destroys any snapshot that has none.
	snap := &store.Snapshot{}
	err := s.editVM(ctx, a, vmID, func(tx *txn.Tx, v *store.VM) error {
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		if err := tx.Conceal(ctx, &req.Note); err != nil {
			return err
		}
		w := work{kind: policies.KindSnapshot, vm: v, reason: req.Note, entry: &entry{"vm.snapshot", v.ID, req}}
		if err := s.admit(ctx, tx, sc, w); err != nil {
			return err
		}
		snap = &store.Snapshot{EngagementID: tx.Engagement.ID, Snapshot: engagement.Snapshot{
			ID: txn.NewID("snap"), Engagement: tx.Engagement.Name, VM: v.ID, State: engagement.SnapshotPending,
			Actor: a.Name, Note: req.Note, Created: tx.Now, Worker: v.Worker, Recorded: v.Record || v.Replay,
		}}
		if err := s.withinQuota(ctx, tx, snap); err != nil {
			return err
		}
		return tx.SaveSnapshot(ctx, snap)
	})
	if err != nil {
		return engagement.Snapshot{}, err
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	made, err := bus.Call(ctx, s.bus, snap.Worker, wire.TakeSnapshot, wire.SnapshotOrder{ID: snap.ID, VM: vmID, SnapshotRequest: req})
	if err == nil {
		err = s.db.Edit(ctx, a, snap.EngagementID, func(tx *txn.Tx) error {
			if tx.Engagement.State.Final() {
				return txn.NotOpen(tx.Engagement)
			}
			snap.State, snap.Bytes, snap.Running, snap.HeldSecret = engagement.SnapshotReady, made.Bytes, made.Running, made.HeldSecret
			if err := s.withinQuota(ctx, tx, snap); err != nil {
				return err
			}
			return errors.Join(tx.SaveSnapshot(ctx, snap), tx.Record(ctx, "snapshot.made", snap.ID, snap.Snapshot))
		})
	}
	if err != nil {
		return engagement.Snapshot{}, errors.Join(err, s.db.ForgetSnapshot(context.WithoutCancel(ctx), snap.ID))
	}
	return snap.Snapshot, nil
}

func (s *Control) withinQuota(ctx context.Context, tx *txn.Tx, snap *store.Snapshot) error {
	held, err := tx.LiveSnapshots(ctx, tx.Engagement.ID)
	total := snap.Bytes
	for _, other := range held {
		total += other.Bytes
	}
	if quota := s.snapshotQuota; total >= quota {
		return engagement.Refuse(engagement.CodeBudget, "the snapshots of %s would pass their quota of %s; prune some first", tx.Engagement.Name, humanize.IBytes(uint64(quota)))
	}
	return err
}

// forkable returns the snapshot that m names, and gives m the toolkit, the
// size and the narrowing of the VM that it was taken from.
func forkable(ctx context.Context, tx *txn.Tx, m *engagement.Machine) (*store.Snapshot, error) {
	snap, err := tx.Snapshot(ctx, m.Snapshot)
	switch {
	case errors.Is(err, pg.ErrNotFound), err == nil && snap.EngagementID != tx.Engagement.ID:
		return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no snapshot %q", tx.Engagement.Name, m.Snapshot)
	case err != nil:
		return nil, err
	case tx.Engagement.State.Final(): // which is why its snapshots are gone
		return nil, txn.NotOpen(tx.Engagement)
	case snap.State != engagement.SnapshotReady:
		return nil, engagement.Refuse(engagement.CodeConflict, "the snapshot %s is %s", snap.ID, snap.State)
	case m.Toolkit != "" || m.MemoryMiB != 0 || m.CPUs != 0 || m.DiskMiB != 0:
		return nil, txn.Invalid("a fork has the toolkit and the size of its snapshot; leave them out")
	}
	parent, err := tx.VM(ctx, snap.VM)
	if err != nil {
		return nil, err
	}
	m.Toolkit, m.MemoryMiB, m.CPUs, m.DiskMiB = parent.Toolkit, parent.MemoryMiB, parent.CPUs, parent.DiskMiB
	return snap, inheritNarrowing(m, parent, tx.Engagement.Started)
}

// SnapshotInfo returns one snapshot.
func (s *Reader) SnapshotInfo(ctx context.Context, a engagement.Actor, id string) (engagement.Snapshot, error) {
	snap, err := s.db.SnapshotFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Snapshot{}, err
	}
	_, info := snap.Listing()
	return info, nil
}

// Snapshots lists an engagement's snapshots.
func (s *Reader) Snapshots(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Snapshot], error) {
	return txn.List(ctx, s.db, a, name, s.db.Snapshots, p)
}

// DestroySnapshot frees a snapshot that no living branch needs. It stays in the tree.
func (s *Control) DestroySnapshot(ctx context.Context, a engagement.Actor, id string) error {
	snap, err := s.db.SnapshotFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return s.db.Edit(ctx, a, snap.EngagementID, func(tx *txn.Tx) error {
		vms, err := tx.LiveVMs(ctx, tx.Engagement.ID)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(vms, func(v *store.VM) bool { return v.Snapshot == id && v.Ending == "" }); i >= 0 {
			return engagement.Refuse(engagement.CodeConflict, "the branch %s still needs %s; remove it first, or prune the snapshot", vms[i].ID, id)
		}
		if snap, err = tx.Snapshot(ctx, id); err != nil {
			return err
		}
		return destroySnapshot(ctx, tx, snap)
	})
}

// DestroySnapshots frees all of an engagement's snapshots.
func DestroySnapshots(ctx context.Context, tx *txn.Tx) error {
	snaps, err := tx.LiveSnapshots(ctx, tx.Engagement.ID)
	for _, snap := range snaps {
		err = errors.Join(err, destroySnapshot(ctx, tx, snap))
	}
	return err
}

// destroySnapshot marks a snapshot, and destroys the key of its copy. Each worker
// that holds it learns of that at its next beat, however late that is.
func destroySnapshot(ctx context.Context, tx *txn.Tx, snap *store.Snapshot) error {
	if snap.State == engagement.SnapshotDestroyed {
		return nil
	}
	snap.State = engagement.SnapshotDestroyed
	tx.Nudge(snap.Worker)
	if err := errors.Join(tx.SaveSnapshot(ctx, snap), tx.Parcels().EndOfSnapshot(ctx, snap.ID)); err != nil {
		return err
	}
	return tx.Record(ctx, "snapshot.destroyed", snap.ID, nil)
}
