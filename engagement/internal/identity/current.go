package identity

import (
	"context"
	"fmt"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Current returns the holder of a credential as it stands now, or a refusal if
// the credential no longer holds.
func Current(ctx context.Context, q store.Queries, id string) (engagement.Actor, error) {
	if id == owner.ID {
		return owner, nil
	}
	if strings.HasPrefix(id, "tok-") {
		t, err := q.Token(ctx, id)
		if err != nil {
			return engagement.Actor{}, fmt.Errorf("reading the token %s: %w", id, err)
		}
		return holderOf(ctx, q, t)
	}
	u, err := q.User(ctx, id)
	if err != nil {
		return engagement.Actor{}, fmt.Errorf("reading the account %s: %w", id, err)
	}
	if u.Disabled {
		return engagement.Actor{}, engagement.Refuse(engagement.CodeUnauthenticated, "this account is disabled")
	}
	return actorOf(u), nil
}

// Confirm reads the transaction's actor again, and refuses one who no longer
// has the role in its engagement.
func Confirm(ctx context.Context, tx *txn.Tx, role engagement.Role) error {
	a, err := Current(ctx, tx.Queries, tx.Actor.ID)
	if err != nil {
		return err
	}
	if !a.RoleIn(tx.Engagement.ID).Covers(role) {
		return engagement.Refuse(engagement.CodeForbidden, "this takes the role %s, which %s no longer has", role, a.Name)
	}
	tx.Actor = a
	return nil
}
