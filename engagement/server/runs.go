package server

import (
	"context"
	"path"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/policies"
)

// runGrace is how long a single run's VM may outlive the run's timeout, to
// start up and to hand over its output folder.
const runGrace = 5 * time.Minute

// Submit queues a command in a VM of its own.
func (s *Server) Submit(ctx context.Context, a engagement.Actor, name string, req engagement.RunRequest) (run engagement.Run, err error) {
	e, err := s.engagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return run, err
	}
	err = s.edit(ctx, a, e.ID, func(ed *edit) error {
		sc, err := ed.openScope(ctx)
		if err != nil {
			return err
		}
		if err := checkExec(&req.ExecRequest, sc); err != nil {
			return err
		}
		if req.Record {
			return invalid("a recording is kept with a snapshot, so only a VM that stays can make one")
		}
		if err := ed.checkSecrets(ctx, req.Secrets, textsOf(req.ExecRequest)...); err != nil {
			return err
		}
		v, snap, err := ed.newVM(ctx, sc, req.Machine, req.Labels)
		if err != nil {
			return err
		}
		v.TTL = seconds(req.TimeoutSeconds) + runGrace
		if err := ed.admit(ctx, sc, work{kind: policies.KindRun, vm: v, vms: 1, snapshot: snap, argv: req.Argv, timeout: seconds(req.TimeoutSeconds), reason: req.Reason}); err != nil {
			return err
		}
		if err := ed.queueVM(ctx, v, snap, req.Reason); err != nil {
			return err
		}
		run, err = ed.queueRun(ctx, v, req.ExecRequest, origin{})
		return err
	})
	return run, err
}

// Exec queues a command in a VM that stays.
func (s *Server) Exec(ctx context.Context, a engagement.Actor, vmID string, req engagement.ExecRequest) (run engagement.Run, err error) {
	err = s.editVM(ctx, a, vmID, func(ed *edit, v *store.VM) error {
		sc, err := ed.openScope(ctx)
		if err != nil {
			return err
		}
		if err := usable(v); err != nil {
			return err
		}
		if err := checkExec(&req, sc); err != nil {
			return err
		}
		if err := ed.checkSecrets(ctx, req.Secrets, textsOf(req)...); err != nil {
			return err
		}
		if active, err := ed.ActiveRuns(ctx, v.ID); err != nil {
			return err
		} else if len(active) >= maxRunsInVM {
			return later(engagement.Refuse(engagement.CodeBusy, "%s has %d commands running, which is the limit", v.ID, len(active)), 4*time.Second)
		}
		if err := ed.admit(ctx, sc, work{kind: policies.KindExec, vm: v, argv: req.Argv, timeout: seconds(req.TimeoutSeconds), reason: req.Reason}); err != nil {
			return err
		}
		run, err = ed.queueRun(ctx, v, req, origin{})
		return err
	})
	return run, err
}

// An origin says where a run comes from, if not straight from a caller.
type origin struct {
	// step is the step of the plan.
	step string
	// continues is the run that started the command, before a fork.
	continues string
}

func (ed *edit) queueRun(ctx context.Context, v *store.VM, req engagement.ExecRequest, from origin) (engagement.Run, error) {
	r := &store.Run{EngagementID: ed.e.ID, ActorID: ed.actor.ID, Continues: from.continues, Run: engagement.Run{
		ID: newID("run"), Engagement: ed.e.Name, VM: v.ID, Command: req.Command, Labels: req.Labels,
		Actor: ed.actor.Name, Reason: req.Reason, Step: from.step, State: engagement.RunQueued, Created: ed.now,
		Conditions: []engagement.Condition{}, Artifacts: []engagement.Artifact{},
	}}
	for _, f := range req.Files {
		blob, err := ed.AddBlob(ctx, ed.e.ID, f.Data)
		if err != nil {
			return r.Run, err
		}
		if !path.IsAbs(f.Path) {
			f.Path = path.Join("/engage", f.Path)
		}
		r.Files = append(r.Files, wire.FileRef{Path: path.Clean(f.Path), Executable: f.Executable, Blob: blob})
	}
	if err := ed.AddRun(ctx, r); err != nil {
		return r.Run, err
	}
	return r.Run, ed.record(ctx, ledger.KindRunQueued, r.ID, fields{
		"vm": v.ID, "command": r.Command, "files": r.Files, "reason": r.Reason, "step": r.Step, "continues": r.Continues,
	})
}

// Run returns a run, with what the scope has refused it so far.
func (s *Server) Run(ctx context.Context, a engagement.Actor, id string) (engagement.Run, error) {
	r, err := s.runFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Run{}, err
	}
	return s.withBlocks(ctx, r)
}

func (s *Server) withBlocks(ctx context.Context, r *store.Run) (_ engagement.Run, err error) {
	until := clock()
	if r.Ended != nil {
		until = *r.Ended
	}
	r.Blocked, err = s.db.Blocks(ctx, r, until)
	return r.Run, err
}

// Runs lists an engagement's runs.
func (s *Server) Runs(ctx context.Context, a engagement.Actor, name string, f engagement.RunFilter) (engagement.Page[engagement.Run], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Run], err error) {
		labels, err := parseLabels(f.Labels)
		if err != nil {
			return page, err
		}
		return s.db.Runs(ctx, e.ID, f, labels)
	})
}

// Cancel ends a run, and waits a while for its worker to say that it has.
func (s *Server) Cancel(ctx context.Context, a engagement.Actor, id string) (engagement.Run, error) {
	r, err := s.runFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return engagement.Run{}, err
	}
	err = s.editVM(ctx, a, r.VM, func(ed *edit, v *store.VM) error {
		if r, err = ed.Run(ctx, id); err != nil || r.State.Final() {
			return err
		}
		if err := ed.record(ctx, "run.cancelled", id, nil); err != nil {
			return err
		}
		reason := "cancelled by " + a.Name
		// A continuation is in the snapshot, and would go on if its VM started.
		if v.State == engagement.VMQueued && (!v.Kept || r.Continues != "") {
			return ed.orderEnd(ctx, v, reason)
		}
		return ed.orderCancel(ctx, r, v, reason)
	})
	if err != nil {
		return engagement.Run{}, err
	}
	err = s.hub.poll(ctx, r.VM, endWait, func() (bool, error) {
		r, err = s.db.Run(ctx, id)
		return err != nil || r.State.Final(), err
	})
	if err != nil {
		return engagement.Run{}, err
	}
	return s.withBlocks(ctx, r)
}
