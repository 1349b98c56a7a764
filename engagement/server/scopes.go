package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/wire"
	"engage/scope"
)

// A scopeCache keeps parsed scope files by their hash, since a large one takes
// a second to parse and every beat needs it.
type scopeCache struct {
	mu     sync.Mutex
	parsed map[string]*scope.Scope
}

const cachedScopes = 256

func (c *scopeCache) get(hash string) *scope.Scope {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.parsed[hash]
}

func (c *scopeCache) put(hash string, sc *scope.Scope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parsed == nil || len(c.parsed) >= cachedScopes {
		c.parsed = map[string]*scope.Scope{}
	}
	c.parsed[hash] = sc
}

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
	if sc := s.scopes.get(key); sc != nil {
		return sc, nil
	}
	sc, err := s.fileOf(ctx, q, rev)
	if err == nil {
		sc, err = rev.Doc.Scope(sc, "")
	}
	if err == nil {
		s.scopes.put(key, sc)
	}
	return sc, err
}

// fileOf returns a revision's scope file as it is written, with nothing granted.
func (s *Server) fileOf(ctx context.Context, q store.Queries, rev *store.Revision) (*scope.Scope, error) {
	if sc := s.scopes.get(rev.Doc.Source.SHA256); sc != nil {
		return sc, nil
	}
	source, err := readSource(ctx, q, rev)
	if err != nil {
		return nil, err
	}
	sc, err := scope.Parse(source)
	if err == nil {
		s.scopes.put(rev.Doc.Source.SHA256, sc)
	}
	return sc, err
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
	ed.server.scopes.put(source.SHA256, sc)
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
	return ed.record(ctx, "revision.made", ed.e.ID, fields{"number": rev.Number, "reason": rev.Reason, "doc": rev.Doc}, attach("scope.yaml", source))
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
