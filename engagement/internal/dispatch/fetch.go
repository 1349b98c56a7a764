package dispatch

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

// atWork refuses a worker that asks about an engagement of which it has no VM.
func (s *Dispatcher) atWork(ctx context.Context, worker, engagementID string) error {
	ok, err := s.db.HasGrant(ctx, engagementID, worker)
	if err == nil && !ok {
		return engagement.Refuse(engagement.CodeForbidden, "worker %s has no VM of this engagement", worker)
	}
	return err
}

// Revision gives a worker a revision of an engagement that it works for.
func (s *Dispatcher) Revision(ctx context.Context, worker string, ref wire.RevisionRef) (doc wire.RevisionDoc, err error) {
	if err := s.atWork(ctx, worker, ref.Engagement); err != nil {
		return doc, err
	}
	rev, err := s.db.Revision(ctx, ref.Engagement, ref.Number)
	if err != nil {
		return doc, err
	}
	return rev.Doc, nil
}

// Part gives a worker a part of one of that engagement's files.
func (s *Dispatcher) Part(ctx context.Context, worker string, ref wire.PartRef) ([]byte, error) {
	if err := s.atWork(ctx, worker, ref.Engagement); err != nil {
		return nil, err
	}
	return s.db.Part(ctx, ref)
}
