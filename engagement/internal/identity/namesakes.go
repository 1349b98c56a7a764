package identity

import (
	"context"
	"errors"
	"fmt"

	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
)

// nameOnRecord marks the name of a token if an account has it too, since runs,
// flows and reports show only names. No name that is chosen holds a parenthesis.
func nameOnRecord(ctx context.Context, q store.Queries, token string) (string, error) {
	_, err := q.UserNamed(ctx, userName(token))
	if errors.Is(err, pg.ErrNotFound) {
		return token, nil
	}
	if err != nil {
		return "", fmt.Errorf("look for an account with the token's name: %w", err)
	}
	return token + " (token)", nil
}
