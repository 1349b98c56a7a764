package retests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/recheck"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// maxOutput is how much of each of a check's outputs is read.
const maxOutput = 4 << 20

// Judge returns a task that gives a verdict to each check that has ended. It sends nothing.
func Judge(s *Checker) func(context.Context) error {
	return func(ctx context.Context) error {
		due, err := s.db.Retests().Due(ctx)
		for _, c := range due {
			if failed := s.settle(ctx, c); failed != nil {
				err = errors.Join(err, fmt.Errorf("judging %s: %w", c.Run, failed))
			}
		}
		return err
	}
}

func (s *Checker) settle(ctx context.Context, c *inventory.Check) (err error) {
	if c.Verdict, c.Reason, err = s.judge(ctx, c); err != nil {
		return err
	}
	return results.Edit(ctx, s.db, txn.System, c.EngagementID, func(tx *txn.Tx) error {
		if first, err := tx.Retests().Settle(ctx, c); err != nil || !first {
			return err // another server has judged it
		}
		return conclude(ctx, tx, c.Retest, c.Finding)
	})
}

func (s *Checker) judge(ctx context.Context, c *inventory.Check) (findings.Verdict, string, error) {
	var criteria recheck.Criteria
	if err := json.Unmarshal(c.Criteria, &criteria); err != nil {
		return "", "", err
	}
	r, err := s.db.Run(ctx, c.Run)
	if err != nil {
		return "", "", err
	}
	if r.State != engagement.RunFinished || r.ExitCode == nil {
		return findings.Unverified, "its check ended as " + string(r.State), nil
	}
	if c.Asset.Address+c.Asset.Hostname != "" {
		if reached, err := s.db.Retests().Reached(ctx, r.EngagementID, r.VM, c.Asset); err != nil || !reached {
			return findings.Unverified, "its check did not reach " + c.Asset.Endpoint(), err
		}
	}
	read := s.byOutput
	if criteria.Report != nil {
		read = s.byReport
	}
	verdict, reason, err := read(ctx, r, criteria)
	if err != nil || verdict != findings.Fixed {
		return verdict, reason, err
	}
	v, err := s.db.VM(ctx, r.VM)
	if err != nil {
		return "", "", err
	}
	if doubt := results.Disturbance(r.Run, v); doubt != "" {
		return findings.Unverified, reason + ", but " + doubt, nil
	}
	return verdict, reason, nil
}

func (s *Checker) byOutput(ctx context.Context, r *store.Run, criteria recheck.Criteria) (findings.Verdict, string, error) {
	output, err := io.ReadAll(io.MultiReader(
		s.db.OpenOutput(ctx, r.ID, engagement.Stdout, min(r.StdoutBytes, maxOutput)), strings.NewReader("\n"),
		s.db.OpenOutput(ctx, r.ID, engagement.Stderr, min(r.StderrBytes, maxOutput))))
	if err != nil {
		return "", "", fmt.Errorf("reading its output: %w", err)
	}
	verdict, reason := criteria.Judge(string(output), *r.ExitCode)
	if criteria.Own {
		reason = recheck.Explain(string(output), reason)
	}
	if verdict == findings.Fixed && (max(r.StdoutBytes, r.StderrBytes) > maxOutput || slices.Contains(r.Conditions, engagement.OutputWasCut)) {
		return findings.Unverified, reason + ", but the output is too long to be read whole", nil
	}
	return verdict, reason, nil
}

func (s *Checker) byReport(ctx context.Context, r *store.Run, criteria recheck.Criteria) (findings.Verdict, string, error) {
	reading := criteria.Report.Read()
	whole, err := results.ReadAgain(ctx, s.results, r, reading.Handler())
	found, concluded := reading.Outcome()
	switch check := criteria.Report.Concluded; {
	case err != nil:
		return "", "", err
	case found:
		return findings.Present, r.Argv[0] + " found it again", nil
	case !concluded || !whole || *r.ExitCode != 0:
		return findings.Unverified, "no report shows that " + check + " completed", nil
	default:
		return findings.Fixed, check + " completed and did not find it", nil
	}
}

// conclude logs the verdict on a finding once all of its places have one, and has the finding follow it.
func conclude(ctx context.Context, tx *txn.Tx, retestID, id string) error {
	checks, err := tx.Retests().Checks(ctx, retestID, id)
	if err != nil {
		return err
	}
	v := sumUp(checks)[0]
	if v.Verdict == engagement.Pending {
		return nil
	}
	retest, err := tx.Retests().One(ctx, retestID)
	if err != nil {
		return err
	}
	f, err := tx.Finding(ctx, id)
	if err != nil {
		return err
	}
	if objection := outdated(f, retest, checks); v.Verdict == findings.Fixed && objection != "" {
		v.Verdict, v.Reason = findings.Unverified, v.Reason+", but "+objection
		if err := tx.Retests().Overrule(ctx, retestID, id, v.Reason); err != nil {
			return err
		}
	}
	err = tx.Record(ctx, "finding.checked", id, txn.Fields{"retest": retestID, "verdict": v.Verdict, "reason": v.Reason, "run": v.Run})
	if err != nil || retest.DryRun || f.Draft || f.MergedInto != "" {
		return err
	}
	switch v.Verdict {
	case findings.Present:
		if err := tx.Retests().Seen(ctx, id, v.Run); err != nil || f.Status != engagement.FindingFixed {
			return err
		}
		return results.MarkRetested(ctx, tx, v, engagement.FindingOpen)
	case findings.Fixed:
		if !f.Status.Stands() {
			return nil
		}
		return results.MarkRetested(ctx, tx, v, engagement.FindingFixed)
	}
	return nil
}

// outdated says why checks that were queued a while ago no longer speak for a finding.
func outdated(f *inventory.Finding, retest *inventory.Retest, checks []*inventory.Check) string {
	switch {
	case f.Public().LastSeen.After(retest.Created):
		return "it has been seen since the retest began"
	case len(recheck.Of(f)) > len(checks):
		return "it has gained a place since the retest began"
	}
	return ""
}
