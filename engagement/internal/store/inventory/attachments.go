package inventory

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// An Attachment is a row of attachments.
type Attachment struct {
	engagement.Attachment
	EngagementID string
	Finding      string
}

// AddAttachment stores all of an attachment but its bytes.
func (tx Tx) AddAttachment(ctx context.Context, a *Attachment) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO attachments (id, engagement_id, finding, name, caption, type, width, height, size, sha256, actor, created)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		a.ID, a.EngagementID, a.Finding, a.Name, a.Caption, a.Type, a.Width, a.Height, a.Size, a.SHA256, a.Actor, a.Created)
}

// Attachment reads one attachment.
func (q Queries) Attachment(ctx context.Context, id string) (*Attachment, error) {
	return pg.One[Attachment](ctx, q.conn, `SELECT * FROM attachments WHERE id = $1`, id)
}

// SaveCaption stores an attachment's caption.
func (tx Tx) SaveCaption(ctx context.Context, a *Attachment) error {
	return pg.Exec(ctx, tx.conn, `UPDATE attachments SET caption = $2 WHERE id = $1`, a.ID, a.Caption)
}

// DropAttachment removes an attachment and its bytes.
func (tx Tx) DropAttachment(ctx context.Context, a *Attachment) error {
	return pg.Exec(ctx, tx.conn, `WITH bytes AS (DELETE FROM blobs WHERE engagement_id = $1 AND id = $2) DELETE FROM attachments WHERE id = $2`, a.EngagementID, a.ID)
}

// AttachedBytes is how much an engagement's attachments hold.
type AttachedBytes struct{ Total, OnDrafts int64 }

// AttachedBytes sums an engagement's attachments.
func (q Queries) AttachedBytes(ctx context.Context, engagementID string) (*AttachedBytes, error) {
	return pg.One[AttachedBytes](ctx, q.conn, `SELECT coalesce(sum(size), 0)::bigint AS total, coalesce(sum(size) FILTER (WHERE draft), 0)::bigint AS on_drafts
		FROM attachments a JOIN findings f ON f.id = a.finding WHERE a.engagement_id = $1`, engagementID)
}
