package server

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store"
)

// change makes an edit that workers must obey, and returns once none can still
// be acting on what held before: each has confirmed it, or the last grant that
// it was given before has expired.
func (s *Server) change(ctx context.Context, a engagement.Actor, engagementID string, f func(*edit) error) (engagement.Change, error) {
	var (
		change = engagement.Change{Workers: []engagement.Confirmation{}}
		epoch  int64
		before []*store.Grant
	)
	err := s.edit(ctx, a, engagementID, func(ed *edit) (err error) {
		if err := f(ed); err != nil {
			return err
		}
		before, err = ed.newEpoch(ctx)
		change.Engagement, epoch = ed.e.Engagement, ed.e.Epoch
		return err
	})
	if err != nil {
		return change, err
	}
	return change, s.hub.await(ctx, engagementID, func() (bool, error) {
		grants, err := s.db.Grants(ctx, engagementID)
		if err != nil {
			return false, err
		}
		before = slices.DeleteFunc(before, func(old *store.Grant) bool {
			c, settled := confirmation(old, grants, epoch)
			if settled {
				change.Workers = append(change.Workers, c)
			}
			return settled
		})
		return len(before) == 0, nil
	})
}

// newEpoch saves the engagement as changed, and returns the grants that predate the change.
func (ed *edit) newEpoch(ctx context.Context) ([]*store.Grant, error) {
	ed.e.Epoch++
	if err := ed.SaveEngagement(ctx, ed.e); err != nil {
		return nil, err
	}
	ed.Notify(store.QueueTopic)
	grants, err := ed.Grants(ctx, ed.e.ID)
	for _, g := range grants {
		ed.nudges[g.Worker] = true
	}
	return grants, err
}

// confirmation judges whether the worker that held the old grant is past it.
func confirmation(old *store.Grant, grants []*store.Grant, epoch int64) (c engagement.Confirmation, settled bool) {
	now := clock()
	i := slices.IndexFunc(grants, func(g *store.Grant) bool { return g.Worker == old.Worker })
	switch {
	case i >= 0 && grants[i].ConfirmedEpoch >= epoch:
		return engagement.Confirmation{Worker: old.Worker, Confirmed: true, At: grants[i].Confirmed}, true
	case now.After(old.Expires):
		return engagement.Confirmation{Worker: old.Worker, At: old.Expires}, true
	case i < 0: // it has reported the end of its last VM
		return engagement.Confirmation{Worker: old.Worker, Confirmed: true, At: now}, true
	}
	return c, false
}
