package writeups

import (
	"context"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/store/inventory"
	"engage/engagement/internal/txn"
	"engage/findings"
	"engage/internal/safe"
)

const maxMerged = 200

// MergeFindings has one finding stand for others too. It keeps its own words, and
// gains their places, evidence and attachments. Nothing of theirs is lost.
func (s *Writeups) MergeFindings(ctx context.Context, a engagement.Actor, id string, req engagement.MergeRequest) (d engagement.FindingDetail, err error) {
	err = s.change(ctx, a, id, func(st *step) error {
		head := st.finding
		if err := mergeable(head); err != nil {
			return err
		}
		var merged []string
		count, highest := len(head.Members), head.Severity
		for _, other := range req.Findings {
			other, err := txn.ExpandIn(ctx, st.tx.Queries, head.EngagementID, other)
			if err != nil {
				return err
			}
			member, err := begin(ctx, st.tx, other)
			if err != nil {
				return err
			}
			m := member.finding
			if m.MergedInto == head.ID {
				continue
			}
			if count += 1 + len(m.Members); count > maxMerged {
				return engagement.Refuse(engagement.CodeTooLarge, "at most %d findings are merged into one", maxMerged)
			}
			if err := member.join(ctx, head); err != nil {
				return err
			}
			if merged = append(merged, m.ID); m.Severity.Rank() > highest.Rank() {
				highest = m.Severity
			}
		}
		if merged == nil {
			return txn.Invalid("name a finding that is not yet merged into %s", id)
		}
		if highest != head.Severity && !head.Rated {
			st.rate(highest)
		}
		st.changed("merged", "", strings.Join(merged, "\n"))
		if err := st.save(ctx); err != nil {
			return err
		}
		return st.tx.Record(ctx, "finding.merged", id, txn.Fields{"findings": merged, "severity": head.Severity})
	})
	if err != nil {
		return d, err
	}
	return s.results.Finding(ctx, a, id)
}

// mergeable refuses a merge that would hide a finding that stands, or show one that does not.
func mergeable(f *inventory.Finding) error {
	switch {
	case f.MergedInto != "":
		return results.Merged(f)
	case !f.Status.Stands():
		return engagement.Refuse(engagement.CodeConflict, "%s is %s, and only findings that stand are merged", f.ID, f.Status)
	}
	return nil
}

// join makes the step's finding a member of head, with all of its own members.
func (st *step) join(ctx context.Context, head *inventory.Finding) error {
	f := st.finding
	if err := mergeable(f); err != nil {
		return err
	}
	switch {
	case f.ID == head.ID:
		return txn.Invalid("%s cannot be merged into itself", f.ID)
	case head.Draft && !f.Draft:
		return engagement.Refuse(engagement.CodeConflict, "%s is a draft, and would keep %s from the report; confirm it first, or merge them the other way", head.ID, f.ID)
	}
	for _, m := range append(f.Members, f) {
		if err := st.reparent(ctx, m, head.ID); err != nil {
			return err
		}
	}
	return nil
}

// reparent merges m into another finding, or with "" into none.
func (st *step) reparent(ctx context.Context, m *inventory.Finding, into string) error {
	member := step{tx: st.tx, finding: m, entry: engagement.TriageEntry{At: st.entry.At, Actor: st.entry.Actor}}
	member.changed("merged_into", m.MergedInto, into)
	m.MergedInto = into
	return member.save(ctx)
}

// SplitFinding takes parts out of a finding, and returns what they became. A finding
// that was merged in comes back whole. Other places go to one new finding with the same words.
func (s *Writeups) SplitFinding(ctx context.Context, a engagement.Actor, id string, req engagement.SplitRequest) (parted []engagement.Finding, err error) {
	err = s.change(ctx, a, id, func(st *step) error {
		members, places, err := partsOf(st.finding, req.Parts)
		if err != nil {
			return err
		}
		var ids []string
		for _, m := range members {
			if err := st.reparent(ctx, m, ""); err != nil {
				return err
			}
			parted, ids = append(parted, m.Public()), append(ids, m.ID)
		}
		twin := copyAt(st.finding, places)
		var targets []string
		for _, p := range places {
			targets = append(targets, p.String())
		}
		if err := st.move(ctx, nil, targets); err != nil {
			return err
		}
		st.changed("split", "", strings.Join(slices.Concat(ids, targets), "\n"))
		// Saved first, since the new finding may take over this one's title and first place.
		if err := st.save(ctx); err != nil {
			return err
		}
		if len(places) > 0 {
			if err := add(ctx, st.tx, twin); err != nil {
				return err
			}
			parted, ids = append(parted, twin.Public()), append(ids, twin.ID)
		}
		return st.tx.Record(ctx, "finding.split", id, txn.Fields{"findings": ids})
	})
	return parted, err
}

// partsOf returns the members and the finding's own places that parts name.
func partsOf(f *inventory.Finding, parts []string) (members []*inventory.Finding, places []findings.Place, err error) {
	if f.MergedInto != "" {
		return nil, nil, results.Merged(f)
	}
	if len(parts) == 0 {
		return nil, nil, txn.Invalid("name a place of %s, or a finding that was merged into it", f.ID)
	}
	for _, part := range parts {
		named := slices.DeleteFunc(slices.Clone(f.Members), func(m *inventory.Finding) bool { return m.ID != part && !isAt(m, part) })
		if len(named) > 0 {
			members = append(members, slices.DeleteFunc(named, func(m *inventory.Finding) bool { return slices.Contains(members, m) })...)
			continue
		}
		i := slices.IndexFunc(f.OwnPlaces(), func(p findings.Place) bool { return p.Is(part) })
		switch {
		case i < 0:
			return nil, nil, txn.Invalid("%.200q is neither a place of %s nor a finding that was merged into it", part, f.ID)
		case f.AddedBy == "" && f.OwnPlaces()[i] == f.Doc.Place():
			return nil, nil, txn.Invalid("%.200q is where %s reported %s, and stays with it; split the others off", part, f.Doc.Tool, f.ID)
		case !slices.Contains(places, f.OwnPlaces()[i]):
			places = append(places, f.OwnPlaces()[i])
		}
	}
	if len(places) > 0 && len(places) == len(f.OwnPlaces()) {
		return nil, nil, txn.Invalid("%s would have no place of its own left; split the others off", f.ID)
	}
	return members, places, nil
}

// copyAt returns a written finding that says the same as f of other places.
func copyAt(f *inventory.Finding, places []findings.Place) *inventory.Finding {
	own := f.Own()
	twin := &inventory.Finding{Places: places, Draft: f.Draft, Status: f.Status, Citations: f.Citations, Recheck: f.Recheck}
	twin.Doc = findings.Finding{Tool: "manual", Severity: f.Severity}
	if len(f.Citations) > 0 {
		twin.Run = f.Citations[0].Run
	}
	for _, name := range findings.Fields {
		text := own.Field(name)
		switch {
		case f.IsWritten(name):
		case name == "evidence": // a scanner's is of its own place
			continue
		case slices.Contains(findings.ProseFields, name): // a scanner's text must not become Markdown
			text = safe.Markdown(text)
		}
		_ = twin.Doc.SetField(name, text) // it was a field before, and escaping stays within the limit
	}
	return twin
}
