package server

import (
	"context"
	"errors"
	"io"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/findings"
)

// readArtifacts takes services and findings from each artifact that is a
// scanner's report, and notes on it what was wrong. Doing so twice changes nothing.
func (s *Server) readArtifacts(ctx context.Context, v *store.VM, end *wire.RunEnded) error {
	r, err := s.db.Run(ctx, end.Run)
	if err != nil || r.VM != v.ID {
		return err
	}
	for i := range end.Artifacts {
		artifact := &end.Artifacts[i]
		// The store's trouble is worth another try; the report's is not.
		var storeErr error
		keep := func(err error) error {
			if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				storeErr = errors.Join(storeErr, err)
			}
			return err
		}
		blob := s.db.OpenBlob(ctx, v.EngagementID, wire.ArtifactBlob(r.ID, i), artifact.Size)
		summary, err := findings.Read(readerFunc(func(p []byte) (int, error) {
			n, err := blob.Read(p)
			return n, keep(err)
		}), findings.Handler{
			Service: func(service findings.Service) error {
				return keep(s.db.SeeService(ctx, v.EngagementID, r.ID, service, clock()))
			},
			Finding: func(f findings.Finding) error {
				return keep(s.db.SeeFinding(ctx, v.EngagementID, r.ID, newID("find"), f, clock()))
			},
		})
		artifact.Warnings = summary.Warnings
		switch {
		case storeErr != nil && !errors.Is(storeErr, store.ErrBadValue):
			return storeErr
		case err != nil && !errors.Is(err, findings.ErrNotReport):
			artifact.Warnings = append(artifact.Warnings, err.Error())
		}
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Services lists the open ports that an engagement has found.
func (s *Server) Services(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Service], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Service], error) {
		return s.db.Services(ctx, e.ID, p)
	})
}

// Findings lists an engagement's findings.
func (s *Server) Findings(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Finding], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Finding], error) {
		return s.db.Findings(ctx, e.ID, p)
	})
}
