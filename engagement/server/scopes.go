package server

import (
	"context"
	"errors"
	"fmt"
	"io"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// scopeAt returns what one revision allows.
func (s *Server) scopeAt(ctx context.Context, q store.Queries, engagementID string, revision int) (*scope.Scope, error) {
	rev, err := q.Revision(ctx, engagementID, revision)
	if errors.Is(err, store.ErrNotFound) {
		return nil, engagement.Refuse(engagement.CodeClosed, "the engagement was purged, and has no scope any more")
	} else if err != nil {
		return nil, err
	}
	// Not by its number, which a transaction that failed may have used too.
	key := fmt.Sprint(rev.Doc.Source.SHA256, rev.Doc.Protected)
	for _, a := range rev.Doc.Approved {
		key += " " + a.Target
	}
	return s.scopes.Get(key, func() (*scope.Scope, error) {
		file, err := s.fileOf(ctx, q, rev)
		if err != nil {
			return nil, err
		}
		return rev.Doc.Scope(file, "")
	})
}

// fileOf returns a revision's scope file as it is written, with nothing granted.
func (s *Server) fileOf(ctx context.Context, q store.Queries, rev *store.Revision) (*scope.Scope, error) {
	return s.scopes.Get(rev.Doc.Source.SHA256, func() (*scope.Scope, error) {
		source, err := readSource(ctx, q, rev)
		if err != nil {
			return nil, err
		}
		return scope.Parse(source)
	})
}

func readSource(ctx context.Context, q store.Queries, rev *store.Revision) ([]byte, error) {
	return io.ReadAll(q.OpenBlob(ctx, rev.EngagementID, rev.Doc.Source.ID, rev.Doc.Source.Size))
}

// parseScope reads a caller's scope file.
func parseScope(source string) (*scope.Scope, error) {
	sc, err := scope.Parse([]byte(source))
	return sc, scopeRefusal(err)
}

// scopeRefusal turns a scope's problems into a refusal that keeps their lines.
func scopeRefusal(err error) error {
	if problems, ok := errors.AsType[scope.Problems](err); ok {
		return &engagement.Refusal{Code: engagement.CodeScopeRefused, Detail: "the scope is refused:\n" + problems.Error(), Problems: problems}
	}
	return err
}

// addRevision stores a scope file as the engagement's next revision, and puts it in force.
func (ed *edit) addRevision(ctx context.Context, file engagement.ScopeFile, sc *scope.Scope) error {
	source, err := ed.AddBlob(ctx, ed.e.ID, []byte(file.Scope))
	if err != nil {
		return err
	}
	_, _ = ed.server.scopes.Get(source.SHA256, func() (*scope.Scope, error) { return sc, nil }) // spares parsing it again
	if err := ed.revokeChanged(ctx, sc); err != nil {
		return err
	}
	open, err := ed.approved(ctx)
	if err != nil {
		return err
	}
	return ed.revise(ctx, source, open, file.Reason)
}

func (ed *edit) revise(ctx context.Context, source wire.Blob, open []wire.Approved, reason string) error {
	ed.e.Revision++
	rev := store.Revision{
		EngagementID: ed.e.ID, Number: ed.e.Revision, Created: ed.now, Actor: ed.actor.Name, Reason: reason,
		Doc: wire.RevisionDoc{Source: source, Protected: ed.server.config.Protected, Approved: open},
	}
	if err := ed.AddRevision(ctx, rev); err != nil {
		return err
	}
	return ed.record(ctx, ledger.KindRevision, ed.e.ID, fields{"number": rev.Number, "reason": rev.Reason, "doc": rev.Doc}, attach("scope.yaml", source))
}

// Revisions lists an engagement's revisions.
func (s *Server) Revisions(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Revision], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Revision], error) {
		return s.db.Revisions(ctx, e.ID, p)
	})
}

// ScopeFile returns the scope file of a revision; of the one in force if the number is 0.
func (s *Server) ScopeFile(ctx context.Context, a engagement.Actor, name string, revision int) (engagement.RevisedScope, error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (file engagement.RevisedScope, err error) {
		if revision == 0 {
			revision = e.Revision
		}
		rev, err := s.db.Revision(ctx, e.ID, revision)
		if errors.Is(err, store.ErrNotFound) {
			return file, engagement.Refuse(engagement.CodeNotFound, "%s has no revision %d", name, revision)
		} else if err != nil {
			return file, err
		}
		source, err := readSource(ctx, s.db.Queries, rev)
		return engagement.RevisedScope{Revision: rev.Public(), Scope: string(source)}, err
	})
}

// Explain says whether the revision in force allows a destination. It ignores the window.
func (s *Server) Explain(ctx context.Context, a engagement.Actor, name, destination string) (scope.Decision, error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (scope.Decision, error) {
		dest, err := scope.ParseDest(destination)
		if err != nil {
			return scope.Decision{}, engagement.Refuse(engagement.CodeInvalid, "%v", err)
		}
		sc, err := s.scopeAt(ctx, s.db.Queries, e.ID, e.Revision)
		if err != nil {
			return scope.Decision{}, err
		}
		return sc.Decide(dest), nil
	})
}
