package writeups

import (
	"cmp"
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

const maxWrittenFindings = 10_000

// AddFinding stores a finding that a person or an agent wrote. An agent's is a draft.
func (s *Writeups) AddFinding(ctx context.Context, a engagement.Actor, name string, req engagement.FindingRequest) (added engagement.Finding, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return added, err
	}
	edit := asEdit(req)
	fields, severity, err := s.wording(ctx, edit)
	switch {
	case err != nil:
		return added, err
	case severity == "":
		return added, txn.Invalid("give a severity, or a CVSS vector that sets one")
	}
	err = results.Edit(ctx, s.db, a, e.ID, func(tx *txn.Tx) error {
		if err := quote(ctx, tx, req.Requests, fields, ""); err != nil {
			return err
		}
		if err := tx.Conceal(ctx, &fields); err != nil {
			return err
		}
		f := &inventory.Finding{Doc: findings.Finding{Tool: "manual", Severity: severity}, Draft: req.Draft || !results.ByPerson(tx)}
		for _, name := range findings.Fields {
			if err := f.Doc.SetField(name, fields[name]); err != nil {
				return txn.Invalid("%v", err)
			}
		}
		if f.Places, err = withPlaces(ctx, tx, nil, edit.AddTargets); err != nil {
			return err
		}
		if _, err := results.Cite(ctx, tx, f, req.Citations); err != nil {
			return err
		}
		if err := add(ctx, tx, f); err != nil {
			return err
		}
		if err := results.RecordFound(ctx, tx, f); err != nil {
			return err
		}
		added = f.Public()
		noting := step{tx: tx, finding: f, entry: engagement.TriageEntry{At: tx.Now, Actor: a.Name}}
		if noting.entry.Note, err = results.CheckNote(ctx, tx, req.Note); err != nil {
			return err
		}
		return noting.commit(ctx)
	})
	return added, err
}

// asEdit returns what a request gives, as an edit of an empty finding.
func asEdit(req engagement.FindingRequest) engagement.FindingEdit {
	given := findings.Finding{
		Title: req.Title, Description: req.Description, Impact: req.Impact, Steps: req.Steps, Remediation: req.Remediation, Evidence: req.Evidence,
		CVSS: req.CVSS, CVSSVector: req.CVSSVector, CVEs: req.CVEs, CWEs: req.CWEs, References: req.References,
	}
	edit := engagement.FindingEdit{Writeup: req.Writeup, Severity: req.Severity, AddTargets: slices.Clone(req.Targets)}
	if req.Target != "" {
		edit.AddTargets = slices.Insert(edit.AddTargets, 0, req.Target)
	}
	for _, name := range findings.Fields {
		if text := given.Field(name); text != "" {
			edit.SetField(name, text)
		}
	}
	return edit
}

// add stores and logs a written finding, of which f has the words and the places.
func add(ctx context.Context, tx *txn.Tx, f *inventory.Finding) error {
	f.ID, f.EngagementID, f.AddedBy, f.FirstSeen, f.LastSeen = txn.NewID("find"), tx.Engagement.ID, tx.Actor.Name, tx.Now, tx.Now
	f.Doc, f.Severity, f.Status = f.Own(), f.Doc.Severity, cmp.Or(f.Status, engagement.FindingOpen)
	if err := refuseTwin(ctx, tx, f.Doc.Key()); err != nil {
		return err
	}
	if n, err := tx.WrittenFindings(ctx, f.EngagementID); err != nil {
		return err
	} else if n >= maxWrittenFindings {
		return engagement.Refuse(engagement.CodeTooLarge, "%s has %d written findings, which is the limit", tx.Engagement.Name, n)
	}
	if err := flagOutside(ctx, tx, f); err != nil {
		return err
	}
	if err := tx.AddFinding(ctx, f); err != nil {
		return err
	}
	logged := f.Public()
	if f.Draft { // the client reads the log, and nobody has read these words yet
		logged.Description, logged.Impact, logged.Steps, logged.Remediation, logged.Evidence = "", "", "", "", ""
	}
	return tx.Record(ctx, "finding.added", f.ID, logged)
}
