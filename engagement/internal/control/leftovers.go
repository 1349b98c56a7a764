package control

import (
	"context"
	"errors"
	"math"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// AddLeftovers makes the run that holds the files which no other took from a
// VM that a close has ended. It stands for no command, and is nobody's to claim.
func AddLeftovers(ctx context.Context, tx *txn.Tx, v *store.VM) error {
	id := wire.LeftoversRun(v.ID)
	if tx.Engagement.State != engagement.Closed {
		return nil
	}
	if _, err := tx.Run(ctx, id); !errors.Is(err, pg.ErrNotFound) {
		return err
	}
	r := &store.Run{EngagementID: tx.Engagement.ID, Run: engagement.Run{
		ID: id, VM: v.ID, Command: engagement.Command{Argv: []string{"(collect)", "/engage/out"}}, Actor: v.Actor, ActorID: v.ActorID, Created: tx.Now,
		Reason: "no run had taken these files when the engagement was closed", Conditions: []engagement.Condition{}, Artifacts: []engagement.Artifact{},
	}}
	if err := tx.AddRun(ctx, r); err != nil {
		return err
	}
	r.State, r.Nonce, r.Started, r.Revision = engagement.RunRunning, v.Nonce, &tx.Now, tx.Engagement.Revision
	r.Tick = math.MaxInt64 // no beat lists it, so none may count it as lost
	if err := tx.SaveRun(ctx, r); err != nil {
		return err
	}
	return tx.Record(ctx, ledger.KindRunQueued, r.ID, txn.Fields{"vm": v.ID, "command": r.Command, "reason": r.Reason})
}
