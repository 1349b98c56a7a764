package delivery

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/record"
	"engage/engagement/internal/txn"
)

// Events lists an engagement's log; the server's own if the name is empty. If
// the page would be empty, it waits up to the given time for an event.
func (s *Delivery) Events(ctx context.Context, a engagement.Actor, name string, f engagement.EventFilter, wait time.Duration) (page engagement.Page[engagement.Event], err error) {
	log := record.ServerLog
	if name == "" {
		if err := txn.Needs(a, engagement.Admin); err != nil {
			return page, err
		}
	} else {
		e, err := s.db.EngagementFor(ctx, a, engagement.Viewer, name)
		if err != nil {
			return page, err
		}
		log = e.ID
	}
	err = s.db.Poll(ctx, log, wait, func() (bool, error) {
		page, err = s.db.Events(ctx, log, f)
		return len(page.Items) > 0, err
	})
	return page, err
}
