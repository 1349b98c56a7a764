package results

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// Limits on what people and agents write.
const (
	maxWrittenFindings = 10_000
	maxHistory         = 500
	maxCitations       = 64
	maxNote            = 8 << 10
)

// AddFinding stores a finding that a person or an agent wrote.
func (s *Results) AddFinding(ctx context.Context, a engagement.Actor, name string, req engagement.FindingRequest) (added engagement.Finding, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return added, err
	}
	doc, err := writtenFinding(req)
	if err != nil {
		return added, err
	}
	err = s.editResults(ctx, a, e.ID, func(tx *txn.Tx) error {
		if err := tx.Conceal(ctx, &doc); err != nil {
			return err
		}
		if known, err := tx.FindingWithKey(ctx, e.ID, doc.Key()); err == nil {
			return engagement.Refuse(engagement.CodeExists, "%s has that title and target already; add to it with `engage findings triage %[1]s`", known.ID)
		} else if !errors.Is(err, pg.ErrNotFound) {
			return err
		}
		if n, err := tx.WrittenFindings(ctx, e.ID); err != nil {
			return err
		} else if n >= maxWrittenFindings {
			return engagement.Refuse(engagement.CodeTooLarge, "%s has %d written findings, which is the limit", name, n)
		}
		sc, err := tx.Scope(ctx)
		if err != nil {
			return err
		}
		f := newWrittenFinding(tx, doc)
		f.OutOfScope = outsideOf(sc)(doc.Asset)
		if _, err := cite(ctx, tx, f, req.Citations); err != nil {
			return err
		}
		if err := tx.AddFinding(ctx, f); err != nil {
			return err
		}
		added = f.Public()
		if err := tx.Record(ctx, "finding.added", f.ID, added); err != nil {
			return err
		}
		if e, worth := foundEvent(f.ID, f.Run, doc); worth {
			return record(ctx, tx, e)
		}
		return nil
	})
	return added, err
}

func newWrittenFinding(tx *txn.Tx, doc findings.Finding) *inventory.Finding {
	return &inventory.Finding{
		ID: txn.NewID("find"), EngagementID: tx.Engagement.ID, Doc: doc, Severity: doc.Severity, Status: engagement.FindingOpen, AddedBy: tx.Actor.Name,
		Sighting: engagement.Sighting{FirstSeen: tx.Now, LastSeen: tx.Now},
	}
}

// writtenFinding checks a request. What a scanner's report would have had cut
// or dropped is refused, because its writer can mend it.
func writtenFinding(req engagement.FindingRequest) (f findings.Finding, err error) {
	f = findings.Finding{
		Title: oneLine(req.Title), Tool: "manual", Description: req.Description, Remediation: req.Remediation, Evidence: req.Evidence,
		CVSS: req.CVSS, CVEs: req.CVEs, CWEs: req.CWEs, References: req.References,
	}
	if f.Severity, err = ParseSeverity(req.Severity); err != nil {
		return f, err
	}
	if req.Target != "" {
		if f.Asset, f.Location, err = findings.ParseTarget(req.Target); err != nil {
			return f, txn.Invalid("%v", err)
		}
	}
	normal := f.Normal()
	for _, field := range []struct{ name, given, kept, limit string }{
		{"title", f.Title, normal.Title, "from 1 to 300 bytes"},
		{"description", f.Description, normal.Description, "at most 8 KiB"},
		{"remediation", f.Remediation, normal.Remediation, "at most 8 KiB"},
		{"evidence", f.Evidence, normal.Evidence, "at most 16 KiB; cite an artifact for more"},
	} {
		if findings.Clean(field.given) != field.kept {
			return f, txn.Invalid("the %s must be %s", field.name, field.limit)
		}
	}
	for _, list := range []struct {
		given, kept []string
		form        string
	}{
		{f.CVEs, normal.CVEs, "CVE, such as CVE-2014-0160"},
		{f.CWEs, normal.CWEs, "CWE, such as CWE-79"},
		{f.References, normal.References, "http or https URL"},
	} {
		for _, item := range list.given {
			if !slices.ContainsFunc(list.kept, func(kept string) bool { return strings.EqualFold(kept, strings.TrimSpace(item)) }) {
				return f, txn.Invalid("%.100q is no %s", item, list.form)
			}
		}
	}
	if f.CVSS != normal.CVSS {
		return f, txn.Invalid("a CVSS score is from 0 to 10")
	}
	return normal, nil
}

