package txn

import (
	"context"
	"errors"
	"fmt"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
)

// Needs refuses an actor who lacks a role on the server as a whole.
func Needs(a engagement.Actor, role engagement.Role) error {
	if !a.Role.Covers(role) {
		return engagement.Refuse(engagement.CodeForbidden, "this takes the role %s on the whole server", role)
	}
	return nil
}

// Reach reads a row for an actor who has a role in the row's engagement. To
// one who has none there, the row does not exist.
func Reach[T any](a engagement.Actor, role engagement.Role, what, name string, read func() (*T, error), engagementID func(*T) string) (*T, error) {
	row, err := read()
	switch {
	case errors.Is(err, pg.ErrNotFound), errors.Is(err, pg.ErrBadValue), err == nil && a.RoleIn(engagementID(row)) == "":
		return nil, engagement.Refuse(engagement.CodeNotFound, "there is no %s %q", what, name)
	case err != nil:
		return nil, fmt.Errorf("reading the %s %q: %w", what, name, err)
	case !a.RoleIn(engagementID(row)).Covers(role):
		return nil, engagement.Refuse(engagement.CodeForbidden, "this takes the role %s, and yours is %s", role, a.RoleIn(engagementID(row)))
	}
	return row, nil
}

// EngagementFor reads an engagement for an actor who has the role there.
func (db *DB) EngagementFor(ctx context.Context, a engagement.Actor, role engagement.Role, name string) (*store.Engagement, error) {
	e, err := Reach(a, role, "engagement", name,
		func() (*store.Engagement, error) { return db.EngagementNamed(ctx, name) },
		func(e *store.Engagement) string { return e.ID })
	if err == nil {
		db.AsHeld(&e.Engagement)
	}
	return e, err
}

// RunFor reads a run for an actor who has the role there.
func (db *DB) RunFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.Run, error) {
	return Reach(a, role, "run", id,
		func() (*store.Run, error) { return db.Run(ctx, id) },
		func(r *store.Run) string { return r.EngagementID })
}

// VMFor reads a VM for an actor who has the role there.
func (db *DB) VMFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.VM, error) {
	return Reach(a, role, "VM", id,
		func() (*store.VM, error) { return db.VM(ctx, id) },
		func(v *store.VM) string { return v.EngagementID })
}

// SnapshotFor reads a snapshot for an actor who has the role there.
func (db *DB) SnapshotFor(ctx context.Context, a engagement.Actor, role engagement.Role, id string) (*store.Snapshot, error) {
	return Reach(a, role, "snapshot", id,
		func() (*store.Snapshot, error) { return db.Snapshot(ctx, id) },
		func(snap *store.Snapshot) string { return snap.EngagementID })
}

// ViewAtOneMoment is View for an answer that takes several reads, which must agree.
func ViewAtOneMoment[T any](ctx context.Context, db *DB, a engagement.Actor, name string, read func(context.Context, *store.Engagement) (T, error)) (answer T, err error) {
	err = db.AtOneMoment(ctx, func(ctx context.Context) (err error) {
		answer, err = View(ctx, db, a, name, func(e *store.Engagement) (T, error) { return read(ctx, e) })
		return err
	})
	return answer, err
}

// View answers a viewer's question about an engagement.
func View[T any](ctx context.Context, db *DB, a engagement.Actor, name string, read func(e *store.Engagement) (T, error)) (answer T, err error) {
	e, err := db.EngagementFor(ctx, a, engagement.Viewer, name)
	if err != nil {
		return answer, err
	}
	answer, err = read(e)
	return answer, ForCaller(err)
}

// List is View for a listing that the store gives as it is.
func List[T, F any](ctx context.Context, db *DB, a engagement.Actor, name string, list func(context.Context, string, F) (engagement.Page[T], error), filter F) (engagement.Page[T], error) {
	return View(ctx, db, a, name, func(e *store.Engagement) (engagement.Page[T], error) { return list(ctx, e.ID, filter) })
}
