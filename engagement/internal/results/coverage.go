package results

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strconv"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store"
	"engage/engagement/internal/txn"
	"engage/scope"
)

// disturbing are the conditions under which a probe that the scope allows may
// have gone unanswered for a reason of ours.
var disturbing = []engagement.Condition{
	engagement.WasThrottled, engagement.WasShut, engagement.WasPaused, engagement.UplinkWasDown, engagement.WorkerRestart,
}

// Coverage says what of the scope in force was tested, cut short, blocked or never touched.
func (s *Results) Coverage(ctx context.Context, a engagement.Actor, name string) (engagement.Coverage, error) {
	return txn.ViewAtOneMoment(ctx, s.db, a, name, func(ctx context.Context, e *store.Engagement) (c engagement.Coverage, err error) {
		sc, record, replaced, err := s.testing(ctx, e)
		if err != nil {
			return c, err
		}
		c = coverage.Of(sc, record, replaced...)
		c.Revision = e.Revision
		c.Shut, err = s.db.Shutdowns(ctx, e.ID)
		return c, err
	})
}

// Tried lists the coverage of each address and name that was tried, of which
// Coverage has the first thousand. A host, if not empty, is an address, a prefix or a name.
func (s *Results) Tried(ctx context.Context, a engagement.Actor, name, host string, p engagement.Paging) (engagement.Page[engagement.HostCoverage], error) {
	return txn.ViewAtOneMoment(ctx, s.db, a, name, func(ctx context.Context, e *store.Engagement) (page engagement.Page[engagement.HostCoverage], err error) {
		at, err := parsePlace(host)
		if err != nil {
			return page, err
		}
		skip, err := strconv.ParseUint(cmp.Or(p.Cursor, "0"), 10, 31)
		if err != nil {
			return page, txn.Invalid("%q is no cursor; pass the next field of the page before", p.Cursor)
		}
		sc, record, replaced, err := s.testing(ctx, e)
		if err != nil {
			return page, err
		}
		wanted := func(tried string) bool {
			addr, _ := netip.ParseAddr(tried) // no prefix holds a name's zero address
			return host == "" || tried == at.Name || at.Within.Contains(addr)
		}
		var more bool
		if page.Items, more = coverage.Tried(sc, record, replaced, wanted, int(skip), cmp.Or(max(p.Limit, 0), 100)); more {
			page.Next = strconv.Itoa(int(skip) + len(page.Items))
		}
		return page, nil
	})
}

// testing reads what coverage is worked out from.
func (s *Results) testing(ctx context.Context, e *store.Engagement) (sc *scope.Scope, record coverage.Record, replaced []*scope.Scope, err error) {
	if sc, err = s.db.ScopeAt(ctx, s.db.Queries, e.ID, e.Revision); err != nil {
		return nil, record, nil, err
	}
	if replaced, err = s.replacedScopes(ctx, e); err != nil {
		return nil, record, nil, err
	}
	record, err = s.db.Testing(ctx, e.ID, disturbing)
	return sc, record, replaced, err
}

func (s *Results) replacedScopes(ctx context.Context, e *store.Engagement) ([]*scope.Scope, error) {
	revisions, err := s.db.ReplacedFiles(ctx, e.ID, e.Revision)
	if err != nil {
		return nil, fmt.Errorf("list the earlier scope files: %w", err)
	}
	scopes := make([]*scope.Scope, len(revisions))
	for i, rev := range revisions {
		if scopes[i], err = s.db.FileOf(ctx, s.db.Queries, rev); err != nil {
			return nil, fmt.Errorf("read revision %d: %w", rev.Number, err)
		}
	}
	return scopes, nil
}
