package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/wire"
	"engage/internal/prose"
)

// CloseEngagement stops an engagement for good, and destroys its snapshots and
// secrets. Its VMs first hand over their files. The change names what was still open.
func (s *Lifecycle) CloseEngagement(ctx context.Context, a engagement.Actor, name, reason string) (change engagement.Change, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return change, err
	}
	vms, err := s.db.LiveVMs(ctx, e.ID)
	if err != nil {
		return change, err
	}
	var ids []string
	for _, v := range vms {
		ids = append(ids, v.ID)
	}
	runs, err := s.db.ActiveRuns(ctx, ids...)
	if err != nil {
		return change, err
	}
	if change, err = s.moveTo(ctx, a, engagement.Operator, name, engagement.Closed, reason); err != nil {
		return change, err
	}

	queued := 0
	for _, r := range runs {
		if r.State == engagement.RunQueued {
			queued++
			continue
		}
		change.LooseEnds = append(change.LooseEnds, fmt.Sprintf("%s was still running: %.100s", r.ID, engagement.CommandLine(r.Argv)))
	}
	if queued > 0 {
		change.LooseEnds = append(change.LooseEnds, prose.Count(queued, "run")+" had not started")
	}
	for _, v := range vms {
		if !v.Kept || v.State == engagement.VMQueued {
			continue
		}
		fate, err := s.filesOf(ctx, v.ID)
		if err != nil {
			return change, err
		}
		change.LooseEnds = append(change.LooseEnds, v.ID+" was still alive; "+fate)
	}
	pending, err := s.db.Cleanups(ctx, e.ID, engagement.CleanupFilter{Pending: true})
	for _, c := range pending.Items {
		change.LooseEnds = append(change.LooseEnds, fmt.Sprintf("%s is not yet undone, on %s: %.100s", c.ID, c.Target, c.Change))
	}
	if pending.Next != "" {
		change.LooseEnds = append(change.LooseEnds, "more changes are not yet undone; see `engage cleanup list`")
	}
	return change, err
}

// filesOf says what became of the output folder of a VM that a close has ended.
func (s *Lifecycle) filesOf(ctx context.Context, id string) (string, error) {
	v, err := s.db.VM(ctx, id)
	if err != nil {
		return "", err
	}
	r, err := s.db.Run(ctx, wire.LeftoversRun(id))
	switch {
	case !v.State.Final():
		return "it has yet to hand over its files; see `engage runs`", nil
	case errors.Is(err, pg.ErrNotFound):
		return "it handed over no file that a run had not taken", nil
	case err != nil:
		return "", err
	case len(r.LeftOut) > 0:
		return fmt.Sprintf("it handed over %s, and some were left out; see `engage artifacts %s`", prose.Count(len(r.Artifacts), "file"), r.ID), nil
	}
	return fmt.Sprintf("it handed over %s that no run had taken; see `engage artifacts %s`", prose.Count(len(r.Artifacts), "file"), r.ID), nil
}