// cite adds citations to a finding, and returns those that are new.
func cite(ctx context.Context, tx *txn.Tx, f *inventory.Finding, citations []engagement.Citation) (added []engagement.Citation, err error) {
	for _, c := range citations {
		r, err := runIn(ctx, tx.Queries, tx.Engagement, c.Run)
		if err != nil {
			return nil, err
		}
		c.SHA256 = ""
		if i := slices.IndexFunc(r.Artifacts, func(a engagement.Artifact) bool { return a.Name == c.Artifact }); i >= 0 {
			c.SHA256 = r.Artifacts[i].SHA256
		} else if c.Artifact != "" {
			return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no artifact %q", r.ID, c.Artifact)
		}
		if !slices.Contains(f.Citations, c) {
			f.Citations, f.Run, added = append(f.Citations, c), cmp.Or(f.Run, c.Run), append(added, c)
		}
		if len(f.Citations) > maxCitations {
			return nil, engagement.Refuse(engagement.CodeTooLarge, "a finding has at most %d citations", maxCitations)
		}
	}
	return added, nil
}

// Triage changes a finding's status or severity, notes something or cites more
// evidence, and keeps that in its history.
func (s *Results) Triage(ctx context.Context, a engagement.Actor, id string, t engagement.Triage) (d engagement.FindingDetail, err error) {
	f, err := s.findingFor(ctx, a, engagement.Agent, id)
	if err == nil && t.Status != "" {
		t.Status, err = parseFindingStatus(t.Status)
	}
	if err == nil && t.Severity != "" {
		t.Severity, err = ParseSeverity(t.Severity)
	}
	switch {
	case err != nil:
		return d, err
	case len(t.Note) > maxNote:
		return d, txn.Invalid("a note is at most %d KiB", maxNote>>10)
	case t.Status == "" && t.Severity == "" && strings.TrimSpace(t.Note) == "" && len(t.Citations) == 0:
		return d, txn.Invalid("give a status, a severity, a note or a citation")
	}
	err = s.editResults(ctx, a, f.EngagementID, func(tx *txn.Tx) error {
		if history, err := tx.History(ctx, id); err != nil {
			return err
		} else if len(history) >= maxHistory && !a.RoleIn(tx.Engagement.ID).Covers(engagement.Operator) {
			return engagement.Refuse(engagement.CodeTooLarge, "%s has been triaged %d times, which is the limit for agents", id, len(history))
		}
		if err := tx.Conceal(ctx, &t.Note); err != nil {
			return err
		}
		return triage(ctx, tx, id, t)
	})
	if err != nil {
		return d, err
	}
	return s.Finding(ctx, a, id)
}

// triage applies a checked judgement, and records it.
func triage(ctx context.Context, tx *txn.Tx, id string, t engagement.Triage) error {
	if changed, err := applyTriage(ctx, tx, id, &t); err != nil || !changed {
		return err
	}
	return tx.Record(ctx, "finding.triaged", id, t)
}

// applyTriage leaves in t, and in the finding's history, only what changed.
func applyTriage(ctx context.Context, tx *txn.Tx, id string, t *engagement.Triage) (changed bool, err error) {
	f, err := tx.Finding(ctx, id)
	if err != nil {
		return false, err
	}
	if t.Citations, err = cite(ctx, tx, f, t.Citations); err != nil {
		return false, err
	}
	if t.Status == f.Status {
		t.Status = ""
	}
	if t.Severity == f.Severity && f.Rated {
		t.Severity = ""
	}
	if t.Note = findings.Clean(t.Note); t.Status == "" && t.Severity == "" && t.Note == "" && len(t.Citations) == 0 {
		return false, nil
	}
	f.Status, f.Severity, f.Rated = cmp.Or(t.Status, f.Status), cmp.Or(t.Severity, f.Severity), f.Rated || t.Severity != ""
	return true, tx.SaveTriage(ctx, f, engagement.TriageEntry{At: tx.Now, Actor: tx.Actor.Name, Triage: *t})
}
