package server

import (
	"context"
	"errors"
	"time"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

// lostAfter is how long a worker may be silent before its runs are given up.
// By then its authority has run out, so they have stopped sending.
const lostAfter = wire.Authority + 15*time.Second

// A sweeper gives up the work of workers that have fallen silent.
type sweeper struct {
	*Server
	// hearing is since when this server could have heard a worker. A worker
	// is not to blame for the time that Postgres or NATS was away.
	hearing time.Time
}

func (s *sweeper) sweep(ctx context.Context) error {
	if err := s.Ready(ctx); err != nil {
		s.hearing = time.Time{}
		return err
	}
	if s.hearing.IsZero() {
		s.hearing = time.Now()
	}
	if time.Since(s.hearing) < lostAfter {
		return nil
	}
	workers, err := s.db.SilentWorkers(ctx, clock().Add(-lostAfter))
	for _, worker := range workers {
		err = errors.Join(err, s.giveUp(ctx, worker))
	}
	return err
}

// giveUp ends a silent worker's runs. A kept VM may be adopted by the worker's
// next start, so it is given up only when its time is over.
func (s *sweeper) giveUp(ctx context.Context, worker string) error {
	vms, err := s.db.ClaimedVMs(ctx, worker)
	reason := "worker " + worker + " fell silent"
	for _, v := range vms {
		err = errors.Join(err, s.edit(ctx, system, v.EngagementID, func(ed *edit) error {
			v, err := ed.VM(ctx, v.ID)
			switch {
			case err != nil || v.State.Final():
				return err
			case v.Kept && v.Ending == "" && v.Expires != nil && v.Expires.After(ed.now):
				return ed.abandonRuns(ctx, v, engagement.RunFailed, reason)
			}
			return ed.endVM(ctx, v, engagement.VMLost, reason)
		}))
	}
	return err
}
