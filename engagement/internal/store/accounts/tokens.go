package accounts

import (
	"context"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/pg"
)

// A Token is a row of tokens.
type Token struct {
	engagement.Token
	N    int64
	Hash []byte
	// Person is who the token counts as.
	Person string
	// Issuer is the ID of the token or the account that made it.
	Issuer string
	// EngagementID is nil for a token that holds on the whole server.
	EngagementID *string
}

func (t Token) Listing() (int64, engagement.Token) { return t.N, t.Token }

const selectTokens = `SELECT t.*, coalesce(e.name, '') AS engagement FROM tokens t LEFT JOIN engagements e ON e.id = t.engagement_id `

// AddToken stores a token.
func (tx Tx) AddToken(ctx context.Context, t *Token) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO tokens (id, hash, name, role, engagement_id, budget, created, created_by, expires, person, issuer)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`, t.ID, t.Hash, t.Name, t.Role, t.EngagementID, t.Budget, t.Created, t.CreatedBy, t.Expires, t.Person, t.Issuer)
}

// Token reads a token by its ID.
func (q Queries) Token(ctx context.Context, id string) (*Token, error) {
	return pg.One[Token](ctx, q.conn, selectTokens+`WHERE t.id = $1`, id)
}

// TokenByHash reads the token that has this secret's hash, valid or not.
func (q Queries) TokenByHash(ctx context.Context, hash []byte) (*Token, error) {
	return pg.One[Token](ctx, q.conn, selectTokens+`WHERE t.hash = $1`, hash)
}

// Tokens lists one engagement's tokens, or every token if the ID is empty.
func (q Queries) Tokens(ctx context.Context, engagementID string, f engagement.TextFilter) (engagement.Page[engagement.Token], error) {
	return pg.Page[Token](ctx, q.conn, f.Paging, selectTokens+`WHERE ($1 = '' OR t.engagement_id = $1)
		AND `+pg.Holds("$2", "t.id, t.name, t.role, e.name, t.created_by"), engagementID, f.Text)
}

// TokensOf reads the tokens that an account has made, but for those that are revoked.
func (q Queries) TokensOf(ctx context.Context, issuer string) ([]*Token, error) {
	return pg.Many[Token](ctx, q.conn, selectTokens+`WHERE t.issuer = $1 AND t.revoked IS NULL ORDER BY t.n`, issuer)
}

// LiveTokensOf lists the tokens that an account or a token has made, and that still hold.
func (q Queries) LiveTokensOf(ctx context.Context, issuer string, now time.Time, p engagement.Paging) (engagement.Page[engagement.Token], error) {
	return pg.Page[Token](ctx, q.conn, p, selectTokens+`WHERE t.issuer = $1 AND t.revoked IS NULL AND t.expires > $2`, issuer, now)
}

// LockActor keeps others from spending an actor's budget until the commit.
func (tx Tx) LockActor(ctx context.Context, id string) error {
	return tx.tx.Lock(ctx, id)
}

// RevokeTokens revokes the token with this ID, and all that descend from it.
// It returns those that were not revoked before.
func (tx Tx) RevokeTokens(ctx context.Context, id string, now time.Time) ([]string, error) {
	return pg.Column[string](ctx, tx.conn, `WITH RECURSIVE line AS (SELECT $1::text AS id UNION SELECT t.id FROM tokens t JOIN line ON t.issuer = line.id)
		UPDATE tokens SET revoked = $2 WHERE id IN (SELECT id FROM line) AND revoked IS NULL RETURNING id`, id, now)
}
