package report

import (
	"fmt"
	"html"
	"html/template"
	"net/netip"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/report/document"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
)

// maxDrawn bounds the targets that are drawn. The table has them all.
const maxDrawn = 64

func (c *composer) coverage() {
	c.paragraph("Coverage comes from the recorded packets, and not from what the tools claimed. A host counts as tested on the ports listed for it, and on no others. ",
		"Cut short means that a run failed, or was throttled, paused or ended early, so that a silent port may yet be open.")
	if c.Coverage.AddressOnly > 0 {
		c.paragraph("Address only means that packets went to an address of that name, and nothing shows that they were for the name. Its own site may be untested.")
	}
	c.add(block{Kind: document.Drawing, Class: "coverage", SVG: drawCoverage(c.Coverage.Targets)})
	table(&c.flow, "counts", "Target|Ports in scope|Tested|Cut short|Address only|Blocked|Untouched|Excluded", c.Coverage.Targets, c.Coverage.MoreTargets,
		func(t engagement.TargetCoverage) []line {
			depth := prose.Number(t.TestedPorts) + " of " + prose.Count(t.AllowedPorts, "port") + " tested; " + prose.Number(t.Answered) + " answered, " + prose.Number(t.Silent) + " silent"
			return row(text(code(t.Target), "\n", muted(depth)), safe.Shorten(t.Ports, 60), prose.Number(t.Tested), prose.Number(t.CutShort), prose.Number(t.AddressOnly),
				prose.Number(t.Blocked), prose.Number(t.Untouched), prose.Number(t.Excluded))
		})
	c.tried("What was tried", c.Coverage.Hosts, c.Coverage.MoreHosts)
	c.tried("Tried under an earlier revision, and no target now", c.Coverage.Former, c.Coverage.MoreFormer)
	if len(c.Coverage.Outside) > 0 {
		c.heading("Blocked outside the targets")
		c.paragraph("A tool tried to reach these. The packets were dropped before they left the tester's machine.")
	}
	table(&c.flow, "outside", "Hosts|Ports", alike(c.Coverage.Outside), c.Coverage.MoreOutside, func(g hostGroup) []line {
		if g.Blocked == "" {
			return row(g.names(), muted("the name was not resolved"))
		}
		return row(g.names(), ports(g.Blocked, g.BlockedPorts))
	})
}

func (c *composer) tried(title string, hosts []engagement.HostCoverage, more int) {
	if len(hosts) == 0 {
		return
	}
	c.heading(title)
	table(&c.flow, "tried", "Hosts|State|Ports|Answered", alike(hosts), more, func(g hostGroup) []line {
		tried := text(portsTried(g.HostCoverage))
		if g.UntriedPorts > 0 {
			tried = text(tried, "\n", muted("not tried: "+ports(g.Untried, g.UntriedPorts)))
		}
		return row(g.names(), tag(g.State), tried, map[bool]string{true: "yes", false: "no"}[g.Answered])
	})
}

// A hostGroup is the hosts on which the same was tried, with the same result.
type hostGroup struct {
	engagement.HostCoverage
	hosts []string
}

func alike(hosts []engagement.HostCoverage) (groups []hostGroup) {
	at := map[engagement.HostCoverage]int{}
	for _, h := range hosts {
		name := h.Host
		h.Host = ""
		if _, ok := at[h]; !ok {
			at[h], groups = len(groups), append(groups, hostGroup{HostCoverage: h})
		}
		groups[at[h]].hosts = append(groups[at[h]].hosts, name)
	}
	return groups
}

// names lists the hosts, with addresses that follow each other as ranges.
func (g hostGroup) names() line {
	const most = 8
	var items []string
	rest := g.hosts
	for len(rest) > 0 && len(items) < most {
		n := 1
		for addr, err := netip.ParseAddr(rest[0]); err == nil && n < len(rest) && addr.Next().String() == rest[n]; n++ {
			addr = addr.Next()
		}
		if n < 3 {
			items, rest = append(items, rest[0]), rest[1:]
		} else {
			items, rest = append(items, rest[0]+" to "+rest[n-1]), rest[n:]
		}
	}
	l := text(code(strings.Join(items, ", ")))
	if len(rest) > 0 {
		l = text(l, " and ", prose.Number(len(rest)), " more")
	}
	return l
}

func ports(list string, n int) string {
	if len(list) > 60 {
		return fmt.Sprintf("%s (%s …)", prose.Count(n, "port"), list[:strings.LastIndex(list[:25], ",")+1])
	}
	return list
}

