package report

import (
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/report/document"
	"engage/internal/prose"
)

func (c *composer) notTested() {
	c.add(document.Prose(c.Texts.NotTested)...)
	c.paragraph(c.reach(), " Nothing is known of a port that was not tried, or of anything outside the scope. ", span{Text: "The appendix on coverage", Link: "#coverage"}, " gives each host's ports.")
	if untried := c.Coverage.Untried; len(untried) > 0 {
		c.paragraph("No probe is on record for ", code(strings.Join(untried, ", ")), ".")
		if more := c.Coverage.MoreUntried; more > 0 {
			c.aside("This list leaves out ", prose.Number(more), " more.")
		}
	}
	if n := c.Coverage.CoverageDepth; n.TestedPorts < n.AllowedPorts && n.AllowedPorts < prose.Vast {
		left := n.AllowedPorts - n.TestedPorts
		c.paragraph("Counted host by host, ", prose.Number(left), " of the ", prose.Count(n.AllowedPorts, "port"), " that the scope allows ", verb(left, "was", "were"), " not tested.")
	}
	unfinished := slices.DeleteFunc(slices.Clone(c.Coverage.Hosts), func(h engagement.HostCoverage) bool { return h.State == engagement.CoverageTested })
	table(&c.flow, "unfinished", "Tried, and not tested in full|State|Ports", alike(unfinished), 0, func(g hostGroup) []line {
		return row(g.names(), tag(g.State), portsTried(g.HostCoverage))
	})
}
