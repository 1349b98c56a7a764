package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"engage/engagement"
	"engage/findings"
)

// A Finding is a row of findings. It has three layers: Doc and Also are what
// scanners say, or its first writer; Written and Places are what people have put
// over that; and Members add their places and evidence.
type Finding struct {
	engagement.Sighting
	N            int64
	ID           string
	EngagementID string `json:"engagement_id"`
	Key          string
	Doc          findings.Finding
	Severity     findings.Severity
	// Rated means that a person chose the severity.
	Rated     bool
	Status    engagement.FindingStatus
	AddedBy   string `json:"added_by"`
	Citations []engagement.Citation
	// Reported is when Doc was seen, and ReportedIn its source. A written finding
	// has neither, nor has one that no report has shown since version 0.1.
	Reported   *time.Time
	ReportedIn string `json:"reported_in"`
	Also       []ToolResult

	// Written holds text by the names in findings.Fields.
	Written map[string]string
	// Places is nil until a person changes where the finding is.
	Places      []findings.Place
	Draft       bool
	MergedInto  string `json:"merged_into"`
	Attachments []engagement.Attachment
	Recheck     *findings.Recheck
	Earlier     *engagement.Earlier
	// Members were merged into this one, and have none of their own.
	Members []*Finding
}

// OwnPlaces returns where the finding is, without its members.
func (f *Finding) OwnPlaces() []findings.Place {
	if f.Places != nil || f.Doc.Place() == (findings.Place{}) {
		return f.Places
	}
	return []findings.Place{f.Doc.Place()}
}

// Own returns what the finding says, without its members.
func (f *Finding) Own() findings.Finding {
	doc := f.Doc
	for _, c := range f.Also {
		heading := strings.TrimSpace(fmt.Sprintf("Also reported by %s (%s, %s): %s %s", c.Doc.Tool, c.Doc.Check, c.Doc.Severity, c.Doc.Title, c.Doc.Location))
		doc.Evidence = strings.TrimSpace(doc.Evidence + "\n\n" + heading + "\n" + c.Doc.Evidence)
	}
	for name, text := range f.Written {
		_ = doc.SetField(name, text) // it was checked when it was written
	}
	if f.Places != nil {
		doc.Asset, doc.Location = findings.Asset{}, ""
	}
	if len(f.Places) > 0 {
		doc.Asset, doc.Location = f.Places[0].Asset, f.Places[0].Location
	}
	return doc
}

// Fields returns each field of Own that is not empty, as text.
func (f *Finding) Fields() map[string]string {
	own, fields := f.Own(), map[string]string{}
	for _, name := range findings.Fields {
		if text := own.Field(name); text != "" {
			fields[name] = text
		}
	}
	return fields
}

// IsWritten reports whether a field holds a person's words, and not a scanner's.
func (f *Finding) IsWritten(field string) bool {
	_, edited := f.Written[field]
	return edited || f.AddedBy != ""
}

// Public returns the finding as callers see it.
func (f Finding) Public() engagement.Finding {
	public := engagement.Finding{
		ID: f.ID, Finding: f.Own(), Sighting: f.Sighting, Status: f.Status, AddedBy: f.AddedBy, Citations: f.Citations,
		Places: f.OwnPlaces(), Attachments: f.Attachments, Draft: f.Draft, MergedInto: f.MergedInto, Recheck: f.Recheck, Earlier: f.Earlier,
	}
	if public.Severity = f.Severity; f.Severity != f.reportedSeverity() {
		public.ReportedSeverity = f.reportedSeverity()
	}
	for _, field := range findings.ProseFields {
		if f.IsWritten(field) {
			public.Markdown = append(public.Markdown, field)
		}
	}
	for _, c := range f.Also {
		public.AlsoReportedBy = union(public.AlsoReportedBy, c.Doc.Tool)
	}
	for _, m := range f.Members {
		absorb(&public, m.Public())
	}
	return public
}

// absorb adds to a finding all of a merged one but its prose.
func absorb(f *engagement.Finding, m engagement.Finding) {
	f.Merged, f.Places = append(f.Merged, m.ID), union(f.Places, m.Places...)
	if len(f.Places) > 0 {
		f.Asset, f.Location = f.Places[0].Asset, f.Places[0].Location
	}
	if m.Evidence != "" {
		f.Evidence = strings.TrimSpace(fmt.Sprintf("%s\n\n%s (%s):\n%s", f.Evidence, m.Title, cmp.Or(m.Place().String(), m.ID), m.Evidence))
	}
	f.CVEs, f.CWEs, f.References = union(f.CVEs, m.CVEs...), union(f.CWEs, m.CWEs...), union(f.References, m.References...)
	f.Citations, f.Attachments = union(f.Citations, m.Citations...), slices.Concat(f.Attachments, m.Attachments)
	if m.AddedBy == "" && m.Tool != f.Tool {
		f.AlsoReportedBy = union(f.AlsoReportedBy, m.Tool)
	}
	f.Run, f.OutOfScope = cmp.Or(f.Run, m.Run), f.OutOfScope || m.OutOfScope
	Widen(&f.Sighting, m.FirstSeen.UTC(), m.LastSeen.UTC())
}

// Widen has a sighting reach from first to last, at least.
func Widen(s *engagement.Sighting, first, last time.Time) {
	if first.Before(s.FirstSeen) {
		s.FirstSeen = first
	}
	if last.After(s.LastSeen) {
		s.LastSeen = last
	}
}

// union leaves list as it is.
func union[T comparable](list []T, more ...T) []T {
	list = slices.Clip(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (f Finding) Listing() (int64, engagement.Finding) { return f.N, f.Public() }

// Checks returns what a retest must rule out for the whole finding to be fixed.
// A place that a person added has no check, which no scanner can repeat.
func (f *Finding) Checks() []findings.Finding {
	checks := []findings.Finding{f.Doc}
	for _, p := range f.Places {
		if p != f.Doc.Place() {
			checks = append(checks, findings.Finding{Asset: p.Asset, Location: p.Location})
		}
	}
	for _, m := range f.Members {
		checks = append(checks, m.Checks()...)
	}
	return checks
}

func (f *Finding) keys() []string {
	keys := []string{f.Key}
	for _, m := range f.Members {
		keys = append(keys, m.Key)
	}
	return keys
}
