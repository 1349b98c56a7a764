package writeups

import (
	"context"
	"strings"

	"engage/engagement/internal/txn"
)

// quote adds recorded requests to the evidence that fields set, or else to what the
// finding has. One that is there already is not added again.
func quote(ctx context.Context, tx *txn.Tx, requests []int64, fields map[string]string, evidence string) error {
	if given, ok := fields["evidence"]; ok {
		evidence = given
	}
	for _, id := range requests {
		r, err := tx.RequestsOf(tx.Engagement.ID).One(ctx, id)
		if err != nil {
			return err
		}
		transcript := r.Transcript()
		if heading, _, _ := strings.Cut(transcript, ", "); !strings.Contains(evidence, heading+", ") {
			evidence = strings.TrimSpace(evidence + "\n\n" + transcript)
		}
		fields["evidence"] = evidence
	}
	return nil
}
