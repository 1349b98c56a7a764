package server

import (
	"context"
	"net/netip"

	"engage/engagement"
	"engage/engagement/internal/store"
)

// Flows lists what an engagement's VMs sent, or tried to.
func (s *Server) Flows(ctx context.Context, a engagement.Actor, name string, f engagement.FlowFilter) (engagement.Page[engagement.Flow], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (page engagement.Page[engagement.Flow], err error) {
		within, err := parsePrefix(f.Address)
		if err != nil {
			return page, err
		}
		return s.db.Flows(ctx, e.ID, f, within)
	})
}

// parsePrefix reads an address or a prefix. Nothing gives the invalid prefix.
func parsePrefix(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil && text != "" {
		return prefix, engagement.Refuse(engagement.CodeInvalid, "%q is neither an address nor a prefix", text)
	}
	return prefix, nil
}

// Queries lists what an engagement's VMs asked their resolvers.
func (s *Server) Queries(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Query], error) {
	return view(ctx, s, a, name, func(e *store.Engagement) (engagement.Page[engagement.Query], error) {
		return s.db.DNSQueries(ctx, e.ID, p)
	})
}

// verdict says whether the record of an engagement is whole so far.
func (s *Server) verdict(ctx context.Context, engagementID string) (engagement.Verdict, error) {
	verdict, err := s.db.Verdict(ctx, engagementID)
	if err != nil {
		return engagement.Verdict{}, err
	}
	verdict.Gaps, err = s.db.Gaps(ctx, engagementID, clock().Add(-onlineWithin))
	verdict.Result = engagement.InScope
	if len(verdict.Gaps) > 0 || err != nil {
		verdict.Result = engagement.Incomplete
	}
	return *verdict, err
}
