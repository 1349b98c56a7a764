package writeups

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
	"engage/findings"
)

// EditFinding changes a finding's words, rating or places, and keeps what they were in its history.
func (s *Writeups) EditFinding(ctx context.Context, a engagement.Actor, id string, edit engagement.FindingEdit) (d engagement.FindingDetail, err error) {
	if _, err := results.FindingFor(ctx, s.db, a, engagement.Agent, id); err != nil {
		return d, err
	}
	fields, severity, err := s.wording(ctx, edit)
	if err != nil {
		return d, err
	}
	if edit.IsEmpty() {
		return d, txn.Invalid("give a field to change, or a note")
	}
	err = s.change(ctx, a, id, func(st *step) error {
		if err := quote(ctx, st.tx, edit.Requests, fields, st.finding.Own().Evidence); err != nil {
			return err
		}
		if err := st.tx.Conceal(ctx, &fields); err != nil {
			return err
		}
		if err := st.write(fields, edit.Reset); err != nil {
			return err
		}
		if err := st.move(ctx, edit.AddTargets, edit.RemoveTargets); err != nil {
			return err
		}
		if st.entry.Note, err = results.CheckNote(ctx, st.tx, edit.Note); err != nil {
			return err
		}
		st.rate(severity)
		if edit.Version != nil {
			if err := st.refuseCrossing(*edit.Version); err != nil {
				return err
			}
		}
		return st.commit(ctx)
	})
	if err != nil {
		return d, err
	}
	return s.results.Finding(ctx, a, id)
}

// wording returns the fields that an edit sets, with those of its write-up, and
// the severity that follows. What the edit says itself comes first.
func (s *Writeups) wording(ctx context.Context, edit engagement.FindingEdit) (fields map[string]string, severity findings.Severity, err error) {
	fields = edit.Fields()
	if edit.Severity != "" {
		if severity, err = results.ParseSeverity(edit.Severity); err != nil {
			return nil, "", err
		}
	}
	if text := strings.TrimSpace(fields["cvss"]); text != "" {
		vector, score, err := findings.ParseCVSS(text)
		if err != nil {
			return nil, "", txn.Invalid("%v", err)
		}
		if vector != "" || score > 0 {
			severity = cmp.Or(severity, findings.Rate(score))
		}
	}
	if edit.Writeup == "" {
		return fields, severity, nil
	}
	w, err := s.writeup(ctx, edit.Writeup)
	if err != nil {
		return nil, "", err
	}
	standard := maps.Clone(w.Fields)
	maps.Copy(standard, fields)
	return standard, cmp.Or(severity, w.Severity), nil
}

// write lays fields over what the scanner says, and takes those in reset off again.
func (st *step) write(fields map[string]string, reset []string) error {
	f := st.finding
	before, written := f.Own(), maps.Collect(maps.All(f.Written))
	for _, name := range reset {
		if !slices.Contains(findings.Fields, name) {
			return txn.Invalid("a finding has no field %.40q: use one of %s", name, strings.Join(findings.Fields, ", "))
		}
		delete(written, name)
	}
	var checked findings.Finding
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := checked.SetField(name, fields[name]); err != nil {
			return txn.Invalid("%v", err)
		}
		written[name] = checked.Field(name)
	}
	old := f.Written
	f.Written = written
	after := f.Own()
	for _, name := range findings.Fields {
		_, was := old[name]
		// To write what a scanner says is a change too: the next scan no longer replaces it.
		if _, is := written[name]; before.Field(name) != after.Field(name) || was != is && f.AddedBy == "" {
			st.changed(name, before.Field(name), after.Field(name))
		}
	}
	return nil
}

// refuseCrossing refuses a step that replaces what somebody wrote after the given
// version. It quotes all that was written since, so that the writer can go on from there.
func (st *step) refuseCrossing(version int) error {
	if version < 0 || version > len(st.history) {
		return txn.Invalid("%s has no version %d; it is at %d", st.finding.ID, version, len(st.history))
	}
	theirs := map[string]string{}
	for _, since := range st.history[version:] {
		for _, c := range since.Changes {
			// Places are added and removed one by one, so no edit of them undoes another.
			if slices.Contains(findings.Fields, c.Field) {
				theirs[c.Field] = fmt.Sprintf("%s changed the %s to:\n%s", since.Actor, c.Field, cmp.Or(c.To, "(nothing)"))
			}
		}
		if since.Severity != "" {
			theirs["severity"] = fmt.Sprintf("%s rated it %s.", since.Actor, since.Severity)
		}
	}
	crosses := func(c engagement.FieldChange) bool { return theirs[c.Field] != "" }
	if !slices.ContainsFunc(st.entry.Changes, crosses) && (st.entry.Severity == "" || theirs["severity"] == "") {
		return nil
	}
	return engagement.Refuse(engagement.CodeConflict, "the finding was changed while you wrote, and is now at version %d; nothing was saved.\n\n%s",
		len(st.history), strings.Join(slices.Sorted(maps.Values(theirs)), "\n\n"))
}
