package retests

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// Rerun queues a run's command again, with its files, variables and secrets. It runs in
// the same VM if that is one that stays and is still there, and otherwise in a fresh one like it.
func (s *Checker) Rerun(ctx context.Context, a engagement.Actor, id string, again engagement.RerunRequest) (run engagement.Run, err error) {
	r, err := s.db.RunFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return run, err
	}
	if r.Stdin || r.Terminal != nil {
		return run, txn.Invalid("%s took its input from whoever ran it, so it cannot be repeated", id)
	}
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, cmp.Or(again.Engagement, r.Engagement))
	if err != nil {
		return run, err
	}
	v, err := s.db.VM(ctx, r.VM)
	if err != nil {
		return run, fmt.Errorf("reading the VM of %s: %w", id, err)
	}
	req := engagement.RunRequest{Machine: v.Machine, ExecRequest: engagement.ExecRequest{Command: r.Command, Labels: maps.Clone(r.Labels), Reason: cmp.Or(again.Reason, "to repeat "+id)}}
	delete(req.Labels, engagement.RetestLabel)
	if req.Files, err = readFiles(ctx, s.db.Queries, r.EngagementID, r.Files); err != nil {
		return run, err
	}
	if v.Kept && !v.State.Final() && e.ID == r.EngagementID {
		return s.control.Exec(ctx, a, v.ID, req.ExecRequest)
	}
	req.Record, req.Secrets = false, slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Secrets, v.Secrets))))
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) error {
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		req.TimeoutSeconds = min(req.TimeoutSeconds, sc.Limits.RunTimeout.Seconds())
		run, err = control.QueueRun(ctx, s.control, tx, req, r.Step)
		return err
	})
	return run, err
}

// readFiles reads stored files, for another run.
func readFiles(ctx context.Context, q store.Queries, engagementID string, refs []wire.FileRef) (files []engagement.File, err error) {
	for _, ref := range refs {
		data, err := io.ReadAll(q.OpenBlob(ctx, engagementID, ref.ID, ref.Size))
		if err != nil {
			return nil, fmt.Errorf("reading the file %s: %w", ref.Path, err)
		}
		files = append(files, engagement.File{Path: ref.Path, Executable: ref.Executable, Data: data})
	}
	return files, nil
}
