package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"engage/engagement"
	"engage/engagement/internal/report/document"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
)

var severities = []findings.Severity{findings.Critical, findings.High, findings.Medium, findings.Low, findings.Info}

func (c *composer) summary() {
	c.add(document.Prose(c.Texts.Summary)...)
	tiles, total := block{Kind: document.Tiles}, 0
	for _, severity := range severities {
		n := c.Status.Findings[string(severity)]
		total += n
		tile := span{Text: prose.Number(n), Class: string(severity)}
		if n == 0 {
			tile.Class = "none"
		}
		tiles.Head, tiles.Text = append(tiles.Head, string(severity)), append(tiles.Text, tile)
	}
	c.add(tiles)

	c.paragraph("The test has ", strong(prose.Count(total, "finding")), c.caveat(), ". ", c.openPorts(), " ", c.reach(), c.depth())
	c.add(block{Kind: document.Paragraph, Class: "verdict " + tag(c.Status.Verdict.Result).Class, Text: c.verdictLine()})
	c.healthWarning()
	if pending := c.pendingCleanups(); pending > 0 {
		c.add(block{Kind: document.Paragraph, Class: "verdict incomplete", Text: text(
			strong(prose.Count(pending, "change")+" made on targets still "+verb(pending, "needs", "need")+" to be undone."), " See ", span{Text: "Clean-up", Link: "#clean-up"}, ".")})
	}
	table(&c.flow, "issues", "No.|Severity|Finding|Affects", c.issues, 0, func(is issue) []line {
		affects := text(code(safe.Shorten(is.places[0], 60)))
		if len(is.places) > 1 {
			affects = text(prose.Count(len(is.places), "place"))
		}
		if !slices.ContainsFunc(is.found, func(f engagement.Finding) bool { return !f.OutOfScope }) {
			affects = text(affects, " ", tag("outside the scope"))
		}
		if !slices.ContainsFunc(is.found, func(f engagement.Finding) bool { return f.Status != engagement.FindingAccepted }) {
			affects = text(affects, " ", tag(engagement.FindingAccepted))
		}
		return row(is.label(), tag(is.Severity), span{Text: is.Title, Link: "#" + is.anchor()}, affects)
	})
	if c.MinSeverity.Rank() > 0 {
		c.aside("Findings below ", c.MinSeverity, " are counted above, and left out of the rest of this report.")
	}
}

// caveat says what a bare count of the findings would hide.
func (c *composer) caveat() (words string) {
	var outside, fixed int
	for _, f := range c.Findings {
		if f.Status == engagement.FindingFixed {
			fixed++
		} else if f.Status.Stands() && f.OutOfScope {
			outside++
		}
	}
	if outside > 0 {
		words = ", of which " + prose.Number(outside) + verb(outside, " names", " name") + " something outside the scope"
	}
	if fixed > 0 {
		words += "; " + prose.Number(fixed) + verb(fixed, " more has", " more have") + " been fixed"
	}
	return words
}

func (c *composer) openPorts() string {
	if len(c.Services)+len(c.Sources) == 0 {
		return "No scanner's report has been read, so nothing is known of open ports."
	}
	hosts := map[string]bool{}
	for _, s := range c.Services {
		hosts[s.Address] = true
	}
	return prose.Count(len(c.Services), "open port") + verb(len(c.Services), " was", " were") + " seen, on " + prose.Count(len(hosts), "host") + "."
}

// depth keeps one probe of each host from reading as a whole test.
func (c *composer) depth() string {
	n := c.Coverage.CoverageDepth
	if n.Answered+n.Silent == 0 {
		return ""
	}
	return fmt.Sprintf(" Of those tested or cut short, %s answered and %s stayed silent. Counted host by host, %s of the %s that the scope allows %s tested.",
		prose.Number(n.Answered), prose.Number(n.Silent), prose.Number(n.TestedPorts), prose.Count(n.AllowedPorts, "port"), verb(n.TestedPorts, "was", "were"))
}

// reach says in a sentence how much of the scope was tested.
func (c *composer) reach() string {
	n := c.Coverage.CoverageCounts
	parts := []string{prose.Number(n.Tested) + verb(n.Tested, " was", " were") + " tested"}
	for _, part := range []struct {
		n    float64
		what string
	}{
		{n.CutShort, "cut short"}, {n.AddressOnly, "reached only by " + verb(n.AddressOnly, "its address", "their addresses")},
		{n.Blocked + n.Excluded, "kept shut by the scope"}, {n.Untouched, "never touched"},
	} {
		if part.n > 0 {
			parts = append(parts, prose.Number(part.n)+verb(part.n, " was ", " were ")+part.what)
		}
	}
	if n.Untouched >= prose.Vast {
		parts[len(parts)-1] = "the rest, which take in whole IPv6 ranges, were never touched"
		return "Of the targets' addresses and names, " + english.WordSeries(parts, "and") + "."
	}
	return fmt.Sprintf("Of the targets' %s %s, %s.", prose.Number(n.Total()), verb(n.Total(), "address or name", "addresses and names"), english.WordSeries(parts, "and"))
}

func (c *composer) verdictLine() line {
	v := c.Status.Verdict
	var l line
	switch v.Result {
	case engagement.InScope:
		l = text(strong("The test stayed in scope."), " Every packet is accounted for: ",
			prose.Number(v.Allowed), " let through, ", prose.Number(v.Blocked+v.Throttled+v.Shut), " dropped.")
	case engagement.Incomplete:
		l = text(strong("The record of the test is incomplete."), " It has ", prose.Count(len(v.Gaps), "gap"), ", so it cannot show that every packet was in scope.")
	default:
		l = text(strong("The test left its scope."), " The record holds ", prose.Count(v.Violations, "flow"), " that the scope did not allow.")
	}
	if v.AllBlocked() > v.Blocked {
		l = text(l, " The scope also refused ", prose.Count(v.BlockedLookups, "lookup"), " and ", prose.Count(v.BlockedRequests, "proxy request"), ".")
	}
	if v.LiveVMs > 0 {
		l = text(l, " Testing is still under way, in ", prose.Count(v.LiveVMs, "VM"), ".")
	}
	return l
}
