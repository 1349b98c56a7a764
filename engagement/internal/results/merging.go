package results

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// maxResults bounds the tools' results that one finding stands for. Further ones are findings of their own.
const maxResults = 8

// A sighted is a finding as one report shows it.
type sighted = inventory.Seen[findings.Finding]

// knownFindings are those that a batch may be about.
type knownFindings struct {
	byKey  map[string]*inventory.Finding // by the key of each of its results
	byMark map[findings.Mark][]*inventory.Finding
}

func readKnown(ctx context.Context, tx *txn.Tx, batch []sighted) (*knownFindings, error) {
	var keys []string
	var marks []findings.Mark
	for _, seen := range batch {
		keys, marks = append(keys, seen.Key, seen.Doc.FormerKey), append(marks, seen.Doc.Marks()...)
	}
	list, err := tx.FindingsLike(ctx, tx.Engagement.ID, slices.DeleteFunc(keys, func(key string) bool { return key == "" }), marks)
	known := &knownFindings{map[string]*inventory.Finding{}, map[findings.Mark][]*inventory.Finding{}}
	for _, f := range list {
		known.add(f)
	}
	return known, err
}

func (k *knownFindings) add(f *inventory.Finding) {
	k.byKey[f.Key] = f
	for _, c := range f.Results() {
		k.byKey[c.Key] = cmp.Or(k.byKey[c.Key], f)
		for _, mark := range c.Doc.Marks() {
			if !slices.Contains(k.byMark[mark], f) {
				k.byMark[mark] = append(k.byMark[mark], f)
			}
		}
	}
}

// adoptFormer moves the findings that version 0.1 stored to the keys that their
// results have now. One stays where it is if the batch still has its old key.
func (k *knownFindings) adoptFormer(ctx context.Context, tx *txn.Tx, batch *gathered[findings.Finding]) error {
	for _, seen := range batch.seen {
		former := seen.Doc.FormerKey
		f := k.byKey[former]
		if _, stays := batch.at[former]; stays || f == nil || f.Reported != nil || f.AddedBy != "" || k.byKey[seen.Key] != nil {
			continue
		}
		if err := tx.Rekey(ctx, f, seen.Key); err != nil {
			return err
		}
		delete(k.byKey, former)
		k.byKey[seen.Key] = f
	}
	return nil
}

// confirmedBy returns the finding that doc is a second tool's word for, if any.
// A dismissal is of one tool's result, and hides no other's.
func (k *knownFindings) confirmedBy(doc findings.Finding) *inventory.Finding {
	if doc.Suppression != nil {
		return nil
	}
	elsewhere := func(c inventory.ToolResult) bool { return !doc.SameServiceAs(c.Doc) }
	for _, mark := range doc.Marks() {
		for _, f := range k.byMark[mark] {
			if f.AddedBy == "" && f.Status != engagement.FindingFalsePositive && f.Doc.Suppression == nil &&
				len(f.Also) < maxResults-1 && doc.Confirms(f.Doc) && !slices.ContainsFunc(f.Also, elsewhere) {
				return f
			}
		}
	}
	return nil
}

// addResult brings a finding up to date. An older scan adds only to its times.
func addResult(f *inventory.Finding, source *inventory.Source, seen sighted) {
	results := f.Results()
	c := inventory.ToolResult{Key: seen.Key, Source: source.ID, Seen: seen.LastSeen, Doc: seen.Doc}
	switch i := slices.IndexFunc(results, func(old inventory.ToolResult) bool { return old.Key == c.Key }); {
	case i < 0:
		results = append(results, c)
	case results[i].Source == c.Source:
		results[i].Doc, results[i].Seen = results[i].Doc.Merge(c.Doc), slices.MaxFunc([]time.Time{results[i].Seen, c.Seen}, time.Time.Compare)
	case !c.Seen.Before(results[i].Seen):
		results[i] = c
	}
	f.SetResults(results)
	inventory.Widen(&f.Sighting, seen.FirstSeen, seen.LastSeen)
	f.Run = cmp.Or(f.Run, source.Run)
	if f.Places == nil { // a scan says nothing of the places that a person added
		f.OutOfScope = f.OutOfScope && seen.OutOfScope
	}
}

