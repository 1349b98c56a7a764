package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/wire"
)

// atWork refuses a worker that asks about an engagement of which it has no VM.
func (s *Server) atWork(ctx context.Context, worker, engagementID string) error {
	ok, err := s.db.HasGrant(ctx, engagementID, worker)
	if err == nil && !ok {
		return engagement.Refuse(engagement.CodeForbidden, "worker %s has no VM of this engagement", worker)
	}
	return err
}

func (s *Server) revisionFor(ctx context.Context, worker string, ref wire.RevisionRef) (doc wire.RevisionDoc, err error) {
	if err := s.atWork(ctx, worker, ref.Engagement); err != nil {
		return doc, err
	}
	rev, err := s.db.Revision(ctx, ref.Engagement, ref.Number)
	if err != nil {
		return doc, err
	}
	return rev.Doc, nil
}

func (s *Server) partFor(ctx context.Context, worker string, ref wire.PartRef) ([]byte, error) {
	if err := s.atWork(ctx, worker, ref.Engagement); err != nil {
		return nil, err
	}
	return s.db.Part(ctx, ref)
}
