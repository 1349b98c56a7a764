package results

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/engagement/internal/coverage"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/findings/formats"
)

// Retest holds findings against the reports that later runs left. It marks one
// fixed only if the same check completed against its asset, which answered, in
// a run that nothing disturbed. An import cannot show that, since nobody knows
// what happened to its packets.
func (s *Results) Retest(ctx context.Context, a engagement.Actor, name string, req engagement.RetestRequest) ([]engagement.Retested, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return nil, err
	}
	if len(req.Runs) == 0 {
		return nil, txn.Invalid("name a run that repeated the checks")
	}
	whole, err := ToRetest(ctx, s, a, e, req.Findings)
	if err != nil {
		return nil, err
	}
	earlier, err := s.checksOf(ctx, e, whole)
	if err != nil {
		return nil, err
	}
	verdicts, began := make([]engagement.Retested, len(earlier)), map[string]time.Time{}
	// Found again in any run beats fixed, which beats unverified.
	weight := []findings.Verdict{findings.Unverified, findings.Fixed, findings.Present}
	for _, id := range req.Runs {
		r, err := runIn(ctx, s.db.Queries, e, id)
		if err != nil {
			return nil, txn.ForCaller(err)
		}
		if !r.State.Final() || r.Started == nil {
			return nil, engagement.Refuse(engagement.CodeConflict, "%s is %s; a retest needs a run that has started and is over", id, r.State)
		}
		began[r.ID] = *r.Started
		results, err := s.retestBy(ctx, r, earlier)
		if err != nil {
			return nil, err
		}
		answers, err := s.db.Answers(ctx, r.EngagementID, r.Run)
		if err != nil {
			return nil, err
		}
		for i, f := range earlier {
			v := engagement.Retested{Finding: f.ID, Asset: f.Asset, Verdict: results[i].Verdict, Reason: results[i].Reason, Run: id}
			outdate(&v, f.LastSeen, began[id])
			if needAnswer(&v, answers); slices.Index(weight, v.Verdict) >= slices.Index(weight, verdicts[i].Verdict) {
				verdicts[i] = v
			}
		}
	}
	if verdicts = weakest(whole, verdicts); req.DryRun {
		return verdicts, nil
	}
	for batch := range slices.Chunk(verdicts, batchRecords/5) {
		if err := Edit(ctx, s.db, a, e.ID, func(tx *txn.Tx) error { return markFixed(ctx, tx, batch, began) }); err != nil {
			return nil, err
		}
	}
	return verdicts, nil
}

// checksOf gives a finding once for each place that has to be ruled out, as its scanner reported it there.
func (s *Results) checksOf(ctx context.Context, e *store.Engagement, whole []engagement.Finding) (parts []engagement.Finding, err error) {
	edited, err := s.db.EditedFindings(ctx, e.ID)
	checks := map[string][]findings.Finding{}
	for _, f := range edited {
		checks[f.ID] = f.Checks()
	}
	for _, f := range whole {
		if checks[f.ID] == nil {
			parts = append(parts, f)
		}
		for _, check := range checks[f.ID] {
			parts = append(parts, engagement.Finding{ID: f.ID, Finding: check, Sighting: f.Sighting})
		}
	}
	return parts, err
}

// weakest keeps one verdict for each finding, which is fixed only if it is so in every place.
func weakest(whole []engagement.Finding, parts []engagement.Retested) []engagement.Retested {
	weight := []findings.Verdict{"", findings.Fixed, findings.Unverified, findings.Present}
	worst := map[string]engagement.Retested{}
	for _, v := range parts {
		if slices.Index(weight, v.Verdict) > slices.Index(weight, worst[v.Finding].Verdict) {
			worst[v.Finding] = v
		}
	}
	verdicts := make([]engagement.Retested, len(whole))
	for i, f := range whole {
		verdicts[i] = worst[f.ID]
		verdicts[i].FirstID, verdicts[i].Title, verdicts[i].Severity = engagement.FirstID(f.ID), f.Title, f.Severity
	}
	return verdicts
}

// needAnswer keeps a report alone from clearing a finding: any command can leave a file.
// A finding with no host, as in source code, has no service that could answer.
func needAnswer(v *engagement.Retested, answers coverage.Answers) {
	at := v.Asset
	if v.Verdict != findings.Fixed || at.Address+at.Hostname == "" {
		return
	}
	if !answers.From(at.Address, at.Protocol, at.Port) && !answers.From(at.Hostname, at.Protocol, at.Port) {
		v.Verdict, v.Reason = findings.Unverified, "it was not found, but the record of the run's packets holds no answer from "+at.Endpoint()
	}
}

// outdate keeps an old run from clearing a newer finding.
func outdate(v *engagement.Retested, lastSeen, runBegan time.Time) {
	if v.Verdict == findings.Fixed && !lastSeen.Before(runBegan) {
		v.Verdict, v.Reason = findings.Unverified, "it has been seen since that run began"
	}
}

