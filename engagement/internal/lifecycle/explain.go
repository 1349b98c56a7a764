package lifecycle

import (
	"context"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// Explain says whether a packet to a destination would be let through now. It
// sends nothing, not even a lookup. If both the scope and the engagement's state
// refuse, it gives the scope's reason, which would outlast a resume.
func (s *Lifecycle) Explain(ctx context.Context, a engagement.Actor, name, destination string) (scope.Decision, error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (d scope.Decision, err error) {
		dest, err := scope.ParseDest(destination)
		if err != nil {
			return d, txn.Invalid("%v", err)
		}
		sc, err := s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision)
		if err != nil {
			return d, err
		}
		if sc, err = txn.Resolved(ctx, s.db.Queries, e, sc); err != nil {
			return d, err
		}
		if d, err = s.decide(ctx, e, sc, dest); err != nil || !d.Allowed {
			return d, err
		}
		if err := txn.MaySend(sc, e, txn.Now()); err != nil {
			return scope.Decision{Code: scope.Code(engagement.CodeOf(err)), Reason: "it is in scope, but " + err.Error()}, nil
		}
		return d, nil
	})
}

// decide also refuses a name whose every address was shut when a guest last looked it up.
func (s *Lifecycle) decide(ctx context.Context, e *store.Engagement, sc *scope.Scope, dest scope.Dest) (scope.Decision, error) {
	d := sc.Decide(dest)
	if dest.Name == "" || !d.Allowed || d.Proxy { // for a name behind the proxy, a guest is told the proxy's address
		return d, nil
	}
	addrs, err := s.db.LastAddresses(ctx, e.ID, dest.Name)
	for _, dest.Addr = range addrs {
		if d = sc.Decide(dest); d.Allowed {
			break
		}
		d.Reason = "it last led to " + dest.Addr.String() + ", and " + d.Reason
	}
	return d, err
}