// writeFindings merges the batch into the known findings.
func (r *reading) writeFindings(ctx context.Context, tx *txn.Tx) error {
	if len(r.findings.seen) == 0 {
		return nil
	}
	known, err := readKnown(ctx, tx, r.findings.seen)
	if err != nil {
		return err
	}
	if r.isExport() {
		return r.restoreFindings(ctx, tx, known)
	}
	if err := known.adoptFormer(ctx, tx, &r.findings); err != nil {
		return err
	}
	var changed []*inventory.Finding
	var sightings []inventory.Sighted
	for _, seen := range r.findings.seen {
		f := cmp.Or(known.byKey[seen.Key], known.confirmedBy(seen.Doc))
		switch {
		case f == nil:
			f = r.newFinding(seen)
		case f.AddedBy != "":
			continue // a guest chooses its reports' keys, and must not rewrite what a person wrote
		}
		addResult(f, r.source, seen)
		known.add(f)
		if !slices.Contains(changed, f) {
			changed = append(changed, f)
		}
		sightings = append(sightings, inventory.Sighted{Key: f.Key, Seen: seen.LastSeen, Tool: seen.Doc.Tool, Severity: seen.Doc.Severity})
	}
	if len(changed) == 0 {
		return nil
	}
	if err := tx.SaveReported(ctx, tx.Engagement.ID, changed); err != nil {
		return err
	}
	for _, f := range changed {
		if err := r.settleStatus(ctx, tx, f); err != nil {
			return err
		}
	}
	return tx.AddSightings(ctx, r.source, sightings)
}

func (r *reading) newFinding(seen sighted) *inventory.Finding {
	f := &inventory.Finding{
		ID: txn.NewID("find"), EngagementID: r.source.EngagementID, Key: seen.Key, Doc: seen.Doc, Status: engagement.FindingOpen,
		Sighting: engagement.Sighting{FirstSeen: seen.FirstSeen, LastSeen: seen.LastSeen, OutOfScope: seen.OutOfScope},
	}
	r.result.NewFindings++
	if e, worth := foundEvent(f.ID, r.source.Run, f.Doc); worth {
		r.events = append(r.events, e)
	}
	return f
}

// settleStatus reopens a finding that was seen after it was marked fixed, and
// takes a report's suppression for one that nobody has judged here.
func (r *reading) settleStatus(ctx context.Context, tx *txn.Tx, f *inventory.Finding) error {
	id := cmp.Or(f.MergedInto, f.ID) // merged findings have one status
	suppressed := f.Doc.Suppression != nil && len(f.Also) == 0
	if f.Status != engagement.FindingFixed && (f.Status != engagement.FindingOpen || !suppressed) {
		return nil
	}
	history, err := tx.History(ctx, id)
	if err != nil {
		return err
	}
	from := fmt.Sprintf("%s (%s)", r.source.Name, cmp.Or(r.source.Run, r.source.ID))
	var t engagement.Triage
	switch {
	case f.Status == engagement.FindingFixed && seenSinceFixed(f, history):
		t = engagement.Triage{Status: engagement.FindingOpen, Note: "Seen again, in " + from + "."}
	case suppressed && len(history) == 0:
		t = engagement.Triage{Status: engagement.FindingAccepted, Note: "Suppressed in " + from + ". " + f.Doc.Suppression.Justification}
		if f.Doc.Suppression.FalsePositive {
			t.Status = engagement.FindingFalsePositive
		}
	default:
		return nil
	}
	entry, err := applyTriage(ctx, tx, id, t)
	if err != nil || entry == nil {
		return err
	}
	if entry.Status == engagement.FindingOpen {
		r.result.Reopened++
	}
	r.events = append(r.events, event{"finding.triaged", id, entry.Triage})
	return nil
}

func seenSinceFixed(f *inventory.Finding, history []engagement.TriageEntry) bool {
	return !slices.ContainsFunc(history, func(t engagement.TriageEntry) bool {
		return t.Status == engagement.FindingFixed && t.At.After(f.LastSeen)
	})
}