func portsTried(h engagement.HostCoverage) string {
	var parts []string
	for _, set := range []struct {
		what, list string
		n          int
	}{{"tested ", h.Tested, h.TestedPorts}, {"cut short ", h.CutShort, h.CutShortPorts}, {"address only ", h.AddressOnly, h.AddressOnlyPorts}, {"blocked ", h.Blocked, h.BlockedPorts}} {
		if set.n == h.TestedPorts+h.CutShortPorts+h.AddressOnlyPorts+h.BlockedPorts {
			set.what = "" // the state says it
		}
		if set.n > 0 {
			parts = append(parts, set.what+ports(set.list, set.n))
		}
	}
	return strings.Join(parts, "; ")
}

// The measures of the drawing, in its own units.
const (
	drawingWidth = 768
	cellsInRow   = 64
	labelHeight  = 20
)

var coverageStates = []engagement.CoverageState{
	engagement.CoverageTested, engagement.CoveragePartial, engagement.CoverageCutShort, engagement.CoverageAddressOnly,
	engagement.CoverageBlocked, engagement.CoverageUntouched, engagement.CoverageExcluded,
}

// drawCoverage draws each target as a grid, with a square for each address or
// range. Small targets stand side by side. Each state has a mark as well as a
// colour, for printers and readers that have none.
func drawCoverage(targets []engagement.TargetCoverage) template.HTML {
	var b strings.Builder
	square := func(x, y, side int, state engagement.CoverageState, title string) {
		fmt.Fprintf(&b, `<g class="cell %s"><title>%s</title><rect x="%d" y="%d" width="%d" height="%[5]d" rx="2"/>`,
			html.EscapeString(string(state)), html.EscapeString(findings.Clean(title)), x+1, y+1, side-2)
		low, high := side/4, side-side/4
		switch state {
		case engagement.CoverageBlocked:
			fmt.Fprintf(&b, `<path d="M%d %dL%d %dM%[1]d %[4]dL%[3]d %[2]d"/>`, x+low, y+low, x+high, y+high)
		case engagement.CoverageCutShort:
			fmt.Fprintf(&b, `<path d="M%d %dH%d"/>`, x+low, y+side/2, x+high)
		case engagement.CoverageExcluded:
			fmt.Fprintf(&b, `<path d="M%d %dL%d %d"/>`, x+low, y+high, x+high, y+low)
		case engagement.CoveragePartial:
			fmt.Fprintf(&b, `<path d="M%d %dV%dH%dZ"/>`, x+2, y+side/3, y+side-2, x+side-side/3)
		case engagement.CoverageAddressOnly:
			fmt.Fprintf(&b, `<path d="M%d %dV%d"/>`, x+side/2, y+low, y+high)
		case engagement.CoverageTested, engagement.CoverageUntouched:
		}
		b.WriteString("</g>")
	}
	label := func(x, y int, class, words string) {
		fmt.Fprintf(&b, `<text class="%s" x="%d" y="%d">%s</text>`, class, x, y, html.EscapeString(findings.Clean(words)))
	}

	x, y, bottom := 0, 0, 0
	for _, t := range targets[:min(len(targets), maxDrawn)] {
		side, name := drawingWidth/cellsInRow, safe.Shorten(t.Target, 60)
		if len(t.Cells) <= cellsInRow/2 {
			side *= 2
		}
		if each := t.Cells[0].Total(); each > 1 && each < prose.Vast {
			name += fmt.Sprintf(" (%s to a square)", prose.Number(each))
		}
		width := max(min(len(t.Cells), cellsInRow)*side, len(name)*73/10)
		if x > 0 && x+width > drawingWidth {
			x, y = 0, bottom+10
		}
		label(x+1, y+13, "name", name)
		for i, cell := range t.Cells {
			top := y + labelHeight + i/cellsInRow*side
			square(x+i%cellsInRow*side, top, side, cell.State, strings.TrimSuffix(cell.First+" to "+cell.Last, " to ")+": "+tag(cell.State).Text)
			bottom = max(bottom, top+side)
		}
		x += width + 24
	}
	for i, state := range coverageStates {
		square(i*110, bottom+14, 14, state, tag(state).Text)
		label(i*110+19, bottom+25, "key", tag(state).Text)
	}
	if len(targets) > maxDrawn {
		bottom += labelHeight
		label(1, bottom+25, "key", fmt.Sprintf("(the first %d targets)", maxDrawn))
	}
	// All of the input's text in it is escaped above.
	return template.HTML(fmt.Sprintf(`<svg role="img" aria-label="Coverage of the targets" viewBox="0 0 %d %d">%s</svg>`, drawingWidth, bottom+32, b.String()))
}
