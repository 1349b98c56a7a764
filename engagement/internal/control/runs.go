package control

import (
	"context"
	"path"
	"time"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/vault"
	"engage/engagement/internal/wire"
	"engage/policies"
	"engage/policies/impact"
	"engage/scope"
)

// runGrace is how long a single run's VM may outlive the run's timeout, to
// start up and to hand over its output folder.
const runGrace = 5 * time.Minute

// Submit queues a command in a VM of its own.
func (s *Control) Submit(ctx context.Context, a engagement.Actor, name string, req engagement.RunRequest) (run engagement.Run, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return run, err
	}
	err = s.db.Edit(ctx, a, e.ID, func(tx *txn.Tx) (err error) {
		run, err = QueueRun(ctx, s, tx, req, "")
		return err
	})
	return run, err
}

// QueueRun is Submit within a transaction. The step is that of the plan whose run this repeats, if any.
func QueueRun(ctx context.Context, s *Control, tx *txn.Tx, req engagement.RunRequest, step string) (run engagement.Run, err error) {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return run, err
	}
	if err := checkExec(&req.ExecRequest, sc); err != nil {
		return run, err
	}
	if req.Record {
		return run, txn.Invalid("a recording is kept with a snapshot, so only a VM that stays can make one")
	}
	if err := s.vault.CheckSecrets(ctx, tx, req.Secrets, vault.TextsOf(req.ExecRequest)...); err != nil {
		return run, err
	}
	v, snap, err := newVM(ctx, tx, sc, req.Machine, req.Labels)
	if err != nil {
		return run, err
	}
	v.TTL = txn.Seconds(req.TimeoutSeconds) + runGrace
	if err := s.admit(ctx, tx, sc, work{kind: policies.KindRun, vm: v, vms: 1, snapshot: snap, argv: req.Argv, judged: toJudge(req.ExecRequest), timeout: txn.Seconds(req.TimeoutSeconds), reason: req.Reason}); err != nil {
		return run, err
	}
	if err := queueVM(ctx, tx, v, req.Reason); err != nil {
		return run, err
	}
	if run, err = queueRun(ctx, tx, v, req.ExecRequest, origin{step: step}); err != nil {
		return run, err
	}
	return run, s.continueRuns(ctx, tx, sc, v, snap)
}

// Exec queues a command in a VM that stays.
func (s *Control) Exec(ctx context.Context, a engagement.Actor, vmID string, req engagement.ExecRequest) (run engagement.Run, err error) {
	err = s.editVM(ctx, a, vmID, func(tx *txn.Tx, v *store.VM) error {
		run, err = s.exec(ctx, tx, v, req, origin{})
		return err
	})
	return run, err
}

func (s *Control) exec(ctx context.Context, tx *txn.Tx, v *store.VM, req engagement.ExecRequest, from origin) (run engagement.Run, err error) {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return run, err
	}
	if err := checkExec(&req, sc); err != nil {
		return run, err
	}
	if err := s.vault.CheckSecrets(ctx, tx, req.Secrets, vault.TextsOf(req)...); err != nil {
		return run, err
	}
	if active, err := tx.ActiveRuns(ctx, v.ID); err != nil {
		return run, err
	} else if len(active) >= maxRunsInVM {
		return run, txn.Later(engagement.Refuse(engagement.CodeBusy, "%s has %d commands running, which is the limit", v.ID, len(active)), 4*time.Second)
	}
	if err := s.admit(ctx, tx, sc, work{kind: policies.KindExec, vm: v, argv: req.Argv, judged: toJudge(req), timeout: txn.Seconds(req.TimeoutSeconds), reason: req.Reason, shell: from.shell}); err != nil {
		return run, err
	}
	return queueRun(ctx, tx, v, req, from)
}

// An origin says where a run comes from, if not straight from a caller.
type origin struct {
	// step is the step of the plan.
	step string
	// continues is the run that started the command, before a fork.
	continues string
	// shell is set for a command that lasts as long as its VM.
	shell bool
}

func queueRun(ctx context.Context, tx *txn.Tx, v *store.VM, req engagement.ExecRequest, from origin) (engagement.Run, error) {
	r := &store.Run{EngagementID: tx.Engagement.ID, Continues: from.continues, Run: engagement.Run{
		ID: txn.NewID("run"), Engagement: tx.Engagement.Name, VM: v.ID, Command: req.Command, Labels: req.Labels,
		Actor: tx.Actor.Name, ActorID: tx.Actor.ID, Reason: req.Reason, Step: from.step, Shell: from.shell, State: engagement.RunQueued, Created: tx.Now,
		Conditions: []engagement.Condition{}, Artifacts: []engagement.Artifact{}, Impact: impact.Judge(toJudge(req)).Class,
	}}
	if r.Shell {
		r.TimeoutSeconds = 0
	}
	var attached []ledger.Attachment
	for _, f := range req.Files {
		blob, err := tx.AddBlob(ctx, tx.Engagement.ID, f.Data)
		if err != nil {
			return r.Run, err
		}
		if !path.IsAbs(f.Path) {
			f.Path = path.Join(scope.GuestDir, f.Path)
		}
		r.Files = append(r.Files, wire.FileRef{Path: path.Clean(f.Path), Executable: f.Executable, Blob: blob})
		if attached, err = attachOnce(ctx, tx, attached, path.Clean(f.Path), blob); err != nil {
			return r.Run, err
		}
	}
	if err := tx.AddRun(ctx, r); err != nil {
		return r.Run, err
	}
	return r.Run, tx.Record(ctx, ledger.KindRunQueued, r.ID, txn.Fields{
		"vm": v.ID, "command": r.Command, "files": r.Files, "reason": r.Reason, "step": r.Step, "continues": r.Continues, "impact": r.Impact,
	}, attached...)
}

// Run returns a run, with what the scope has refused it so far.
func (s *Reader) Run(ctx context.Context, a engagement.Actor, id string) (engagement.Run, error) {
	r, err := s.db.RunFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return engagement.Run{}, err
	}
	return s.withBlocks(ctx, r)
}

func (s *Reader) withBlocks(ctx context.Context, r *store.Run) (_ engagement.Run, err error) {
	until := txn.Now()
	if r.Ended != nil {
		until = *r.Ended
	}
	r.Blocked, err = s.db.Blocks(ctx, r.EngagementID, r.Run, until)
	return r.Run, err
}

// Runs lists an engagement's runs.
func (s *Reader) Runs(ctx context.Context, a engagement.Actor, name string, f engagement.RunFilter) (engagement.Page[engagement.Run], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Run], err error) {
		labels, err := parseLabels(f.Labels)
		if err != nil {
			return page, err
		}
		return s.db.Runs(ctx, e.ID, f, labels)
	})
}
