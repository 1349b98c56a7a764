package control

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/identity"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
	"engage/policies"
)

// scrollback is about how many bytes of a shell's output are shown to one who comes back to it.
const scrollback = 16 << 10

// OpenShell enters one of the actor's shells in a VM, or starts one.
func (s *Control) OpenShell(ctx context.Context, a engagement.Actor, vmID string, req engagement.ShellRequest) (shell engagement.Shell, err error) {
	if size := req.Terminal; min(size.Rows, size.Columns) < 1 || max(size.Rows, size.Columns) > 1000 {
		return shell, txn.Invalid("a terminal has from 1 to 1000 rows and columns")
	}
	if req.Run != "" && (req.New || len(req.Argv) > 0) {
		return shell, txn.Invalid("either name a shell to enter, or describe a new one")
	}
	if len(req.Argv) == 0 {
		req.Argv = []string{"bash", "--login"}
	}
	if req.Run, err = txn.ShorthandOf(s.db.Queries).ExpandID(ctx, a, req.Run); err != nil {
		return shell, err
	}
	err = s.editVM(ctx, a, vmID, func(tx *txn.Tx, v *store.VM) error {
		r, err := shellToEnter(ctx, tx, v, req)
		if err != nil {
			return err
		}
		if r != nil {
			shell, err = s.enterShell(ctx, tx, v, r)
			return err
		}
		command := engagement.Command{Argv: req.Argv, Env: req.Env, Terminal: &req.Terminal}
		shell.Run, err = s.exec(ctx, tx, v, engagement.ExecRequest{Command: command, Reason: req.Reason}, origin{shell: true})
		return err
	})
	if err != nil {
		return engagement.Shell{}, err
	}
	if r := shell.Run; r.State == engagement.RunRunning {
		// If it has ended meanwhile, its output says so.
		_, _ = bus.Call(ctx, s.bus, r.Worker, wire.SendInput, wire.RunInput{Job: wire.Job{VM: r.VM, Run: r.ID}, Input: engagement.Input{Terminal: &req.Terminal}})
	}
	return shell, nil
}

// shellToEnter returns the shell that a request means, or nil if it takes a new one.
func shellToEnter(ctx context.Context, tx *txn.Tx, v *store.VM, req engagement.ShellRequest) (*store.Run, error) {
	if req.New {
		return nil, nil
	}
	// A revoked token's shells have been ended, which is not the thing to tell it.
	if err := identity.Confirm(ctx, tx, engagement.Agent); err != nil {
		return nil, err
	}
	active, err := tx.ActiveRuns(ctx, v.ID)
	if err != nil {
		return nil, err
	}
	for _, r := range slices.Backward(active) {
		switch {
		case !r.Shell || r.Ending != "":
		case r.ID == req.Run:
			return r, ownShell(r, tx.Actor)
		case req.Run == "" && r.ActorID == tx.Actor.ID && slices.Equal(r.Argv, req.Argv):
			return r, nil
		}
	}
	if req.Run != "" {
		return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no open shell %q", v.ID, req.Run)
	}
	return nil, nil
}

// ownShell refuses another's shell, where all that is typed would stand under that other's name.
func ownShell(r *store.Run, a engagement.Actor) error {
	if r.ActorID != a.ID {
		return engagement.Refuse(engagement.CodeForbidden, "only %s, who started %s, can use that shell", r.Actor, r.ID)
	}
	return nil
}

func (s *Control) enterShell(ctx context.Context, tx *txn.Tx, v *store.VM, r *store.Run) (shell engagement.Shell, err error) {
	sc, err := tx.Scope(ctx)
	if err != nil {
		return shell, err
	}
	w := work{kind: policies.KindInput, vm: v, argv: r.Argv, reason: r.Reason, shell: true, entry: &entry{"shell.entered", r.ID, txn.Fields{"vm": v.ID}}}
	if err := s.admit(ctx, tx, sc, w); err != nil {
		return shell, err
	}
	after, err := tx.ChunkBefore(ctx, r.ID, r.StdoutBytes-scrollback)
	return engagement.Shell{Run: r.Run, Resumed: true, After: after}, err
}

// LeaveShell records that the actor no longer watches a shell, which goes on.
func (s *Control) LeaveShell(ctx context.Context, a engagement.Actor, id string) error {
	r, err := s.db.RunFor(ctx, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	if !r.Shell {
		return engagement.Refuse(engagement.CodeConflict, "%s is no shell", id)
	}
	if err := ownShell(r, a); err != nil {
		return err
	}
	return s.db.Edit(ctx, a, r.EngagementID, func(tx *txn.Tx) error {
		if r, err = tx.Run(ctx, id); err != nil || r.State.Final() {
			return err
		}
		return tx.Record(ctx, "shell.left", id, txn.Fields{"vm": r.VM})
	})
}
