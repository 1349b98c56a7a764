package results

import (
	"cmp"
	"context"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
)

// isExport reports whether the batch is from engage's own export, brought by a person.
// What a guest leaves is only ever a report: it chooses no ID, status or command.
func (r *reading) isExport() bool {
	return r.source.Run == "" && r.findings.seen[0].Doc.Exported != nil
}

// restoreFindings stores an export's findings as they were, under their first IDs.
// One that the engagement has already stays as it is.
func (r *reading) restoreFindings(ctx context.Context, tx *txn.Tx, known *knownFindings) error {
	var ids []string
	for _, seen := range r.findings.seen {
		if id := seen.Doc.Exported.ID; id != "" {
			ids = append(ids, id)
		}
	}
	held, err := tx.Copies().Held(ctx, tx.Engagement.ID, ids)
	if err != nil {
		return err
	}
	free, err := tx.Copies().NextIDs(ctx, ids)
	if err != nil {
		return err
	}
	sc, err := tx.Scope(ctx)
	if err != nil {
		return err
	}
	var (
		restored  []*inventory.Finding
		sightings []inventory.Sighted
		outside   = OutsideOf(sc)
	)
	for _, seen := range r.findings.seen {
		first := seen.Doc.Exported.ID
		if held[first] != "" || known.byKey[seen.Key] != nil {
			continue
		}
		f := r.restored(seen, cmp.Or(free[first], txn.NewID("find")))
		delete(free, first)
		f.OutOfScope = slices.ContainsFunc(Assets(f.OwnPlaces()), outside)
		restored, sightings = append(restored, f), append(sightings, inventory.Sighted{Key: f.Key, Seen: f.LastSeen, Tool: f.Doc.Tool, Severity: f.Severity})
	}
	if r.result.NewFindings += len(restored); len(restored) == 0 {
		return nil
	}
	if err := tx.SaveReported(ctx, tx.Engagement.ID, restored); err != nil {
		return err
	}
	for _, f := range restored {
		if err := tx.Copies().Restore(ctx, f); err != nil {
			return err
		}
	}
	return tx.AddSightings(ctx, r.source, sightings)
}

func (r *reading) restored(seen sighted, id string) *inventory.Finding {
	e := seen.Doc.Exported
	f := &inventory.Finding{
		ID: id, EngagementID: r.source.EngagementID, Key: seen.Key, Doc: seen.Doc, Severity: seen.Doc.Severity, Rated: e.Rated,
		Status: engagement.FindingStatus(e.Status), Places: e.Places, Recheck: e.Recheck,
		Sighting: engagement.Sighting{FirstSeen: r.when(cmp.Or(e.FirstSeen, seen.FirstSeen)), LastSeen: seen.LastSeen},
	}
	f.Earlier = &engagement.Earlier{From: r.source.Name, At: r.now, Status: f.Status}
	if f.Doc.Tool == "manual" {
		f.AddedBy, f.Places = r.actor.Name, f.OwnPlaces()
	}
	for _, name := range e.Written {
		if f.Written == nil {
			f.Written = map[string]string{}
		}
		f.Written[name] = f.Doc.Field(name)
	}
	return f
}
