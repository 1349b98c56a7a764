package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store"
	"engage/findings"
)

// Retest judges findings by the reports that later runs left. It marks one
// fixed only if the same check completed against its asset, which answered, in
// a run that nothing disturbed. An import cannot show that, since nobody knows
// what befell its packets.
func (s *Server) Retest(ctx context.Context, a engagement.Actor, name string, req engagement.RetestRequest) ([]engagement.Retested, error) {
	e, err := s.engagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return nil, err
	}
	if len(req.Runs) == 0 {
		return nil, invalid("name a run that repeated the checks")
	}
	earlier, err := s.toRetest(ctx, a, e, req.Findings)
	if err != nil {
		return nil, err
	}
	verdicts, began := make([]engagement.Retested, len(earlier)), map[string]time.Time{}
	// Found again in any run beats fixed, which beats unverified.
	weight := []findings.Verdict{findings.Unverified, findings.Fixed, findings.Present}
	for _, id := range req.Runs {
		r, err := runIn(ctx, s.db.Queries, e, id)
		if err != nil {
			return nil, forCaller(err)
		}
		if !r.State.Final() || r.Started == nil {
			return nil, engagement.Refuse(engagement.CodeConflict, "%s is %s; a retest needs a run that has started and is over", id, r.State)
		}
		began[id] = *r.Started
		results, err := s.judge(ctx, r, earlier)
		if err != nil {
			return nil, err
		}
		for i, f := range earlier {
			v := engagement.Retested{Finding: f.ID, Title: f.Title, Severity: f.Severity, Asset: f.Asset, Verdict: results[i].Verdict, Reason: results[i].Reason, Run: id}
			if outdate(&v, f.LastSeen, began[id]); slices.Index(weight, v.Verdict) >= slices.Index(weight, verdicts[i].Verdict) {
				verdicts[i] = v
			}
		}
	}
	if req.DryRun {
		return verdicts, nil
	}
	for batch := range slices.Chunk(verdicts, batchRecords/5) {
		if err := s.editResults(ctx, a, e.ID, func(ed *edit) error { return ed.markFixed(ctx, batch, began) }); err != nil {
			return nil, err
		}
	}
	return verdicts, nil
}

// outdate keeps an old run from clearing a newer finding.
func outdate(v *engagement.Retested, lastSeen, runBegan time.Time) {
	if v.Verdict == findings.Fixed && !lastSeen.Before(runBegan) {
		v.Verdict, v.Reason = findings.Unverified, "it has been seen since that run began"
	}
}

func (s *Server) toRetest(ctx context.Context, a engagement.Actor, e *store.Engagement, ids []string) (list []engagement.Finding, err error) {
	if len(ids) == 0 {
		return s.allFindings(ctx, a, e.Name, engagement.FindingFilter{Status: []string{"open", "confirmed", "accepted"}, BySeverity: true})
	}
	for _, id := range ids {
		f, err := s.db.Finding(ctx, id)
		if errors.Is(err, store.ErrNotFound) || err == nil && f.EngagementID != e.ID {
			return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no finding %q", e.Name, id)
		} else if err != nil {
			return nil, forCaller(err)
		}
		list = append(list, f.Public())
	}
	return list, nil
}

// judge returns a result for each finding, by one run's reports.
func (s *Server) judge(ctx context.Context, r *store.Run, earlier []engagement.Finding) ([]findings.Result, error) {
	docs := make([]findings.Finding, len(earlier))
	for i, f := range earlier {
		docs[i] = f.Finding
	}
	retest := findings.NewRetest(docs)
	v, err := s.db.VM(ctx, r.VM)
	if err != nil {
		return nil, err
	}
	if reason := doubtOf(r.Run, v); reason != "" {
		retest.Doubt(reason)
	}
	sources, err := s.db.SourcesOfRun(ctx, r.ID)
	for _, source := range sources {
		if err != nil {
			break
		}
		err = inTurn(ctx, parsing, func() (trouble error) {
			_, _ = retest.Read(s.openSource(ctx, source, &trouble)) // it doubts a report that it cannot read
			return trouble
		})
	}
	return retest.Results(), err
}

// doubtOf says why a run's silence about a finding proves nothing, if it does not.
func doubtOf(r engagement.Run, v *store.VM) string {
	var conditions []string
	for _, c := range r.Conditions {
		if c != engagement.OutputWasCut && c != engagement.CaptureWasCut { // its reports are whole all the same
			conditions = append(conditions, string(c))
		}
	}
	switch {
	case r.State != engagement.RunFinished:
		return "the run ended as " + string(r.State)
	case len(conditions) > 0:
		return "the run was disturbed: " + strings.Join(conditions, ", ")
	case r.ExitCode == nil || *r.ExitCode != 0:
		return "the run's command failed"
	case v.Unaccounted > 0 || v.LostBatches > 0:
		return "the record of the run's packets has a gap"
	}
	return ""
}

func (ed *edit) markFixed(ctx context.Context, verdicts []engagement.Retested, began map[string]time.Time) error {
	for i := range verdicts {
		v := &verdicts[i]
		if v.Verdict != findings.Fixed {
			continue
		}
		f, err := ed.Finding(ctx, v.Finding) // as it is now, under the lock
		if err != nil {
			return err
		}
		if outdate(v, f.LastSeen, began[v.Run]); v.Verdict != findings.Fixed || !f.Status.Stands() {
			continue
		}
		err = ed.triage(ctx, f.ID, engagement.Triage{Status: engagement.FindingFixed, Note: fmt.Sprintf("Retested by %s: %s.", v.Run, v.Reason)})
		if err != nil {
			return err
		}
	}
	return nil
}

// Compare returns what is new, gone and the same between two runs or
// engagements. Each is named by a run's ID or an engagement's name.
func (s *Server) Compare(ctx context.Context, a engagement.Actor, earlier, later string) (c engagement.Comparison, err error) {
	var services [2][]engagement.Service
	var found [2][]engagement.Finding
	for i, name := range []string{earlier, later} {
		// What an engagement has fixed or dismissed, it no longer has. A run saw what it saw.
		filter := engagement.FindingFilter{BySeverity: true, Status: []string{"open", "confirmed", "accepted"}}
		r, err := s.runFor(ctx, a, engagement.Viewer, name)
		if err == nil {
			name, filter.Run, filter.Status = r.Engagement, r.ID, nil
		} else if engagement.CodeOf(err) != engagement.CodeNotFound {
			return c, err
		}
		if found[i], err = s.allFindings(ctx, a, name, filter); engagement.CodeOf(err) == engagement.CodeNotFound {
			return c, engagement.Refuse(engagement.CodeNotFound, "there is no run or engagement %q", name)
		} else if err != nil {
			return c, err
		}
		if services[i], err = s.allServices(ctx, a, name, filter.Run); err != nil {
			return c, err
		}
	}
	return engagement.Comparison{Services: findings.Compare(services[0], services[1]), Findings: findings.Compare(found[0], found[1])}, nil
}
