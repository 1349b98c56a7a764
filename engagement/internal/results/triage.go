package results

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// Limits on what people and agents write.
const (
	maxHistory   = 500
	maxCitations = 64
	maxNote      = 8 << 10
	// maxTriaged bounds how long a triage holds the engagement's lock, for which a stop waits.
	maxTriaged = 500
)

// Cite adds citations to a finding, and returns those that are new.
func Cite(ctx context.Context, tx *txn.Tx, f *inventory.Finding, citations []engagement.Citation) (added []engagement.Citation, err error) {
	for _, c := range citations {
		r, err := runIn(ctx, tx.Queries, tx.Engagement, c.Run)
		if err != nil {
			return nil, err
		}
		c.Run, c.SHA256 = r.ID, ""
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
	f, err := FindingFor(ctx, s.db, a, engagement.Agent, id)
	if err != nil {
		return d, err
	}
	if _, err := s.triage(ctx, a, f.EngagementID, []string{id}, t); err != nil {
		return d, err
	}
	return s.Finding(ctx, a, id)
}

// TriageMany gives one judgement to several findings of an engagement: to all, or
// if one refuses it to none. It returns how many were changed by it.
func (s *Results) TriageMany(ctx context.Context, a engagement.Actor, name string, ids []string, t engagement.Triage) (changed int, err error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Agent, name)
	if err != nil {
		return 0, err
	}
	if ids = slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) == 0 || len(ids) > maxTriaged {
		return 0, txn.Invalid("choose from 1 to %d findings", maxTriaged)
	}
	for _, id := range ids {
		f, err := FindingFor(ctx, s.db, a, engagement.Agent, id)
		if err != nil {
			return 0, err
		}
		if f.EngagementID != e.ID {
			return 0, engagement.Refuse(engagement.CodeNotFound, "%s has no finding %q", e.Name, id)
		}
	}
	return s.triage(ctx, a, e.ID, ids, t)
}

func (s *Results) triage(ctx context.Context, a engagement.Actor, engagementID string, ids []string, t engagement.Triage) (changed int, err error) {
	if t.Status != "" {
		t.Status, err = parseFindingStatus(t.Status)
	}
	if err == nil && t.Severity != "" {
		t.Severity, err = ParseSeverity(t.Severity)
	}
	switch {
	case err != nil:
		return 0, err
	case t.Status == "" && t.Severity == "" && strings.TrimSpace(t.Note) == "" && len(t.Citations) == 0:
		return 0, txn.Invalid("give a status, a severity, a note or a citation")
	}
	err = Edit(ctx, s.db, a, engagementID, func(tx *txn.Tx) (err error) {
		if t.Note, err = CheckNote(ctx, tx, t.Note); err != nil {
			return err
		}
		for _, id := range ids {
			if _, err := HistoryWithRoom(ctx, tx, id); err != nil {
				return err
			}
			entry, err := applyTriage(ctx, tx, id, t)
			if err == nil && entry != nil {
				changed++
				err = RecordStep(ctx, tx, "finding.triaged", id, *entry)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return changed, err
}

// ByPerson reports whether a transaction acts for one who can confirm a draft.
func ByPerson(tx *txn.Tx) bool { return tx.Actor.RoleIn(tx.Engagement.ID).Covers(engagement.Operator) }

// HistoryWithRoom reads a finding's history, and refuses an agent that has filled it.
func HistoryWithRoom(ctx context.Context, tx *txn.Tx, id string) ([]engagement.TriageEntry, error) {
	history, err := tx.History(ctx, id)
	if len(history) >= maxHistory && !ByPerson(tx) {
		return nil, engagement.Refuse(engagement.CodeTooLarge, "%s has been changed %d times, which is the limit for agents", id, len(history))
	}
	return history, err
}

// CheckNote returns an internal note as it is stored.
func CheckNote(ctx context.Context, tx *txn.Tx, note string) (string, error) {
	if len(note) > maxNote {
		return "", txn.Invalid("a note is at most %d KiB", maxNote>>10)
	}
	err := tx.Conceal(ctx, &note)
	return findings.Clean(note), err
}

// RecordStep logs a step of a finding's history. The client reads the log, so it
// says only that there is a note, and holds the hashes of what was written.
func RecordStep(ctx context.Context, tx *txn.Tx, kind, id string, entry engagement.TriageEntry) error {
	logged := struct {
		engagement.Triage
		Noted   bool              `json:"noted,omitempty"`
		Changed map[string]string `json:"changed,omitempty"`
	}{Triage: entry.Triage, Noted: entry.Note != "", Changed: map[string]string{}}
	logged.Note = ""
	for _, c := range entry.Changes {
		logged.Changed[c.Field] = fmt.Sprintf("%x", sha256.Sum256([]byte(c.To)))
	}
	return tx.Record(ctx, kind, id, logged)
}

// applyTriage puts what a checked judgement changes into the finding's history,
// and returns that step; nil if it changes nothing.
func applyTriage(ctx context.Context, tx *txn.Tx, id string, t engagement.Triage) (*engagement.TriageEntry, error) {
	f, err := tx.Finding(ctx, id)
	if err != nil {
		return nil, err
	}
	if f.MergedInto != "" {
		return nil, Merged(f)
	}
	entry := &engagement.TriageEntry{At: tx.Now, Actor: tx.Actor.Name}
	switch {
	case !f.Draft || t.Status == "" || t.Status == engagement.FindingFalsePositive:
	case ByPerson(tx):
		f.Draft, entry.Changes = false, []engagement.FieldChange{{Field: "draft"}}
	case t.Status != engagement.FindingOpen:
		return nil, engagement.Refuse(engagement.CodeForbidden, "%s is a draft, and to confirm it takes the role operator", id)
	}
	if t.Citations, err = Cite(ctx, tx, f, t.Citations); err != nil {
		return nil, err
	}
	if t.Status == f.Status {
		t.Status = ""
	}
	if t.Severity == f.Severity && f.Rated {
		t.Severity = ""
	}
	if t.Note = findings.Clean(t.Note); t.Status == "" && t.Severity == "" && t.Note == "" && len(t.Citations)+len(entry.Changes) == 0 {
		return nil, nil
	}
	f.Status, f.Severity, f.Rated = cmp.Or(t.Status, f.Status), cmp.Or(t.Severity, f.Severity), f.Rated || t.Severity != ""
	entry.Triage = t
	return entry, tx.SaveFinding(ctx, f, *entry)
}

// Merged refuses what only the finding that f was merged into can take.
func Merged(f *inventory.Finding) error {
	return engagement.Refuse(engagement.CodeConflict, "%s was merged into %s; use that one, or split them", f.ID, f.MergedInto)
}
