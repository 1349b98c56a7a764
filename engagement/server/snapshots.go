package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/policies"
)

// Snapshot saves a VM's memory, processes and disk. The VM goes on.
func (s *Server) Snapshot(ctx context.Context, a engagement.Actor, vmID string, req engagement.SnapshotRequest) (engagement.Snapshot, error) {
	// The row comes first, since a worker destroys any snapshot that has none.
	snap := &store.Snapshot{}
	err := s.editVM(ctx, a, vmID, func(ed *edit, v *store.VM) error {
		if ed.e.State != engagement.Open {
			return notOpen(ed.e)
		}
		sc, err := ed.scope(ctx)
		if err = cmp.Or(err, running(v)); err != nil {
			return err
		}
		if err := ed.admit(ctx, sc, work{kind: policies.KindSnapshot, vm: v, reason: req.Note}); err != nil {
			return err
		}
		snap = &store.Snapshot{EngagementID: ed.e.ID, Snapshot: engagement.Snapshot{
			ID: newID("snap"), Engagement: ed.e.Name, VM: v.ID, State: engagement.SnapshotPending,
			Actor: a.Name, Note: req.Note, Created: ed.now, Worker: v.Worker, Recorded: v.Record || v.Replay,
		}}
		if err := ed.withinQuota(ctx, snap); err != nil {
			return err
		}
		return ed.SaveSnapshot(ctx, snap)
	})
	if err != nil {
		return engagement.Snapshot{}, err
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	made, err := bus.Call(ctx, s.bus, snap.Worker, wire.TakeSnapshot, wire.SnapshotOrder{ID: snap.ID, VM: vmID, SnapshotRequest: req})
	if err == nil {
		err = s.edit(ctx, a, snap.EngagementID, func(ed *edit) error {
			if ed.e.State.Final() {
				return notOpen(ed.e)
			}
			snap.State, snap.Bytes, snap.Running, snap.HeldSecret = engagement.SnapshotReady, made.Bytes, made.Running, made.HeldSecret
			if err := ed.withinQuota(ctx, snap); err != nil {
				return err
			}
			return errors.Join(ed.SaveSnapshot(ctx, snap), ed.record(ctx, "snapshot.made", snap.ID, snap.Snapshot))
		})
	}
	if err != nil {
		return engagement.Snapshot{}, errors.Join(err, s.db.ForgetSnapshot(context.WithoutCancel(ctx), snap.ID))
	}
	return snap.Snapshot, nil
}

func (ed *edit) withinQuota(ctx context.Context, snap *store.Snapshot) error {
	held, err := ed.LiveSnapshots(ctx, ed.e.ID)
	total := snap.Bytes
	for _, other := range held {
		total += other.Bytes
	}
	if quota := ed.server.config.SnapshotQuota; total >= quota {
		return engagement.Refuse(engagement.CodeBudget, "the snapshots of %s would pass their quota of %s; prune some first", ed.e.Name, humanize.IBytes(uint64(quota)))
	}
	return err
}

// forkable returns the snapshot that m names, and gives m the toolkit and the
// size of the VM that it was taken from.
func (ed *edit) forkable(ctx context.Context, m *engagement.Machine) (*store.Snapshot, error) {
	snap, err := ed.Snapshot(ctx, m.Snapshot)
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && snap.EngagementID != ed.e.ID:
		return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no snapshot %q", ed.e.Name, m.Snapshot)
	case err != nil:
		return nil, err
	case snap.State != engagement.SnapshotReady:
		return nil, engagement.Refuse(engagement.CodeConflict, "the snapshot %s is %s", snap.ID, snap.State)
	case m.Toolkit != "" || m.MemoryMiB != 0 || m.CPUs != 0 || m.DiskMiB != 0:
		return nil, invalid("a fork has the toolkit and the size of its snapshot; leave them out")
	}
	parent, err := ed.VM(ctx, snap.VM)
	if err != nil {
		return nil, err
	}
	m.Toolkit, m.MemoryMiB, m.CPUs, m.DiskMiB = parent.Toolkit, parent.MemoryMiB, parent.CPUs, parent.DiskMiB
	return snap, nil
}

// SnapshotInfo returns one snapshot.
func (s *Server) SnapshotInfo(ctx context.Context, a engagement.Actor, id string) (engagement.Snapshot, error) {
	snap, err := s.snapshotFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Snapshot{}, err
	}
	return snap.Snapshot, nil
}

// Snapshots lists an engagement's snapshots.
func (s *Server) Snapshots(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Snapshot], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Snapshot], error) {
		return s.db.Snapshots(ctx, e.ID, p)
	})
}

// DestroySnapshot frees a snapshot that no living branch needs. It stays in the tree.
func (s *Server) DestroySnapshot(ctx context.Context, a engagement.Actor, id string) error {
	snap, err := s.snapshotFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return s.edit(ctx, a, snap.EngagementID, func(ed *edit) error {
		vms, err := ed.LiveVMs(ctx, ed.e.ID)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(vms, func(v *store.VM) bool { return v.Snapshot == id && v.Ending == "" }); i >= 0 {
			return engagement.Refuse(engagement.CodeConflict, "the branch %s still needs %s; remove it first, or prune the snapshot", vms[i].ID, id)
		}
		if snap, err = ed.Snapshot(ctx, id); err != nil {
			return err
		}
		return ed.destroySnapshot(ctx, snap)
	})
}

func (ed *edit) destroySnapshots(ctx context.Context) error {
	snaps, err := ed.LiveSnapshots(ctx, ed.e.ID)
	for _, snap := range snaps {
		err = errors.Join(err, ed.destroySnapshot(ctx, snap))
	}
	return err
}

// destroySnapshot marks a snapshot. Its worker learns of that at its next beat,
// however late that is.
func (ed *edit) destroySnapshot(ctx context.Context, snap *store.Snapshot) error {
	if snap.State == engagement.SnapshotDestroyed {
		return nil
	}
	snap.State, ed.nudges[snap.Worker] = engagement.SnapshotDestroyed, true
	if err := ed.SaveSnapshot(ctx, snap); err != nil {
		return err
	}
	return ed.record(ctx, "snapshot.destroyed", snap.ID, nil)
}
