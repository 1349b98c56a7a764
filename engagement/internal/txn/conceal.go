package txn

import (
	"context"
	"fmt"

	"engage/engagement/internal/mask"
)

// Conceal redacts the engagement's secrets in the texts that the pointers lead
// to. Call it on all that a caller wrote, before that is stored: the log is for ever.
func (tx *Tx) Conceal(ctx context.Context, pointers ...any) error {
	if tx.Engagement == nil || tx.db.KnownSecrets == nil {
		return nil
	}
	known, err := tx.db.KnownSecrets(ctx, tx.Queries, tx.Engagement.ID)
	if err != nil {
		return fmt.Errorf("reading the secrets to redact: %w", err)
	}
	mask.Texts(known.Words, pointers...)
	return nil
}
