// Package retests runs findings' checks and judges what they show, repeats runs, and carries
// findings over into a follow-on engagement.
package retests

import (
	"context"
	"fmt"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// A Checker takes callers' orders about checks.
type Checker struct {
	db      *txn.DB
	control *control.Control
	results *results.Results
}

// New returns a Checker that queues its runs with vms.
func New(db *txn.DB, vms *control.Control, found *results.Results) *Checker {
	return &Checker{db, vms, found}
}

// RetestInfo returns a retest, with what its checks have shown so far.
func (s *Checker) RetestInfo(ctx context.Context, a engagement.Actor, id string) (engagement.Retest, error) {
	r, err := txn.Reach(a, engagement.Viewer, "retest", id,
		func() (*inventory.Retest, error) { return s.db.Retests().One(ctx, id) },
		func(r *inventory.Retest) string { return r.EngagementID })
	if err != nil {
		return engagement.Retest{}, err
	}
	err = s.fill(ctx, a.RoleIn(r.EngagementID), &r.Retest)
	return r.Retest, err
}

// Retests lists an engagement's retests.
func (s *Checker) Retests(ctx context.Context, a engagement.Actor, name string, p engagement.Paging) (engagement.Page[engagement.Retest], error) {
	return txn.View(ctx, s.db, a, name, func(e *store.Engagement) (engagement.Page[engagement.Retest], error) {
		page, err := s.db.Retests().List(ctx, e.ID, p)
		for i := 0; i < len(page.Items) && err == nil; i++ {
			err = s.fill(ctx, a.RoleIn(e.ID), &page.Items[i])
		}
		return page, err
	})
}

func (s *Checker) fill(ctx context.Context, reader engagement.Role, r *engagement.Retest) error {
	checks, err := s.db.Retests().Checks(ctx, r.ID, "")
	if err != nil {
		return fmt.Errorf("reading the checks of %s: %w", r.ID, err)
	}
	r.Done, r.Runs = true, []string{}
	for _, c := range checks {
		if r.Done = r.Done && c.Verdict != engagement.Pending; c.Run != "" && !slices.Contains(r.Runs, c.Run) {
			r.Runs = append(r.Runs, c.Run)
		}
	}
	r.Results = sumUp(slices.DeleteFunc(checks, func(c *inventory.Check) bool { return c.Draft && !reader.Covers(engagement.Agent) }))
	return nil
}

// sumUp gives one verdict for each finding, which is fixed only if it is so in every place. A finding's checks are adjacent.
func sumUp(checks []*inventory.Check) []engagement.Retested {
	weight := []findings.Verdict{findings.Fixed, findings.Unverified, findings.Present, engagement.Pending}
	verdicts := []engagement.Retested{}
	for _, c := range checks {
		v := engagement.Retested{
			Finding: c.Finding, FirstID: engagement.FirstID(c.Finding), Title: c.Title, Severity: c.Severity, Asset: c.Asset, Verdict: c.Verdict, Reason: c.Reason, Run: c.Run,
		}
		switch last := len(verdicts) - 1; {
		case last < 0 || verdicts[last].Finding != c.Finding:
			verdicts = append(verdicts, v)
		case slices.Index(weight, v.Verdict) > slices.Index(weight, verdicts[last].Verdict):
			verdicts[last] = v
		}
	}
	return verdicts
}
