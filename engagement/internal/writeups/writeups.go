// Package writeups keeps what people and agents write of findings: their words,
// places and attachments, merges and splits, and the library of standard texts.
//
// All of it lies over what scanners report, so no scan replaces it. An agent
// writes only to drafts, which reach a client once a person has confirmed them.
package writeups

import (
	"context"
	"errors"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/control"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/store/pg"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// Writeups changes findings for their writers.
type Writeups struct {
	db      *txn.DB
	control *control.Control
	results *results.Results
}

// New returns the write-ups in db.
func New(db *txn.DB, vms *control.Control, found *results.Results) *Writeups {
	return &Writeups{db, vms, found}
}

// A step is one change to one finding, which becomes an entry of its history.
type step struct {
	tx      *txn.Tx
	finding *inventory.Finding
	history []engagement.TriageEntry
	entry   engagement.TriageEntry
}

// begin reads a finding of the transaction's engagement, as it is under the lock.
func begin(ctx context.Context, tx *txn.Tx, id string) (*step, error) {
	f, err := tx.Finding(ctx, id)
	if errors.Is(err, pg.ErrNotFound) || errors.Is(err, pg.ErrBadValue) || err == nil && f.EngagementID != tx.Engagement.ID {
		return nil, engagement.Refuse(engagement.CodeNotFound, "%s has no finding %.64q", tx.Engagement.Name, id)
	} else if err != nil {
		return nil, err
	}
	history, err := results.HistoryWithRoom(ctx, tx, id)
	return &step{tx, f, history, engagement.TriageEntry{At: tx.Now, Actor: tx.Actor.Name}}, err
}

// change runs f on a finding, for one who may write in its engagement.
func (s *Writeups) change(ctx context.Context, a engagement.Actor, id string, f func(*step) error) error {
	found, err := results.FindingFor(ctx, s.db, a, engagement.Agent, id)
	if err != nil {
		return err
	}
	return results.Edit(ctx, s.db, a, found.EngagementID, func(tx *txn.Tx) error {
		st, err := begin(ctx, tx, id)
		if err != nil {
			return err
		}
		return f(st)
	})
}

func (st *step) changed(field, from, to string) {
	st.entry.Changes = append(st.entry.Changes, engagement.FieldChange{Field: field, From: from, To: to})
}

func (st *step) rate(severity findings.Severity) {
	if f := st.finding; severity != "" && (severity != f.Severity || !f.Rated) {
		f.Severity, f.Rated, st.entry.Severity = severity, true, severity
	}
}

func (st *step) empty() bool {
	return len(st.entry.Changes) == 0 && st.entry.Severity == "" && st.entry.Note == ""
}

// save stores the step. It is the one way in, so it is here that an agent is held to drafts.
func (st *step) save(ctx context.Context) error {
	f := st.finding
	if len(st.entry.Changes) > 0 && !f.Draft && !results.ByPerson(st.tx) {
		return engagement.Refuse(engagement.CodeForbidden, "%s is no draft, so to change it takes the role operator; an agent can add a note", f.ID)
	}
	// A written finding is known by its title and its first place, which may have changed.
	if key := f.Own().Key(); f.AddedBy != "" && key != f.Key {
		if err := refuseTwin(ctx, st.tx, key); err != nil {
			return err
		}
		if err := st.tx.Rekey(ctx, f, key); err != nil {
			return err
		}
	}
	return st.tx.SaveFinding(ctx, f, st.entry)
}

// commit saves the step and logs it, if it changed anything.
func (st *step) commit(ctx context.Context) error {
	if st.empty() {
		return nil
	}
	if err := st.save(ctx); err != nil {
		return err
	}
	return results.RecordStep(ctx, st.tx, "finding.edited", st.finding.ID, st.entry)
}

func refuseTwin(ctx context.Context, tx *txn.Tx, key string) error {
	known, err := tx.FindingWithKey(ctx, tx.Engagement.ID, key)
	if errors.Is(err, pg.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return engagement.Refuse(engagement.CodeExists, "%s has that title and target already; edit that finding instead", known.ID)
}

func oneLine(s string) string { return strings.Join(strings.Fields(findings.Clean(s)), " ") }
