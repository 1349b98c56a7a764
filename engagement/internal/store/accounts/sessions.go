package accounts

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// A Session is a row of sessions.
type Session struct {
	ID        string
	Hash      []byte
	Link      bool
	UserID    *string
	TokenHash []byte
	LeadsTo   string
	Expires   time.Time
	Source    string
}

// AddSession stores a session, and forgets those that have expired.
func (tx Tx) AddSession(ctx context.Context, s *Session, now time.Time) error {
	return pg.Exec(ctx, tx.conn, `WITH old AS (DELETE FROM sessions WHERE id IN (SELECT id FROM sessions WHERE expires <= $8 FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7, $9)`, s.ID, s.Hash, s.Link, s.UserID, s.TokenHash, s.LeadsTo, s.Expires, now, s.Source)
}

// Session reads a session that has not expired, and is no link.
func (q Queries) Session(ctx context.Context, hash []byte, now time.Time) (*Session, error) {
	return pg.One[Session](ctx, q.conn, `SELECT * FROM sessions WHERE hash = $1 AND NOT link AND expires > $2`, hash, now)
}

// TakeSession deletes a session or a link that has not expired, and returns
// it. Of two who take the same, one gets pg.ErrNotFound.
func (tx Tx) TakeSession(ctx context.Context, hash []byte, link bool, now time.Time) (*Session, error) {
	return pg.One[Session](ctx, tx.conn, `DELETE FROM sessions WHERE hash = $1 AND link = $2 AND expires > $3 RETURNING *`, hash, link, now)
}

// SessionsLike reads the sessions of the user or the token that has this one, the newest first.
func (q Queries) SessionsLike(ctx context.Context, hash []byte, now time.Time) ([]*Session, error) {
	return pg.Many[Session](ctx, q.conn, `SELECT o.* FROM sessions s JOIN sessions o ON o.user_id = s.user_id OR o.token_hash = s.token_hash
		WHERE s.hash = $1 AND NOT s.link AND NOT o.link AND o.expires > $2 ORDER BY o.expires DESC`, hash, now)
}

// EndSessions deletes every session of a user.
func (tx Tx) EndSessions(ctx context.Context, userID string) error {
	return pg.Exec(ctx, tx.conn, `DELETE FROM sessions WHERE user_id = $1`, userID)
}

// SignInAttempts counts recent sign-ins that have not succeeded.
type SignInAttempts struct {
	// OfPair counts those with both the name and the source.
	OfName, OfSource, OfPair int
}

// SignInAttempts forgets the attempts from before a time and counts the rest. Nobody
// else can count until the commit, so parallel guesses cannot outrun a limit.
func (tx Tx) SignInAttempts(ctx context.Context, name []byte, source string, since time.Time) (*SignInAttempts, error) {
	if err := tx.tx.Lock(ctx, "attempts"); err != nil {
		return nil, err
	}
	if err := pg.Exec(ctx, tx.conn, `DELETE FROM sign_in_attempts WHERE at < $1`, since); err != nil {
		return nil, err
	}
	return pg.One[SignInAttempts](ctx, tx.conn, `SELECT count(*) FILTER (WHERE name = $1) AS of_name, count(*) FILTER (WHERE source = $2) AS of_source,
		count(*) FILTER (WHERE name = $1 AND source = $2) AS of_pair FROM sign_in_attempts WHERE name = $1 OR source = $2`, name, source)
}

// LockedNames returns the names that have failed so often since a time, from one source or in all.
func (q Queries) LockedNames(ctx context.Context, since time.Time, perPair, perName int) ([][]byte, error) {
	return pg.Column[[]byte](ctx, q.conn, `SELECT name FROM (SELECT name, count(*) AS n FROM sign_in_attempts WHERE at >= $1 GROUP BY name, source) pairs
		GROUP BY name HAVING max(n) >= $2 OR sum(n) >= $3::bigint`, since, perPair, perName)
}

// AddSignIn counts a sign-in as failed, until ForgetSignIns.
func (tx Tx) AddSignIn(ctx context.Context, name []byte, source string, now time.Time) error {
	return pg.Exec(ctx, tx.conn, `INSERT INTO sign_in_attempts VALUES ($1, $2, $3)`, name, source, now)
}

// ForgetSignIns forgets a name's attempts from one source, or from all if the source is empty.
func (tx Tx) ForgetSignIns(ctx context.Context, name []byte, source string) error {
	return pg.Exec(ctx, tx.conn, `DELETE FROM sign_in_attempts WHERE name = $1 AND $2 IN ('', source)`, name, source)
}
