package control

import (
	"context"
	"time"

	"engage/engagement"
)

// Output returns a run's output after the chunk with the given number. If
// there is none yet, it waits up to the given time for some, or for the run's
// state to change.
func (s *Reader) Output(ctx context.Context, a engagement.Actor, id string, after int, wait time.Duration) (out engagement.Output, err error) {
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
