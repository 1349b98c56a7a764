package accounts

import (
	"context"
	"errors"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A Keyring is a row of keyrings.
type Keyring struct {
	EngagementID string
	Sealed       []byte
	Changes      int64
	ToolBytes    int64
	ServiceBytes int64
}

// Keyring reads an engagement's keyring. If it has none, Sealed is nil.
func (q Queries) Keyring(ctx context.Context, engagementID string) (*Keyring, error) {
	k, err := pg.One[Keyring](ctx, q.conn, `SELECT * FROM keyrings WHERE engagement_id = $1`, engagementID)
	if errors.Is(err, pg.ErrNotFound) {
		return &Keyring{EngagementID: engagementID}, nil
	}
	return k, err
}

// AddKeyring stores an engagement's keyring.
func (tx Tx) AddKeyring(ctx context.Context, engagementID string, sealed []byte) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO keyrings (engagement_id, sealed) VALUES ($1, $2)`, engagementID, sealed)
}

// AddAsideBytes adds to what an engagement has exchanged with tool sources and with services.
func (tx Tx) AddAsideBytes(ctx context.Context, engagementID string, tools, services int64) error {
	return pg.Exec(ctx, tx.conn, `UPDATE keyrings SET tool_bytes = tool_bytes + $2, service_bytes = service_bytes + $3 WHERE engagement_id = $1`, engagementID, tools, services)
}

// A Secret is a row of secrets. Sealed is nil if it is minted, or has expired.
type Secret struct {
	engagement.Secret
	N            int64
	EngagementID string
	Sealed       []byte
}

func (s Secret) Listing() (int64, engagement.Secret) { return s.N, s.Secret }

// AddSecret stores a secret whose key is free.
func (tx Tx) AddSecret(ctx context.Context, s *Secret) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO secrets (engagement_id, key, minter, hosts, header, actor, created, expires, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, s.EngagementID, s.Key, s.Minter, s.Hosts, s.Header, s.Actor, s.Created, s.Expires, s.Sealed)
}

// FreeSecret removes the secret with this key, if there is one, and counts a change.
func (tx Tx) FreeSecret(ctx context.Context, engagementID, key string) error {
	return pg.Exec(ctx, tx.conn, `WITH gone AS (DELETE FROM secrets WHERE engagement_id = $1 AND key = $2)
		UPDATE keyrings SET changes = changes + 1 WHERE engagement_id = $1`, engagementID, key)
}

// AllSecrets reads an engagement's secrets.
func (q Queries) AllSecrets(ctx context.Context, engagementID string) ([]*Secret, error) {
	return pg.Many[Secret](ctx, q.conn, `SELECT * FROM secrets WHERE engagement_id = $1 ORDER BY n`, engagementID)
}

// Secrets lists an engagement's secrets.
func (q Queries) Secrets(ctx context.Context, engagementID string, f engagement.TextFilter) (engagement.Page[engagement.Secret], error) {
	return pg.Page[Secret](ctx, q.conn, f.Paging, `SELECT * FROM secrets WHERE engagement_id = $1
		AND `+pg.Holds("$2", "key, minter, array_to_string(hosts, ' '), header, actor"), engagementID, f.Text)
}

// An Issued is a row of issued_secrets.
type Issued struct {
	N            int64
	EngagementID string
	VM, Run, Key string
	// Secret is the N of the secret that it came from.
	Secret   int64
	Brokered bool
	Sealed   []byte
}

// AddIssued stores what a VM is given. It reports false if the VM has it already.
func (tx Tx) AddIssued(ctx context.Context, i *Issued) (bool, error) {
	added, err := pg.Column[int64](ctx, tx.conn, `INSERT INTO issued_secrets (engagement_id, vm, run, key, secret, brokered, sealed)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING n`, i.EngagementID, i.VM, i.Run, i.Key, i.Secret, i.Brokered, i.Sealed)
	return len(added) > 0, err
}

// IssuedTo reads what a VM and its ancestors were given, the oldest first.
func (q Queries) IssuedTo(ctx context.Context, vm string) ([]*Issued, error) {
	return pg.Many[Issued](ctx, q.conn, `WITH RECURSIVE line AS (
			SELECT id, snapshot FROM vms WHERE id = $1
			UNION SELECT v.id, v.snapshot FROM line JOIN snapshots s ON s.id = line.snapshot JOIN vms v ON v.id = s.vm)
		SELECT i.* FROM issued_secrets i JOIN line ON line.id = i.vm ORDER BY n`, vm)
}

// AllIssued reads what an engagement's VMs were given, and may still hold.
func (q Queries) AllIssued(ctx context.Context, engagementID string) ([]*Issued, error) {
	return pg.Many[Issued](ctx, q.conn, `SELECT * FROM issued_secrets WHERE engagement_id = $1`, engagementID)
}

// EraseSpentSecrets erases the values of secrets that have expired, and what was
// given to VMs that have ended and of which no snapshot was ever taken.
func (q Queries) EraseSpentSecrets(ctx context.Context) error {
	return pg.Exec(ctx, q.conn, `WITH expired AS (UPDATE secrets SET sealed = NULL WHERE sealed IS NOT NULL AND expires <= now())
		DELETE FROM issued_secrets i USING vms v WHERE v.id = i.vm AND v.state = 'ended' AND NOT EXISTS (SELECT FROM snapshots WHERE vm = v.id)`)
}

// DestroySecrets removes an engagement's secrets, and its keys.
func (tx Tx) DestroySecrets(ctx context.Context, engagementID string) error {
	return pg.Exec(ctx, tx.conn, `WITH a AS (DELETE FROM secrets WHERE engagement_id = $1), b AS (DELETE FROM issued_secrets WHERE engagement_id = $1)
		DELETE FROM keyrings WHERE engagement_id = $1`, engagementID)
}
