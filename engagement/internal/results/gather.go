package results

import (
	"context"
	"encoding/json"

	"engage/engagement"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// Compare returns what is new, gone and the same between two runs or
// engagements. Each is named by a run's ID or an engagement's name.
func (s *Results) Compare(ctx context.Context, a engagement.Actor, earlier, later string) (c engagement.Comparison, err error) {
	var services [2][]engagement.Service
	var found [2][]engagement.Finding
	for i, name := range []string{earlier, later} {
		// What an engagement has fixed or dismissed, it no longer has. A run saw what it saw.
		filter := engagement.FindingFilter{BySeverity: true, Status: engagement.StandingStatuses()}
		if _, err := s.db.EngagementFor(ctx, a, engagement.Viewer, name); engagement.CodeOf(err) == engagement.CodeNotFound {
			if name, err = txn.ShorthandOf(s.db.Queries).ExpandID(ctx, a, name); err != nil {
				return c, err
			}
		}
		r, err := s.db.RunFor(ctx, a, engagement.Viewer, name)
		if err == nil {
			name, filter.Run, filter.Status = r.Engagement, r.ID, nil
		} else if engagement.CodeOf(err) != engagement.CodeNotFound {
			return c, err
		}
		if found[i], err = s.AllFindings(ctx, a, name, filter); engagement.CodeOf(err) == engagement.CodeNotFound {
			return c, engagement.Refuse(engagement.CodeNotFound, "there is no run or engagement %q", name)
		} else if err != nil {
			return c, err
		}
		if services[i], err = s.AllServices(ctx, a, name, filter.Run); err != nil {
			return c, err
		}
	}
	return engagement.Comparison{Services: findings.Compare(services[0], services[1]), Findings: findings.Compare(found[0], found[1])}, nil
}

// maxGathered bounds the JSON of one listing that is held in memory whole.
const maxGathered = 128 << 20

// Gather reads a whole listing.
func Gather[T any](what string, page func(engagement.Paging) (engagement.Page[T], error)) (all []T, err error) {
	for size, paging := 0, (engagement.Paging{Limit: 2000}); ; {
		p, err := page(paging)
		if err != nil {
			return nil, err
		}
		doc, err := json.Marshal(p.Items)
		if size += len(doc); size > maxGathered {
			return nil, engagement.Refuse(engagement.CodeTooLarge, "the %s take more than %d MiB; ask for fewer, by severity for instance", what, maxGathered>>20)
		}
		if all, paging.Cursor = append(all, p.Items...), p.Next; err != nil || p.Next == "" {
			return all, err
		}
	}
}

// AllFindings is Findings without pages, and without drafts: it is what reports and exports hold.
func (s *Results) AllFindings(ctx context.Context, a engagement.Actor, name string, f engagement.FindingFilter) ([]engagement.Finding, error) {
	return Gather("findings", func(p engagement.Paging) (engagement.Page[engagement.Finding], error) {
		f.Paging, f.Drafts = p, engagement.NoDrafts
		return s.Findings(ctx, a, name, f)
	})
}

// AllServices is Services without pages, for one run if it is named.
func (s *Results) AllServices(ctx context.Context, a engagement.Actor, name, run string) ([]engagement.Service, error) {
	return Gather("services", func(p engagement.Paging) (engagement.Page[engagement.Service], error) {
		return s.Services(ctx, a, name, engagement.AssetFilter{Paging: p, Run: run})
	})
}
