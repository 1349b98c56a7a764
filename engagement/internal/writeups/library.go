package writeups

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/results"
	"engage/engagement/internal/txn"
	"engage/findings/library"
)

// Library lists the team's write-ups, and those of engage's own that they do not replace.
func (s *Writeups) Library(ctx context.Context, a engagement.Actor) ([]library.Writeup, error) {
	writes := func(r engagement.Role) bool { return r.Covers(engagement.Agent) }
	if !writes(a.Role) && !slices.ContainsFunc(slices.Collect(maps.Values(a.Roles)), writes) {
		return nil, engagement.Refuse(engagement.CodeForbidden, "this takes the role agent, in any engagement")
	}
	return s.library(ctx)
}

func (s *Writeups) library(ctx context.Context) ([]library.Writeup, error) {
	files, err := s.db.LibraryFiles(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the library: %w", err)
	}
	own, err := library.ParseAll(files)
	return library.WithShipped(own), err
}

func (s *Writeups) writeup(ctx context.Context, name string) (library.Writeup, error) {
	all, err := s.library(ctx)
	if err != nil {
		return library.Writeup{}, err
	}
	w, err := library.Find(all, name)
	if err != nil {
		return w, engagement.Refuse(engagement.CodeNotFound, "%v", err)
	}
	return w, nil
}

// LoadLibrary replaces all of the team's write-ups, or none. Findings keep the words that they have.
func (s *Writeups) LoadLibrary(ctx context.Context, a engagement.Actor, files []library.File) ([]library.Writeup, error) {
	if err := txn.Needs(a, engagement.Operator); err != nil {
		return nil, err
	}
	own, err := library.ParseAll(files)
	if err != nil {
		return nil, txn.Invalid("%v", err)
	}
	hashes := map[string]string{}
	for i, file := range files {
		hashes[own[i].Name] = fmt.Sprintf("%x", sha256.Sum256([]byte(file.Text)))
	}
	return append([]library.Writeup{}, own...), s.db.EditServer(ctx, a, func(tx *txn.Tx) error {
		if err := tx.ReplaceLibrary(ctx, files); err != nil {
			return err
		}
		return tx.Record(ctx, "library.loaded", "", txn.Fields{"writeups": hashes})
	})
}

// ApplyLibrary gives each scanner's finding that one of the team's write-ups covers
// its words and its rating, where no person has given any. It returns those that changed.
func (s *Writeups) ApplyLibrary(ctx context.Context, a engagement.Actor, name string) ([]engagement.Finding, error) {
	e, err := s.db.EngagementFor(ctx, a, engagement.Operator, name)
	if err != nil {
		return nil, err
	}
	all, err := s.library(ctx)
	if err != nil {
		return nil, err
	}
	found, err := s.results.AllFindings(ctx, a, name, engagement.FindingFilter{Status: engagement.StandingStatuses(), BySeverity: true})
	if err != nil {
		return nil, err
	}
	covering := library.Matcher(slices.DeleteFunc(all, func(w library.Writeup) bool { return w.Shipped }))
	changed := []engagement.Finding{}
	for _, f := range found {
		w, covered := covering(f.Finding)
		if !covered || f.AddedBy != "" {
			continue
		}
		// One at a time, since a stop needs the engagement's lock.
		err := results.Edit(ctx, s.db, a, e.ID, func(tx *txn.Tx) error {
			st, err := begin(ctx, tx, f.ID)
			if err != nil {
				return err
			}
			if err := st.fill(w); err != nil || st.empty() {
				return err
			}
			changed = append(changed, st.finding.Public())
			return st.commit(ctx)
		})
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// fill leaves the title and the CVEs, which tell one scanner's finding from the next.
func (st *step) fill(w library.Writeup) error {
	fields := maps.Clone(w.Fields)
	maps.DeleteFunc(fields, func(name, _ string) bool {
		return name == "title" || name == "cves" || st.finding.IsWritten(name) || name == "cvss" && st.finding.Rated
	})
	if !st.finding.Rated {
		st.rate(w.Severity)
	}
	return st.write(fields, nil)
}
