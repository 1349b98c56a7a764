package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/engagement/internal/wire"
)

// errNotYours answers a claim that has lost. The job may be offered again.
var errNotYours = engagement.Refuse(engagement.CodeConflict, "this job is not to be had")

// Claim gives a job to the worker that it was offered to, once.
func (s *Dispatcher) Claim(ctx context.Context, worker string, c wire.Claim) (won wire.Assignment, err error) {
	if err := s.watch.Attend(ctx); err != nil {
		return won, err
	}
	v, err := s.db.VM(ctx, c.VM)
	if errors.Is(err, pg.ErrNotFound) || c.Nonce == "" || c.Level < wire.Level {
		return won, errNotYours
	} else if err != nil {
		return won, err
	}
	refused := false
	err = s.db.Edit(ctx, txn.Worker(worker), v.EngagementID, func(tx *txn.Tx) error {
		if v, err = tx.VM(ctx, c.VM); err != nil {
			return err
		}
		if v.Worker != worker || v.State.Final() {
			return errNotYours
		}
		// What the gate ends must be committed, so its refusal is no error here.
		if refused, err = s.refuses(ctx, tx, v, c); refused || err != nil {
			return err
		}
		if won.Grant, err = grant(ctx, tx, worker, wire.Applied{}); err != nil {
			return err
		}
		open := won.Grant.For > 0 && v.Ending == ""

		startsVM := !v.Kept || c.Run == ""
		if startsVM {
			if won.VM, err = claimVM(ctx, tx, v, c, open); err != nil {
				return err
			}
		}
		runs, err := tx.ActiveRuns(ctx, v.ID)
		if err != nil {
			return err
		}
		for _, r := range runs {
			continued := startsVM && r.Continues != ""
			if r.ID != c.Run && !continued {
				continue
			}
			order, err := claimRun(ctx, tx, r, c, open)
			if err != nil {
				return err
			}
			if continued {
				won.VM.Continued = append(won.VM.Continued, order)
			} else {
				won.Run = &order
			}
		}
		if c.Run != "" && won.Run == nil {
			return errNotYours
		}
		return nil
	})
	if refused {
		return wire.Assignment{}, errNotYours
	}
	return won, err
}

// refuses puts a job that is still queued to the gate. A winner that asks again has passed it.
func (s *Dispatcher) refuses(ctx context.Context, tx *txn.Tx, v *store.VM, c wire.Claim) (bool, error) {
	var r *store.Run
	if c.Run != "" {
		var err error
		if r, err = tx.Run(ctx, c.Run); errors.Is(err, pg.ErrNotFound) || err == nil && r.VM != v.ID {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	if r != nil && r.State != engagement.RunQueued || r == nil && v.State != engagement.VMQueued {
		return false, nil
	}
	admitted, err := s.control.AdmitClaim(ctx, tx, v, r)
	return !admitted && err == nil, err
}

// take settles a claim on something that may be queued. It reports whether
// the claim is new, and not the winner asking again.
func take(held *store.Claim, c wire.Claim, available bool) (fresh bool, err error) {
	switch {
	case held.Nonce == c.Nonce:
		return false, nil
	case !available:
		return false, errNotYours
	}
	held.Nonce, held.Tick = c.Nonce, c.Tick
	return true, nil
}

func claimVM(ctx context.Context, tx *txn.Tx, v *store.VM, c wire.Claim, open bool) (*wire.VMOrder, error) {
	order := &wire.VMOrder{ID: v.ID, Engagement: tx.Engagement.ID, Machine: v.Machine, Planned: v.Planned, Kept: v.Kept, TTL: v.TTL, Secrets: v.Secrets}
	if fresh, err := take(&v.Claim, c, open && v.State == engagement.VMQueued); !fresh {
		return order, err
	}
	v.State = engagement.VMStarting
	if err := tx.SaveVM(ctx, v); err != nil {
		return nil, err
	}
	return order, tx.Record(ctx, ledger.KindVMClaimed, v.ID, txn.Fields{"revision": tx.Engagement.Revision, "authority_seconds": wire.Authority.Seconds()})
}

// maxInline is the longest command that travels in its order. A fork's claim holds up to 64 orders.
const maxInline = 8 << 10

// endless is a shell's timeout. Its VM always ends first, however often that is extended.
const endless = 100 * 365 * 24 * time.Hour

func orderOf(ctx context.Context, tx *txn.Tx, r *store.Run) (wire.RunOrder, error) {
	order := wire.RunOrder{ID: r.ID, Command: r.Command, Files: r.Files, Continues: r.Continues, CheckHealth: r.Labels[health.CheckLabel] != ""}
	if r.Shell {
		order.TimeoutSeconds = endless.Seconds()
	}
	command, err := json.Marshal(order.Command)
	if err != nil || len(command) <= maxInline {
		return order, err
	}
	blob, err := tx.AddBlob(ctx, tx.Engagement.ID, command)
	order.Argv, order.Env, order.Long = nil, nil, &blob
	return order, err
}

func claimRun(ctx context.Context, tx *txn.Tx, r *store.Run, c wire.Claim, open bool) (wire.RunOrder, error) {
	order, err := orderOf(ctx, tx, r)
	if err != nil {
		return order, err
	}
	if fresh, err := take(&r.Claim, c, open && r.State == engagement.RunQueued); !fresh {
		return order, err
	}
	r.State, r.Revision = engagement.RunStarting, tx.Engagement.Revision
	if err := tx.SaveRun(ctx, r); err != nil {
		return order, err
	}
	return order, tx.Record(ctx, "run.claimed", r.ID, txn.Fields{"revision": tx.Engagement.Revision})
}
