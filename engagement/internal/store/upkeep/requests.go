package upkeep

import (
	"context"
	"time"

	"engage/engagement/internal/store/pg"
)

// A Request is a row of requests: a call that carried an idempotency key.
type Request struct {
	ID, Request []byte
	// Attempt names the one try that may act.
	Attempt string
	// Acted says that a transaction of the request has committed.
	Acted bool
	// Abandoned says that the attempt's server has not been heard from for a while.
	Abandoned bool
	Answer    []byte
}

// BeginRequest gives a request to r's attempt, if it is new or was abandoned
// before it acted. It returns the row as it then stands.
func (q Queries) BeginRequest(ctx context.Context, r Request, silence time.Duration) (*Request, error) {
	return pg.One[Request](ctx, q.conn, `INSERT INTO requests AS r (id, request, attempt, created, alive) VALUES ($1, $2, $3, now(), now())
		ON CONFLICT (id) DO UPDATE SET (attempt, alive) = (
			SELECT CASE WHEN free THEN $3 ELSE r.attempt END, CASE WHEN free THEN now() ELSE r.alive END
			FROM (SELECT r.request = $2 AND NOT r.acted AND r.answer IS NULL AND r.alive < now() - $4::interval) t (free))
		RETURNING id, request, attempt, acted, alive < now() - $4::interval AS abandoned, answer`, r.ID, r.Request, r.Attempt, silence)
}

// TouchRequest says that an attempt is still going on.
func (q Queries) TouchRequest(ctx context.Context, r Request) error {
	return pg.Exec(ctx, q.conn, `UPDATE requests SET alive = now() WHERE id = $1 AND attempt = $2`, r.ID, r.Attempt)
}

// ActOnRequest notes, together with the transaction's other writes, that the
// request has had an effect. It returns ErrNotFound if another attempt has taken over.
func (tx Tx) ActOnRequest(ctx context.Context, r Request) error {
	_, err := pg.Scalar[bool](ctx, tx.conn, `UPDATE requests SET acted = true WHERE id = $1 AND attempt = $2 RETURNING acted`, r.ID, r.Attempt)
	return err
}

// AnswerRequest stores the answer that a repeat is to get.
func (q Queries) AnswerRequest(ctx context.Context, r Request) error {
	return pg.Exec(ctx, q.conn, `UPDATE requests SET answer = $3 WHERE id = $1 AND attempt = $2`, r.ID, r.Attempt, r.Answer)
}

// AbandonRequest says that an attempt has ended without an answer.
func (q Queries) AbandonRequest(ctx context.Context, r Request) error {
	return pg.Exec(ctx, q.conn, `UPDATE requests SET alive = '-infinity' WHERE id = $1 AND attempt = $2`, r.ID, r.Attempt)
}

// ReleaseRequest frees a key for a new try.
func (q Queries) ReleaseRequest(ctx context.Context, r Request) error {
	return pg.Exec(ctx, q.conn, `DELETE FROM requests WHERE id = $1 AND attempt = $2`, r.ID, r.Attempt)
}

// ForgetRequests frees the keys that are older than age.
func (q Queries) ForgetRequests(ctx context.Context, age time.Duration) error {
	return pg.Exec(ctx, q.conn, `DELETE FROM requests WHERE created < now() - $1::interval`, age)
}
