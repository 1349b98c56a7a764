package server

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/ledger"
	"engage/engagement/internal/store"
)

// verdictOf says whether an engagement has stayed in scope so far, and whether its record is whole.
func verdictOf(ctx context.Context, q store.Queries, engagementID string) (engagement.Verdict, error) {
	v, err := q.Verdict(ctx, engagementID)
	if err == nil {
		v.Gaps, err = q.Gaps(ctx, engagementID, clock().Add(-onlineWithin))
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
