package store

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// An Approval is a row of approvals.
type Approval struct {
	engagement.Approval
	N int64
	// EngagementID is nil for a start that has not been made.
	EngagementID *string
	// ActorID and Person are those of the one who asked.
	ActorID, Person string
	// Epoch is that of the change which put the grant in force.
	Epoch int64
}

func (a Approval) Listing() (int64, engagement.Approval) { return a.N, a.Approval }

// Realm returns the ID of the approval's engagement, or "" if it has none.
func (a *Approval) Realm() string {
	if a.EngagementID == nil {
		return ""
	}
	return *a.EngagementID
}

// Scope files are large, and are read only for one approval at a time.
const (
	selectApprovals = `SELECT n, id, engagement_id, engagement, kind, summary, target, listener, reason, requested, requested_by,
		actor_id, person, state, ttl_seconds, expires, decided, decided_by, own, note, epoch, ended_by FROM approvals `
	liveApproval = ` state IN ('pending', 'granted') `
)

// startsLock is the key of the advisory lock that stands in for the engagement
// which the approval of a start does not have.
const startsLock = 0x73746172

// LockStarts keeps other writers from the approvals of starts until the commit.
func (tx *Tx) LockStarts(ctx context.Context) error {
	return pg.Exec(ctx, tx.conn, `SELECT pg_advisory_xact_lock($1)`, startsLock)
}

// AddApproval stores a request.
func (tx *Tx) AddApproval(ctx context.Context, a *Approval) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO approvals (id, engagement_id, engagement, kind, summary, target, listener, scope, reason,
			requested, requested_by, actor_id, person, state, ttl_seconds, expires)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`,
		a.ID, a.EngagementID, a.Engagement, a.Kind, a.Summary, a.Target, a.Listener, a.Scope, a.Reason,
		a.Requested, a.RequestedBy, a.ActorID, a.Person, a.State, a.TTLSeconds, a.Expires)
}

// SaveApproval stores the fields that can change. A scope file is dropped once
// nobody can act on it, so that a refused start leaves no client's addresses behind.
func (tx *Tx) SaveApproval(ctx context.Context, a *Approval) error {
	return pg.Exec(ctx, tx.conn, `UPDATE approvals SET engagement_id = $2, state = $3, ttl_seconds = $4, expires = $5, decided = $6, decided_by = $7,
		own = $8, note = $9, epoch = $10, ended_by = $12, scope = CASE WHEN $11 THEN '' ELSE scope END WHERE id = $1`,
		a.ID, a.EngagementID, a.State, a.TTLSeconds, a.Expires, a.Decided, a.DecidedBy, a.Own, a.Note, a.Epoch, a.State.Final(), a.EndedBy)
}

// Approval reads one approval, with its scope file.
func (q Queries) Approval(ctx context.Context, id string) (*Approval, error) {
	return pg.One[Approval](ctx, q.conn, `SELECT * FROM approvals WHERE id = $1`, id)
}

// Approvals lists the approvals of the engagements with the given IDs, or all.
func (q Queries) Approvals(ctx context.Context, all bool, ids []string, f engagement.ApprovalFilter) (engagement.Page[engagement.Approval], error) {
	return pg.Page[Approval](ctx, q.conn, f.Paging, selectApprovals+`WHERE ($1 OR engagement_id = ANY($2)) AND ($3 OR`+liveApproval+`)
		AND `+pg.Holds("$4", "id, engagement, summary, reason, state, requested_by, decided_by, ended_by"), all, ids, f.All, f.Text)
}

// LiveApprovals reads the pending and the granted approvals of a realm.
func (q Queries) LiveApprovals(ctx context.Context, realm string) ([]*Approval, error) {
	return pg.Many[Approval](ctx, q.conn, selectApprovals+`WHERE coalesce(engagement_id, '') = $1 AND`+liveApproval+`ORDER BY n`, realm)
}

// LastDenial reads the newest denial of the same request by the same actor.
func (q Queries) LastDenial(ctx context.Context, like *Approval) (*Approval, error) {
	return pg.One[Approval](ctx, q.conn, selectApprovals+`WHERE coalesce(engagement_id, '') = $1 AND actor_id = $2 AND summary = $3 AND state = 'denied'
		ORDER BY n DESC LIMIT 1`, like.Realm(), like.ActorID, like.Summary)
}

// RealmsDue returns the realms that have a live approval which expires before
// the given time, or whose VM has ended.
func (q Queries) RealmsDue(ctx context.Context, before time.Time) ([]string, error) {
	return pg.Column[string](ctx, q.conn, `SELECT DISTINCT coalesce(engagement_id, '') FROM approvals WHERE`+liveApproval+
		`AND (expires < $1 OR EXISTS (SELECT FROM vms WHERE id = listener->>'vm' AND ended IS NOT NULL))`, before)
}

// ListenersOn reads the listeners that are granted to a worker's VMs, in every engagement.
func (q Queries) ListenersOn(ctx context.Context, worker string) ([]engagement.Listener, error) {
	return pg.Column[engagement.Listener](ctx, q.conn, `SELECT listener FROM approvals JOIN vms ON vms.id = listener->>'vm'
		WHERE approvals.state = 'granted' AND vms.worker = $1 AND vms.ended IS NULL`, worker)
}
