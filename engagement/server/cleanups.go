package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/findings"
)

const (
	maxCleanups    = 10_000
	maxCleanupText = 8000 // the API's 2,000 characters, at their longest
)

// AddCleanup notes a change made on a target that will have to be undone.
func (s *Server) AddCleanup(ctx context.Context, a engagement.Actor, name string, req engagement.CleanupRequest) (c engagement.Cleanup, err error) {
	e, err := s.engagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return c, err
	}
	if max(len(req.Target), len(req.Change), len(req.Undo)) > maxCleanupText {
		return c, invalid("each part of a clean-up is at most %d bytes", maxCleanupText)
	}
	req.Target, req.Change, req.Undo = oneLine(req.Target), findings.Clean(req.Change), findings.Clean(req.Undo)
	if req.Target == "" || req.Change == "" {
		return c, invalid("say where the change was made, and what it was")
	}
	err = s.editResults(ctx, a, e.ID, func(ed *edit) error {
		if req.Run != "" {
			if _, err := runIn(ctx, ed.Queries, e, req.Run); err != nil {
				return err
			}
		}
		c = engagement.Cleanup{ID: newID("clean"), CleanupRequest: req, Actor: a.Name, Created: ed.now}
		if had, err := ed.AddCleanup(ctx, e.ID, c); err != nil {
			return err
		} else if had >= maxCleanups {
			return engagement.Refuse(engagement.CodeTooLarge, "%s has %d clean-ups, which is the limit", name, had)
		}
		return ed.record(ctx, "cleanup.added", c.ID, req)
	})
	return c, err
}

// FinishCleanup marks a change as undone.
func (s *Server) FinishCleanup(ctx context.Context, a engagement.Actor, id, note string) (engagement.Cleanup, error) {
	c, err := reach(a, engagement.Agent, "clean-up", id,
		func() (*store.Cleanup, error) { return s.db.Cleanup(ctx, id) },
		func(c *store.Cleanup) string { return c.EngagementID })
	if err != nil {
		return engagement.Cleanup{}, err
	}
	if len(note) > maxCleanupText {
		return engagement.Cleanup{}, invalid("the note is at most %d bytes", maxCleanupText)
	}
	err = s.editResults(ctx, a, c.EngagementID, func(ed *edit) error {
		if c, err = ed.Cleanup(ctx, id); err != nil {
			return err
		}
		if c.Done != nil {
			return engagement.Refuse(engagement.CodeConflict, "%s has marked %s done already", c.DoneBy, id)
		}
		c.Done, c.DoneBy, c.Note = &ed.now, a.Name, findings.Clean(note)
		if err := ed.SaveCleanup(ctx, c); err != nil {
			return err
		}
		return ed.record(ctx, "cleanup.done", id, fields{"note": c.Note})
	})
	if err != nil {
		return engagement.Cleanup{}, err
	}
	return c.Cleanup, nil
}

// Cleanups lists the changes made on an engagement's targets.
func (s *Server) Cleanups(ctx context.Context, a engagement.Actor, name string, f engagement.CleanupFilter) (engagement.Page[engagement.Cleanup], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Cleanup], error) {
		return s.db.Cleanups(ctx, e.ID, f)
	})
}
