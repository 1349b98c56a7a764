package txn

import (
	"context"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/scope"
)

// Resolved returns one of an engagement's scopes as its guards hold it: with failed hosts
// and the addresses of the excluded and gated names shut, and third parties' aliases behind
// the proxy. Whatever answers or plans ahead of a packet judges by this.
func Resolved(ctx context.Context, q store.Queries, e *store.Engagement, sc *scope.Scope) (*scope.Scope, error) {
	rev, err := q.Revision(ctx, e.ID, e.Revision)
	if err != nil {
		return nil, err
	}
	sc = rev.Doc.ByName(sc).ShutHosts(rev.Doc.Shut...)
	names := sc.ExcludedNames()
	if len(names) == 0 {
		return sc, nil
	}
	seen, err := q.ShutAddresses(ctx, e.ID)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if addrs := slices.Concat(seen[name], rev.Doc.Resolved[name]); len(addrs) > 0 {
			sc = sc.ExcludeResolved(name, addrs)
		}
	}
	return sc, nil
}

// MaySend refuses an engagement whose state or window lets nothing out now.
func MaySend(sc *scope.Scope, e *store.Engagement, now time.Time) error {
	if e.State != engagement.Open {
		return NotOpen(e)
	}
	switch window := WindowOf(sc, e, now); {
	case window.Open:
		return nil
	case window.Changes.IsZero():
		return engagement.Refuse(engagement.CodeOutsideWindow, "the window of %s has closed for good; only an amendment opens it again", e.Name)
	default:
		refusal := engagement.Refuse(engagement.CodeOutsideWindow, "the window of %s is closed until %s", e.Name, window.Changes.Format(time.RFC3339))
		return Later(refusal, window.Changes.Sub(now))
	}
}
