package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"engage/engagement"
	"engage/findings"
)

// An issue is the findings that say the same of different places.
type issue struct {
	engagement.Finding // the first
	number             int
	found              []engagement.Finding
	places             []string
}

func (is issue) anchor() string { return fmt.Sprint("finding-", is.number) }
func (is issue) label() string  { return label(is.number) }

// label gives a dash for a finding that no report has listed.
func label(number int) string {
	if number == 0 {
		return "–"
	}
	return fmt.Sprint("F", number)
}

// ids returns those of its findings, and then of what was merged into them.
func (is issue) ids() []string {
	var own, merged []string
	for _, f := range is.found {
		own, merged = append(own, f.ID), append(merged, f.Merged...)
	}
	return append(own, merged...)
}

// groupIssues groups the findings that stand, the most severe first.
func groupIssues(all []engagement.Finding) (issues []issue) {
	at := map[string]int{}
	for _, f := range all {
		if !f.Status.Stands() {
			continue
		}
		key := fmt.Sprintf("%q", []any{f.Title, f.Severity, f.Description, f.Impact, f.Steps, f.Remediation, f.CVEs, f.CWEs, fmt.Sprint(f.CVSS), f.CVSSVector})
		if _, ok := at[key]; !ok {
			at[key], issues = len(issues), append(issues, issue{Finding: f})
		}
		issues[at[key]].found = append(issues[at[key]].found, f)
	}
	for i := range issues {
		is := &issues[i]
		slices.SortStableFunc(is.found, func(a, b engagement.Finding) int { return compareAssets(a.Asset, b.Asset) })
		for _, f := range is.found {
			is.places = append(is.places, wheres(f)...)
		}
		is.places = distinct(is.places)
	}
	slices.SortStableFunc(issues, func(a, b issue) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), cmp.Compare(b.CVSS, a.CVSS), len(b.found)-len(a.found), cmp.Compare(a.Title, b.Title))
	})
	return issues
}

// numberIssues gives each issue the number that a client already knows it by,
// or else one that no report has used. Where one has become two, the number
// stays with the one that kept the title.
func numberIssues(issues []issue, issued []engagement.IssuedReport) {
	known, highest := map[string]engagement.ReportedFinding{}, 0
	for _, report := range issued {
		for _, f := range report.Findings {
			known[f.ID], highest = f, max(highest, f.Number)
		}
	}
	taken := map[int]bool{}
	for _, renamed := range []bool{false, true} {
		for i := range issues {
			is := &issues[i]
			for _, id := range is.ids() {
				if was, ok := known[id]; ok && is.number == 0 && !taken[was.Number] && (renamed || was.Title == is.Title) {
					is.number, taken[was.Number] = was.Number, true
				}
			}
		}
	}
	for i := range issues {
		if issues[i].number == 0 {
			highest++
			issues[i].number = highest
		}
	}
}

func (c *composer) listed() []engagement.ReportedFinding {
	listed := []engagement.ReportedFinding{}
	for _, is := range c.issues {
		for _, f := range is.found {
			listed = append(listed, engagement.ReportedFinding{ID: f.ID, Number: is.number, Title: f.Title, Severity: f.Severity, Places: wheres(f)})
		}
	}
	return listed
}

func placesOf(f engagement.Finding) []findings.Place {
	if len(f.Places) == 0 {
		return []findings.Place{{Asset: f.Asset, Location: f.Location}}
	}
	return f.Places
}

func wheres(f engagement.Finding) (places []string) {
	for _, p := range placesOf(f) {
		if p.Location != "" && p.Address != "" && !strings.Contains(p.Location, p.Address) {
			places = append(places, p.Location+" ("+p.Address+")")
		} else {
			places = append(places, cmp.Or(p.String(), "no one host"))
		}
	}
	return places
}

// distinct leaves out repeats and the zero value, and keeps the order.
func distinct[T comparable](all []T) (once []T) {
	var zero T
	seen := map[T]bool{zero: true}
	for _, item := range all {
		if !seen[item] {
			seen[item], once = true, append(once, item)
		}
	}
	return once
}
