package control

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"engage/engagement"
	"engage/engagement/internal/bus"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// Output returns a run's output after the chunk with the given number. If
// there is none yet, it waits up to the given time for some, or for the run's
// state to change.
func (s *Control) Output(ctx context.Context, a engagement.Actor, id string, after int, wait time.Duration) (out engagement.Output, err error) {
	r, err := s.db.RunFor(ctx, a, engagement.Viewer, id)
	if err != nil {
		return out, err
	}
	state, first := r.State, true
	err = s.db.Poll(ctx, r.VM, wait, func() (bool, error) {
		if !first {
			r, err = s.db.Run(ctx, id)
		}
		first = false
		return err != nil || r.Chunks > after || r.State != state || r.State.Final(), err
	})
	if err != nil {
		return out, err
	}
	if out.Chunks, err = s.db.Chunks(ctx, id, after); err != nil {
		return out, err
	}
	out.Done = r.State.Final() && after+len(out.Chunks) >= r.Chunks
	if out.Run = r.Run; out.Done {
		out.Run, err = s.withBlocks(ctx, r)
	}
	return out, err
}

// SendInput passes input to a running command.
func (s *Control) SendInput(ctx context.Context, a engagement.Actor, id string, in engagement.Input) error {
	r, err := s.db.RunFor(ctx, a, engagement.Agent, id)
	switch {
	case err != nil:
		return err
	// Or an agent could type into an operator's shell, under the operator's name.
	case r.ActorID != a.ID:
		return engagement.Refuse(engagement.CodeForbidden, "only %s, who started %s, can send it input", r.Actor, id)
	case len(in.Data) > wire.PartSize:
		return engagement.Refuse(engagement.CodeTooLarge, "send at most %d bytes of input at a time", wire.PartSize)
	case !r.Stdin && r.Terminal == nil:
		return engagement.Refuse(engagement.CodeConflict, "%s was started without standard input", id)
	}
	err = s.db.Poll(ctx, r.VM, time.Minute, func() (bool, error) {
		r, err = s.db.Run(ctx, id)
		return err != nil || r.State == engagement.RunRunning || r.State.Final(), err
	})
	switch {
	case err != nil:
		return err
	case r.State.Final():
		return engagement.Refuse(engagement.CodeConflict, "%s is over", id)
	case r.State != engagement.RunRunning:
		return txn.Later(engagement.Refuse(engagement.CodeBusy, "%s has not started yet", id), time.Second)
	}
	// A terminal echoes what is typed. Other input would leave no trace.
	if r.Terminal == nil && len(in.Data) > 0 {
		err = s.db.Edit(ctx, a, r.EngagementID, func(tx *txn.Tx) error {
			return tx.Record(ctx, "run.input", id, txn.Fields{"bytes": len(in.Data), "sha256": fmt.Sprintf("%x", sha256.Sum256(in.Data))})
		})
		if err != nil {
			return err
		}
	}
	_, err = bus.Call(ctx, s.bus, r.Worker, wire.SendInput, wire.RunInput{Job: wire.Job{VM: r.VM, Run: id}, Input: in})
	return err
}
