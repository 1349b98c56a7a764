// Package report writes an engagement's report for its client. It is pure.
//
// A report is first composed as a list of blocks, and then written as HTML or as
// Markdown. A section is a file of its own, and a line in compose. Nearly all of
// its text comes from targets, guests and agents, so no section writes markup:
// each writer escapes every span, in one place.
package report

import (
	"cmp"
	"net/netip"
	"time"

	"engage/attacktree"
	"engage/engagement"
	"engage/findings"
	"engage/scope"
)

// Input is all that a report tells of.
type Input struct {
	Generated time.Time
	Author    string
	// MinSeverity is the least that Findings holds. Status counts the rest too.
	MinSeverity findings.Severity

	Status     engagement.Status
	Checkpoint engagement.Checkpoint
	Key        engagement.EvidenceKey
	Scope      *scope.Scope
	Revisions  []engagement.Revision
	Coverage   engagement.Coverage
	Findings   []engagement.Finding
	// Notes holds the last note on each finding, by its ID.
	Notes    map[string]engagement.TriageEntry
	Services []engagement.Service
	Sources  []engagement.Source
	Cleanups []engagement.Cleanup
	Runs     []engagement.Run
	Tree     *attacktree.Tree
	// SentFrom holds the addresses that the targets saw.
	SentFrom []netip.Addr
}

// A composer turns an input into a document.
type composer struct {
	*Input
	document
	issues []issue
	runs   map[string]engagement.Run
}

func compose(in *Input) (*document, error) {
	c := &composer{Input: in, issues: groupIssues(in.Findings), runs: map[string]engagement.Run{}}
	for _, r := range in.Runs {
		c.runs[r.ID] = r
	}
	c.Title = findings.Clean(cmp.Or(in.Status.Client, in.Status.Name))
	c.cover()
	c.summary()
	c.scope()
	c.coverage()
	c.findings()
	c.services()
	c.cleanups()
	if err := c.tree(); err != nil {
		return nil, err
	}
	c.verdict()
	c.activity()
	return &c.document, nil
}
