package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/report/document"
)

func (c *composer) findings() {
	if len(c.issues) == 0 {
		c.paragraph("There are no findings to list. That says nothing of ", span{Text: "what was not tested", Link: "#not-tested"}, ".")
	} else if slices.ContainsFunc(c.Findings, func(f engagement.Finding) bool { return f.Status == engagement.FindingOpen }) {
		c.paragraph("A finding marked open is as it was reported; one marked confirmed has been checked since. A scanner's severity knows nothing of what the host is for.")
	}
	for _, is := range c.issues {
		laidOut := document.Finding{Anchor: is.anchor(), Fields: is.fields(), Parts: c.parts(is)}
		c.laidOut = append(c.laidOut, laidOut)
		c.issue(is, laidOut)
	}
	settled := slices.DeleteFunc(slices.Clone(c.Findings), func(f engagement.Finding) bool { return f.Status.Stands() })
	if len(settled) > 0 {
		c.add(block{Kind: document.Heading, Text: text("Fixed or dismissed")})
	}
	table(&c.flow, "settled", "Status|Finding|Place", settled, 0, func(f engagement.Finding) []line {
		return row(tag(f.Status), text(f.Title, " ", muted("("+string(f.Severity)+")")), code(strings.Join(wheres(f), "\n")))
	})
}

func (is issue) fields() map[string]string {
	var statuses, ids []string
	for _, f := range is.found {
		statuses, ids = append(statuses, string(f.Status)), append(ids, engagement.FirstID(f.ID))
	}
	fields := map[string]string{
		"number": is.label(), "title": is.Title, "severity": string(is.Severity), "status": strings.Join(distinct(statuses), ", "), "vector": is.CVSSVector,
		"cves": strings.Join(is.CVEs, ", "), "cwes": strings.Join(is.CWEs, ", "), "places": strings.Join(is.places, ", "), "ids": strings.Join(ids, ", "),
	}
	if is.CVSS > 0 || is.CVSSVector != "" {
		fields["cvss"] = fmt.Sprintf("%.1f", is.CVSS)
	}
	for name, value := range fields {
		fields[name] = clean(value)
	}
	return fields
}

// parts returns the blocks for each of [document.FindingParts].
func (c *composer) parts(is issue) map[string][]block {
	written := func(field, words string) []block {
		if is.IsMarkdown(field) {
			return document.Prose(words)
		}
		if words = strings.TrimSpace(words); words == "" {
			return nil
		}
		return []block{{Kind: document.Paragraph, Text: text(words)}}
	}
	var (
		references flow
		urls       []string
	)
	for _, f := range is.found {
		urls = append(urls, f.References...)
	}
	for _, url := range distinct(urls) {
		references.add(block{Kind: document.Item, Marker: "•", Text: text(document.Link(url))})
	}
	return map[string][]block{
		"description": written("description", is.Description), "impact": written("impact", is.Impact), "steps": written("steps", is.Steps),
		"remedy": written("remediation", is.Remediation), "references": references.blocks, "pictures": c.attachments(is), "evidence": c.evidence(is),
	}
}

func (c *composer) attachments(is issue) []block {
	var pictures, files flow
	for _, f := range is.found {
		for _, a := range f.Attachments {
			if !a.IsPicture() {
				files.aside("In the evidence bundle: ", code(a.Name), strings.TrimSuffix(", "+a.Caption, ", "), " (SHA-256 ", code(a.SHA256), ")")
				continue
			}
			c.figures++
			pictures.add(block{Kind: document.Figure, Picture: c.Pictures[a.SHA256], Text: text(strong(fmt.Sprint("Figure ", c.figures, ".")), " ", cmp.Or(a.Caption, a.Name))})
		}
	}
	return append(pictures.blocks, files.blocks...)
}

func (c *composer) issue(is issue, laidOut document.Finding) {
	c.add(block{Kind: document.Heading, ID: is.anchor(), Class: "issue " + string(is.Severity), Text: text(is.label(), ". ", is.Title, " ", tag(is.Severity))})
	affects := text(code(strings.Join(is.places[:min(len(is.places), maxEvidenced)], "\n")))
	if more := len(is.places) - maxEvidenced; more > 0 {
		affects = text(affects, "\nand ", more, " more, listed below")
	}
	score := text(laidOut.Fields["cvss"])
	if is.CVSSVector != "" {
		score = text(score, " ", muted("("+is.CVSSVector+")"))
	}
	c.facts("Affects", affects, "CVSS", score, "Classed as", strings.Join(slices.Concat(is.CVEs, is.CWEs), ", "))
	for _, part := range []struct {
		title  string
		blocks []block
	}{
		{"Description", laidOut.Parts["description"]},
		{"Impact", laidOut.Parts["impact"]},
		{"Steps to reproduce", laidOut.Parts["steps"]},
		{"Evidence", slices.Concat(laidOut.Parts["pictures"], laidOut.Parts["evidence"])},
		{"What to do", laidOut.Parts["remedy"]},
		{"References", laidOut.Parts["references"]},
	} {
		if len(part.blocks) > 0 {
			c.heading(part.title)
			c.add(part.blocks...)
		}
	}
}
