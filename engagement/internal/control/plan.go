package control

import (
	"context"
	"maps"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/policies"
	"engage/policies/impact"
	"engage/scope"
	"engage/scope/plan"
)

// AdmitBatch passes a batch of the plan through the gate, and returns the VM that it would have.
func (s *Control) AdmitBatch(ctx context.Context, tx *txn.Tx, sc *scope.Scope, batch plan.Batch) (*store.VM, error) {
	v, _, err := newVM(ctx, tx, sc, engagement.Machine{Toolkit: batch.Toolkit}, nil)
	if err != nil {
		return nil, err
	}
	v.Planned, v.TTL = true, batch.Timeout+runGrace
	return v, s.admit(ctx, tx, sc, work{kind: policies.KindPlan, vm: v, vms: 1, argv: batch.Argv, judged: impact.Command{Argv: batch.Argv, Env: batch.Env}, timeout: batch.Timeout})
}

// QueueBatch queues a run for a batch of the plan. Such runs start one after
// another, while the window is open.
func (s *Control) QueueBatch(ctx context.Context, tx *txn.Tx, sc *scope.Scope, batch plan.Batch) (engagement.Run, error) {
	v, err := s.AdmitBatch(ctx, tx, sc, batch)
	if err != nil {
		return engagement.Run{}, err
	}
	if err := queueVM(ctx, tx, v, ""); err != nil {
		return engagement.Run{}, err
	}
	req := engagement.ExecRequest{Command: engagement.Command{Argv: batch.Argv, Env: batch.Env, TimeoutSeconds: batch.Timeout.Seconds()}}
	for _, path := range slices.Sorted(maps.Keys(batch.Files)) {
		req.Files = append(req.Files, engagement.File{Path: path, Data: []byte(batch.Files[path])})
	}
	return queueRun(ctx, tx, v, req, origin{step: batch.Name})
}

// DefaultMachine returns the VM that a command with this toolkit gets.
func DefaultMachine(ctx context.Context, tx *txn.Tx, sc *scope.Scope, toolkit string) (engagement.Machine, error) {
	v, _, err := newVM(ctx, tx, sc, engagement.Machine{Toolkit: toolkit}, nil)
	if err != nil {
		return engagement.Machine{}, err
	}
	return v.Machine, nil
}
