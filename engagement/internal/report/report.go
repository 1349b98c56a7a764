// Package report composes an engagement's report for its client. It is pure.
//
// A report is first a [document.Document], which each of [Write]'s formats is made
// from. A section is a file of its own, and a line in Compose. Nearly all of its
// text comes from targets, guests and agents, so no section writes markup.
package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"engage/attacktree"
	"engage/engagement"
	"engage/engagement/health"
	"engage/engagement/internal/report/document"
	"engage/engagement/internal/report/docx"
	"engage/engagement/internal/report/pdf"
	"engage/findings"
	"engage/scope"
)

// Input is all that a report tells of.
type Input struct {
	Generated time.Time
	Author    string
	// Version is 0 for a draft.
	Version int
	// Issued holds the earlier reports, the oldest first, and Since the one that this retests.
	Issued []engagement.IssuedReport
	Since  *engagement.IssuedReport
	Texts  engagement.ReportTexts
	// MinSeverity is the least that Findings holds. Status counts the rest too.
	MinSeverity findings.Severity

	Status     engagement.Status
	Checkpoint engagement.Checkpoint
	Key        engagement.EvidenceKey
	Scope      *scope.Scope
	Revisions  []engagement.Revision
	Coverage   engagement.Coverage
	Health     health.Overview
	Findings   []engagement.Finding
	// Pictures has the findings' pictures by their SHA-256, for a format that shows them.
	Pictures map[string]*document.Picture
	// Exchanges has the packets for those of [Input.Contacts] that have any.
	Exchanges map[engagement.Contact]engagement.Exchange
	Services  []engagement.Service
	Sources   []engagement.Source
	Cleanups  []engagement.Cleanup
	Approvals []engagement.Approval
	Runs      []engagement.Run
	Tree      *attacktree.Tree
	// Requests has the sum for the targets, and one for each service.
	Requests []engagement.RequestSum
	// SentFrom holds the addresses that the targets saw.
	SentFrom []netip.Addr
}

// A composer turns an input into a document.
type composer struct {
	*Input
	flow
	issues []issue
	runs   map[string]engagement.Run
	// before is nil unless this is the report of a retest.
	before *baseline
	// laidOut has the issues as a template gets them.
	laidOut []document.Finding
	figures int
}

// Compose returns the report, and the findings that it lists with their numbers.
func Compose(in *Input) (*document.Document, []engagement.ReportedFinding, error) {
	c := &composer{Input: in, issues: groupIssues(in.Findings), runs: map[string]engagement.Run{}}
	numberIssues(c.issues, append([]engagement.IssuedReport{{Findings: numberedEarlier(in.Findings)}}, in.Issued...))
	c.before = c.baseline()
	for _, r := range in.Runs {
		c.runs[r.ID] = r
	}
	d := c.begin()
	var (
		err        error
		appendices rune
	)
	for _, s := range []struct {
		name, title       string
		write             func()
		newPage, appendix bool
	}{
		{name: "summary", title: "Summary", write: c.summary, newPage: true},
		{name: "retest", title: "Retest", write: c.retest},
		{name: "method", title: "Method", write: c.method},
		{name: "scope", title: "Scope", write: c.scope},
		{name: "findings", title: "Findings", write: c.findings},
		{name: "not_tested", title: "What was not tested", write: c.notTested},
		{name: "health", title: "Health after the test", write: c.health},
		{name: "clean_up", title: "Clean-up", write: c.cleanups},
		{name: "verdict", title: "Verdict", write: c.verdict, newPage: true, appendix: true},
		{name: "coverage", title: "Coverage", write: c.coverage, appendix: true},
		{name: "services", title: "Services", write: c.services, appendix: true},
		{name: "attack_tree", title: "Attack tree", write: func() { err = c.tree() }, appendix: true},
		{name: "activity", title: "Activity", write: c.activity, appendix: true},
	} {
		if s.write(); err != nil {
			return nil, nil, fmt.Errorf("composing the section %s: %w", s.name, err)
		}
		if s.appendix && len(c.blocks) > 0 {
			s.title = fmt.Sprintf("Appendix %c: %s", 'A'+appendices, s.title)
			appendices++
		}
		d.Sections = append(d.Sections, document.Section{Name: s.name, Title: s.title, NewPage: s.newPage, Blocks: c.take()})
	}
	d.Findings, d.Sheets = c.laidOut, append(c.sheets(), healthSheets(in.Health)...)
	return d, c.listed(), nil
}

// begin returns the document with its cover.
func (c *composer) begin() *document.Document {
	d := &document.Document{Title: "Penetration test report", Client: clean(cmp.Or(c.Status.Client, c.Status.Name)), Status: "DRAFT", Draft: c.Version == 0, Made: c.Generated}
	version := "draft"
	if !d.Draft {
		version = strconv.Itoa(c.Version)
		d.Status = "Version " + version
	}
	if c.before != nil {
		d.Title = "Retest report"
	}
	c.cover()
	d.Cover = c.take()[0]
	d.Fields = map[string]string{
		"title": d.Title, "client": d.Client, "status": d.Status, "version": version, "date": day(c.Generated), "author": clean(c.Author),
		"engagement": clean(c.Status.Name), "reference": clean(c.Status.Reference), "objective": clean(c.Status.Objective), "period": c.period(),
	}
	total := 0
	for _, severity := range severities {
		n := c.Status.Findings[string(severity)]
		d.Fields["count."+string(severity)], total = strconv.Itoa(n), total+n
	}
	d.Fields["count.all"] = strconv.Itoa(total)
	return d
}

// Write returns a document in one of [engagement.ReportFormats]. A template is for DOCX, and may be nil.
func Write(d *document.Document, format string, template []byte) ([]byte, error) {
	switch format {
	case "html":
		return document.HTML(d)
	case "markdown":
		return document.Markdown(d)
	case "docx":
		return docx.Write(d, template)
	case "pdf":
		return pdf.Write(d)
	case "xlsx":
		return document.XLSX(d)
	}
	return nil, fmt.Errorf("unknown format %.40q", format)
}
