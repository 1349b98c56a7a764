package intake

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/fleet"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
)

// Verdict says whether an engagement has stayed in scope so far, and whether its record is whole.
func Verdict(ctx context.Context, q store.Queries, engagementID string) (engagement.Verdict, error) {
	v, err := q.Verdict(ctx, engagementID)
	if err == nil {
		v.Gaps, err = q.Gaps(ctx, engagementID, txn.Now().Add(-fleet.OnlineWithin))
	}
	if err == nil {
		v.Violations, v.Breaches, err = q.Violations(ctx, engagementID)
	}
	if err != nil {
		return engagement.Verdict{}, err
	}
	v.Result = ledger.ResultOf(*v)
	return *v, nil
}
