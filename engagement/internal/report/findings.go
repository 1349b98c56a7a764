package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"engage/engagement"
	"engage/findings"
)

// maxEvidenced bounds the places of one issue whose evidence is shown.
const maxEvidenced = 10

// An issue is the findings that say the same of different places.
type issue struct {
	findings.Finding
	number int
	found  []engagement.Finding
}

func (is issue) anchor() string { return fmt.Sprint("finding-", is.number) }

// groupIssues groups the findings that stand, the most severe first.
func groupIssues(all []engagement.Finding) (issues []issue) {
	at := map[string]int{}
	for _, f := range all {
		if !f.Status.Stands() {
			continue
		}
		key := fmt.Sprintf("%q", []any{f.Title, f.Severity, f.Description, f.Remediation, f.CVEs, f.CWEs, fmt.Sprint(f.CVSS)})
		if _, ok := at[key]; !ok {
			at[key], issues = len(issues), append(issues, issue{Finding: f.Normal()})
		}
		issues[at[key]].found = append(issues[at[key]].found, f)
	}
	slices.SortStableFunc(issues, func(a, b issue) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), cmp.Compare(b.CVSS, a.CVSS), len(b.found)-len(a.found), cmp.Compare(a.Title, b.Title))
	})
	for i := range issues {
		issues[i].number = i + 1
		slices.SortStableFunc(issues[i].found, func(a, b engagement.Finding) int { return compareAssets(a.Asset, b.Asset) })
	}
	return issues
}

func where(f engagement.Finding) string {
	if f.Location != "" && f.Address != "" && !strings.Contains(f.Location, f.Address) {
		return f.Location + " (" + f.Address + ")"
	}
	return cmp.Or(f.Location, f.Endpoint(), "no one host")
}

func (c *composer) findings() {
	c.section("Findings")
	if len(c.issues) == 0 {
		c.paragraph("There are no findings to list. That says nothing of what was not tested: see ", span{Text: "Coverage", Link: "#coverage"}, ".")
	} else if slices.ContainsFunc(c.Findings, func(f engagement.Finding) bool { return f.Status == engagement.FindingOpen }) {
		c.paragraph("A finding marked open is as it was reported; one marked confirmed has been checked since. A scanner's severity knows nothing of what the host is for.")
	}
	for _, is := range c.issues {
		c.issue(is)
	}
	settled := slices.DeleteFunc(slices.Clone(c.Findings), func(f engagement.Finding) bool { return f.Status.Stands() })
	if len(settled) > 0 {
		c.add(block{Kind: "h3", Text: text("Fixed or dismissed")})
	}
	table(&c.document, "settled", "Status|Finding|Last note", settled, 0, func(f engagement.Finding) []line {
		return row(tag(f.Status), text(f.Title, " ", muted("("+string(f.Severity)+")"), "\n", code(where(f))), c.Notes[f.ID].Note)
	})
}

func (c *composer) issue(is issue) {
	c.add(block{Kind: "h3", ID: is.anchor(), Class: "issue " + string(is.Severity), Text: text(is.number, ". ", is.Title, " ", tag(is.Severity))})
	if is.Description != "" {
		c.add(block{Kind: "p", Class: "lead", Text: text(is.Description)})
	}
	if is.Remediation != "" {
		c.add(block{Kind: "p", Class: "lead", Text: text(strong("What to do."), " ", is.Remediation)})
	}
	var references line
	for i, url := range is.References {
		if i > 0 {
			references = text(references, "\n")
		}
		references = text(references, span{Text: url, Link: url})
	}
	classes := slices.Concat(is.CVEs, is.CWEs)
	if is.CVSS > 0 {
		classes = append(classes, fmt.Sprintf("CVSS %.1f", is.CVSS))
	}
	c.facts("Classed as", strings.Join(classes, ", "), "References", references)

	for _, f := range is.found[:min(len(is.found), maxEvidenced)] {
		c.place(f)
	}
	if len(is.found) > maxEvidenced {
		c.heading("Also found at")
		table(&c.document, "places", "Place|Status|ID", is.found[maxEvidenced:], 0, func(f engagement.Finding) []line {
			return row(code(where(f)), standing(f), code(f.ID))
		})
	}
}

func standing(f engagement.Finding) line {
	if f.OutOfScope {
		return text(tag(f.Status), " ", tag("outside the scope"))
	}
	return text(tag(f.Status))
}

// place tells how a finding was obtained, and shows its evidence.
func (c *composer) place(f engagement.Finding) {
	c.add(block{Kind: "p", Class: "place", Text: text(code(where(f)), " ", standing(f))})
	how := text("Reported by ", strings.TrimSpace(cmp.Or(f.Tool, "a scanner")+" "+f.Check))
	if f.AddedBy != "" {
		how = text("Written by ", f.AddedBy)
	}
	switch r, ok := c.runs[f.Run]; {
	case f.AddedBy != "":
	case ok && (r.State != engagement.RunFinished || len(r.Conditions) > 0):
		how = text(how, " in ", code(r.ID), " (", Outcome(r), ")")
	case ok:
		how = text(how, " in ", code(r.ID))
	default:
		how = text(how, " in an imported file")
	}
	how = text(how, ", ", minute(f.FirstSeen), " UTC, as ", code(f.ID), ".")
	if f.ReportedSeverity != "" {
		how = text(how, " Rated ", f.ReportedSeverity, " before triage.")
	}
	for _, cited := range f.Citations {
		how = text(how, " See ", code(strings.TrimSpace(cited.Run+" "+cited.Artifact)), ".")
	}
	c.add(block{Kind: "p", Class: "aside how", Text: how})
	if f.Evidence != "" {
		c.add(block{Kind: "pre", Pre: findings.Clean(f.Evidence)})
	}
	if note, ok := c.Notes[f.ID]; ok {
		c.paragraph(strong("Note by "+note.Actor+"."), " ", note.Note)
	}
}
