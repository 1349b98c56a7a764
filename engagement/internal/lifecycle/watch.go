package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"engage/engagement"
	"engage/engagement/internal/approvals"
	"engage/engagement/internal/control"
	"engage/engagement/internal/planner"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/store/upkeep"
	"engage/engagement/internal/txn"
)

// shortOutage is the longest that no server may have run, for work to go on by itself.
const shortOutage = time.Minute

// Recovery says what a server is to assume when it starts.
type Recovery struct {
	// PauseOnRestart is for a server that nothing restarts but a person's next
	// command, so that no outage counts as short.
	PauseOnRestart bool
	// Restored says that the database has come from a backup, where its rows cannot tell.
	Restored bool
}

// A Watch pauses the work that people have lost sight of: through an outage, a
// full disk or a restore. Nothing is granted or resumed until Attend has passed.
type Watch struct {
	db       *txn.DB
	recovery Recovery

	turn chan struct{} // guards the rest
	// begun says that this server has attended once, and wasFull that it has yet to recover from a full disk.
	begun, wasFull bool
}

// NewWatch returns the watch of a server that is starting.
func NewWatch(db *txn.DB, r Recovery) *Watch {
	return &Watch{db: db, recovery: r, turn: make(chan struct{}, 1)}
}

// Attend recovers from whatever has happened since it, or another server's,
// last passed. It fails while the server cannot record.
func (w *Watch) Attend(ctx context.Context) error {
	return txn.InTurn(ctx, w.turn, func() error {
		if w.db.Full() {
			w.wasFull = true
			if err := w.db.CheckRoom(ctx); err != nil {
				return err
			}
		}
		if err := w.db.WriteHeld(ctx); err != nil {
			return err
		}
		seen, err := w.db.Watch(ctx)
		if errors.Is(err, pg.ErrNotFound) {
			seen = &upkeep.Watch{Restarted: true} // the last server was of a release that kept no watch
		} else if err != nil {
			return fmt.Errorf("cannot read when a server last ran: %w", err)
		}
		if err := w.recover(ctx, *seen); err != nil {
			return fmt.Errorf("cannot pause what was interrupted: %w", err)
		}
		if seen.Unwatched > time.Second || seen.Restarted || seen.Restored || seen.WasFull {
			if err := w.db.KeepWatch(ctx, *seen); err != nil {
				return err
			}
		}
		w.begun, w.wasFull = true, false
		return nil
	})
}

func (w *Watch) recover(ctx context.Context, seen upkeep.Watch) error {
	const idleToo, onlyAtWork = true, false
	starting := !w.begun
	switch {
	case seen.Restored || starting && w.recovery.Restored:
		return w.pause(ctx, idleToo, "the database was restored from a backup", disownBackup)
	case seen.WasFull || w.wasFull:
		return w.pause(ctx, idleToo, "the database's disk was full")
	// Postgres and the server that start together have been through a power cut.
	case starting && seen.Restarted, w.recovery.PauseOnRestart && (starting || seen.Restarted):
		return w.pause(ctx, onlyAtWork, "engage was interrupted while it had work")
	case seen.Unwatched > shortOutage:
		return w.pause(ctx, onlyAtWork, fmt.Sprintf("no server could watch over its work for %v", seen.Unwatched.Round(time.Second)))
	}
	return nil
}

func (w *Watch) pause(ctx context.Context, idleToo bool, reason string, then ...func(context.Context, *txn.Tx) error) error {
	ids, err := w.db.AtWork(ctx, idleToo)
	if err != nil {
		return err
	}
	for _, id := range ids {
		err := w.db.Edit(ctx, txn.System, id, func(tx *txn.Tx) error {
			if err := SetState(ctx, tx, engagement.Paused, reason); err != nil {
				return err
			}
			for _, step := range then {
				if err := step(ctx, tx); err != nil {
					return err
				}
			}
			_, err := tx.NewEpoch(ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// disownBackup ends all that was unfinished at a backup. The database has
// forgotten the claims and the brakes since, so a queued run may have run, and a
// grant may have been ended.
func disownBackup(ctx context.Context, tx *txn.Tx) error {
	const reason = "the database was restored from a backup, and has no record of what came after"
	vms, err := tx.LiveVMs(ctx, tx.Engagement.ID)
	if err != nil {
		return err
	}
	for _, v := range vms {
		if err := control.AbandonRuns(ctx, tx, v, engagement.RunLost, reason); err != nil {
			return err
		}
		if err := control.EndVM(ctx, tx, v, engagement.VMLost, reason); err != nil {
			return err
		}
	}
	if err := planner.Interrupt(ctx, tx, reason); err != nil {
		return err
	}
	return approvals.RevokeAll(ctx, tx, reason)
}
