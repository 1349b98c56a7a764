package pg

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"engage/engagement"
)

// The errors that a caller can act on.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	// ErrBadValue is for a value that Postgres cannot hold, such as text with a NUL.
	ErrBadValue = errors.New("a value cannot be stored")
)

// Translate turns Postgres' errors into the store's.
func Translate(err error) error {
	pgErr, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return ErrNotFound
	case pgErr == nil:
		return err
	case pgErr.Code == "53100":
		return ErrFull
	case pgErr.Code == "23505":
		return ErrExists
	case strings.HasPrefix(pgErr.Code, "22"):
		return fmt.Errorf("%w: %s", ErrBadValue, pgErr.Message)
	case pgErr.Code == "42P05", pgErr.Code == "26000":
		return fmt.Errorf("the session with Postgres is shared with others; a pooler such as PgBouncer must pool by session: %w", err)
	case engagement.CodeOf(err) == "" && outdated(err):
		return fmt.Errorf("%w: %w", &engagement.Refusal{Code: engagement.CodeUnavailable, Detail: "a newer server has just changed the database", RetryAfterSeconds: 1}, err)
	// Postgres has ended the session or the transaction, as after a stall, and may be well again by now.
	case engagement.CodeOf(err) == "" && (pgErr.SeverityUnlocalized == "FATAL" || strings.HasPrefix(pgErr.Code, "40")):
		return fmt.Errorf("%w: %w", &engagement.Refusal{Code: engagement.CodeUnavailable, Detail: "Postgres broke the request off", RetryAfterSeconds: 1}, err)
	}
	return err
}
