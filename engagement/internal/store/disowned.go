package store

import (
	"context"

	"engage/engagement/internal/store/pg"
)

// Disowned is a VM, a run or an approval that has outlived the rights of
// whoever asked for it. Just one of the three IDs is set.
type Disowned struct {
	EngagementID      string
	VM, Run, Approval string
	Reason            string
	// Ordered says that its worker has been told to end it, and Granted that
	// the worker still has authority to send.
	Ordered, Granted bool
}

// Disowned lists all such that have not ended, VMs first.
func (q Queries) Disowned(ctx context.Context) ([]Disowned, error) {
	return pg.Values[Disowned](ctx, q.conn, `SELECT engagement_id, vm, run, approval, reason, ordered,
			EXISTS (SELECT FROM grants g WHERE g.engagement_id = w.engagement_id AND g.worker = w.worker AND g.expires > now()) AS granted
		FROM (SELECT engagement_id, actor_id, id AS vm, '' AS run, '' AS approval, ending <> '' AS ordered, worker FROM vms WHERE ended IS NULL
			UNION ALL SELECT r.engagement_id, r.actor_id, '', r.id, '', r.ending <> '', v.worker FROM runs r JOIN vms v ON v.id = r.vm WHERE r.ended IS NULL
			UNION ALL SELECT engagement_id, actor_id, '', '', id, false, '' FROM approvals WHERE engagement_id IS NOT NULL AND`+liveApproval+`) w,
		LATERAL (SELECT CASE WHEN revoked IS NOT NULL THEN 'its token was revoked' WHEN expires <= now() THEN 'its token expired' END AS reason
				FROM tokens WHERE id = w.actor_id
			UNION ALL SELECT CASE WHEN disabled THEN 'its account was disabled' WHEN role IN ('', 'viewer') AND NOT EXISTS (
					SELECT FROM user_roles r WHERE r.user_id = u.id AND r.engagement_id = w.engagement_id AND r.role <> 'viewer') THEN 'its account lost its role' END
				FROM users u WHERE id = w.actor_id) c
		WHERE reason IS NOT NULL ORDER BY vm DESC`)
}
