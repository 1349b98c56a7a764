package server

import (
	"context"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/store"
)

// needs refuses an actor who lacks a role on the server as a whole.
func needs(a engagement.Actor, role engagement.Role) error {
	if !a.Role.Covers(role) {
		return engagement.Refuse(engagement.CodeForbidden, "this takes the role %s on the whole server", role)
	}
	return nil
}

// reach reads a row for an actor who has a role in the row's engagement. To
// one who has none there, the row does not exist.
func reach[T any](a engagement.Actor, role engagement.Role, what, name string, read func() (*T, error), engagementID func(*T) string) (*T, error) {
	row, err := read()
	switch {
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrBadValue), err == nil && a.RoleIn(engagementID(row)) == "":
		return nil, engagement.Refuse(engagement.CodeNotFound, "there is no %s %q", what, name)
	case err != nil:
		return nil, err
	case !a.RoleIn(engagementID(row)).Covers(role):
		return nil, engagement.Refuse(engagement.CodeForbidden, "this takes the role %s, and yours is %s", role, a.RoleIn(engagementID(row)))
	}
	return row, nil
}

func (s *Server) engagementFor(ctx context.Context, a engagement.Actor, role engagement.Role, name string) (*store.Engagement, error) {
	return reach(a, role, "engagement", name,
		func() (*store.Engagement, error) { return s.db.EngagementNamed(ctx, name) },
		func(e *store.Engagement) string { return e.ID })
}

func (s *Server) runFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.Run, error) {
	return reach(a, role, "run", id,
		func() (*store.Run, error) { return s.db.Run(ctx, id) },
		func(r *store.Run) string { return r.EngagementID })
}

func (s *Server) vmFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.VM, error) {
	return reach(a, role, "VM", id,
		func() (*store.VM, error) { return s.db.VM(ctx, id) },
		func(v *store.VM) string { return v.EngagementID })
}

func (s *Server) snapshotFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.Snapshot, error) {
	return reach(a, role, "snapshot", id,
		func() (*store.Snapshot, error) { return s.db.Snapshot(ctx, id) },
		func(snap *store.Snapshot) string { return snap.EngagementID })
}

// view answers a viewer's question about an engagement.
func view[T any](ctx context.Context, s *Server, a engagement.Actor, name string, read func(e *store.Engagement) (T, error)) (answer T, err error) {
	e, err := s.engagementFor(ctx, a, engagement.Viewer, name)
	if err != nil {
		return answer, err
	}
	answer, err = read(e)
	return answer, forCaller(err)
}

// forCaller turns the store's complaint about a caller's value into a refusal.
func forCaller(err error) error {
	if errors.Is(err, store.ErrBadValue) {
		return engagement.Refuse(engagement.CodeInvalid, "%v", err)
	}
	return err
}