// ToRetest returns the findings with these IDs, or first IDs; with none, all that stand.
func ToRetest(ctx context.Context, s *Results, a engagement.Actor, e *store.Engagement, ids []string) (list []engagement.Finding, err error) {
	if len(ids) == 0 {
		return s.AllFindings(ctx, a, e.Name, engagement.FindingFilter{Status: engagement.StandingStatuses(), BySeverity: true})
	}
	held, err := s.db.Copies().Held(ctx, e.ID, ids)
	if err != nil {
		return nil, txn.ForCaller(err)
	}
	for _, id := range ids {
		whole, err := txn.ExpandIn(ctx, s.db.Queries, e.ID, cmp.Or(held[id], id))
		if err != nil {
			return nil, err
		}
		f, err := s.db.Finding(ctx, whole)
		switch {
		case errors.Is(err, pg.ErrNotFound) || err == nil && f.EngagementID != e.ID:
			return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no finding %q", e.Name, id)
		case err != nil:
			return nil, txn.ForCaller(err)
		case f.MergedInto != "":
			return nil, Merged(f)
		case slices.ContainsFunc(list, func(named engagement.Finding) bool { return named.ID == f.ID }):
			continue
		}
		list = append(list, f.Public())
	}
	return list, nil
}

// retestBy returns a result for each finding, by one run's reports.
func (s *Results) retestBy(ctx context.Context, r *store.Run, earlier []engagement.Finding) ([]findings.Result, error) {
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
	err = s.eachReport(ctx, r, func(read reportReader, covered bool) {
		if covered {
			retest.Doubt("redaction has covered words of its report")
		}
		_, _ = retest.Read(read) // it doubts a report that it cannot read
	})
	return retest.Results(), err
}

type reportReader = func(findings.Handler) (findings.Summary, error)

// eachReport lets take read each report that a run left, and tells it whether redaction has covered words of that.
func (s *Results) eachReport(ctx context.Context, r *store.Run, take func(read reportReader, covered bool)) error {
	sources, err := s.db.SourcesOfRun(ctx, r.ID)
	for i := 0; i < len(sources) && err == nil; i++ {
		err = txn.InTurn(ctx, parsing, func() (trouble error) {
			cover, trouble := s.coverOf(ctx, sources[i])
			take(func(h findings.Handler) (findings.Summary, error) {
				return formats.Read(cover.words.Restore(openSource(ctx, s.db.Queries, sources[i], &trouble)), formats.Origin{Command: r.Argv, File: sources[i].Name}, h)
			}, cover.lost)
			return trouble
		})
	}
	return err
}

// ReadAgain hands over the records of a run's reports, and says whether those were whole.
func ReadAgain(ctx context.Context, s *Results, r *store.Run, h findings.Handler) (bool, error) {
	whole := true
	err := s.eachReport(ctx, r, func(read reportReader, covered bool) {
		summary, err := read(h)
		whole = whole && err == nil && !summary.Partial && !covered
	})
	return whole, err
}

// doubtOf says why a run's silence about a finding proves nothing, if it does not.
func doubtOf(r engagement.Run, v *store.VM) string {
	doubt := Disturbance(r, v)
	if doubt == "" && (r.ExitCode == nil || *r.ExitCode != 0) {
		return "the run's command failed"
	}
	return doubt
}

// Disturbance says what happened to a run that may have hidden a weakness from it, if anything did.
func Disturbance(r engagement.Run, v *store.VM) string {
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
	case v.Unaccounted > 0 || v.LostBatches > 0:
		return "the record of the run's packets has a gap"
	}
	return ""
}

func markFixed(ctx context.Context, tx *txn.Tx, verdicts []engagement.Retested, began map[string]time.Time) error {
	for i := range verdicts {
		v := &verdicts[i]
		if v.Verdict != findings.Fixed {
			continue
		}
		f, err := tx.Finding(ctx, v.Finding) // as it is now, under the lock
		if err != nil {
			return err
		}
		if outdate(v, f.Public().LastSeen, began[v.Run]); v.Verdict != findings.Fixed || !f.Status.Stands() {
			continue
		}
		if err := MarkRetested(ctx, tx, *v, engagement.FindingFixed); err != nil {
			return err
		}
	}
	return nil
}

// MarkRetested gives a finding the status that a verdict calls for.
func MarkRetested(ctx context.Context, tx *txn.Tx, v engagement.Retested, status engagement.FindingStatus) error {
	// These are engage's own words, so the log may hold them.
	t := engagement.Triage{Status: status, Note: fmt.Sprintf("Retested by %s: %s.", v.Run, v.Reason)}
	if _, err := applyTriage(ctx, tx, v.Finding, t); err != nil {
		return err
	}
	return tx.Record(ctx, "finding.triaged", v.Finding, t)
}
