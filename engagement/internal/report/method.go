package report

import (
	"maps"
	"path"
	"slices"

	"github.com/dustin/go-humanize/english"

	"engage/engagement/internal/report/document"
	"engage/internal/prose"
)

func (c *composer) method() {
	c.add(document.Prose(c.Texts.Method)...)
	started, imported := 0, 0
	testers, programs := map[string]bool{}, map[string]bool{}
	for _, r := range c.Runs {
		if r.Started != nil && len(r.Argv) > 0 {
			started, testers[r.Actor], programs[path.Base(r.Argv[0])] = started+1, true, true
		}
	}
	for _, s := range c.Sources {
		if s.Run == "" {
			imported++
		}
	}
	if started > 0 {
		c.paragraph("The record holds ", prose.Count(started, "command"), ", run by ", series(testers), " with ", series(programs), ". ",
			"Each ran in a disposable virtual machine, whose packets were held to the scope and recorded outside it. The appendices give that record.")
	}
	if imported > 0 {
		c.paragraph("The results of ", prose.Count(imported, "scan"), " made elsewhere were imported. Their traffic is not in the record.")
	}
	c.paragraph("Findings are ordered by severity: critical, high, medium, low and info. A finding keeps its number once a report has been issued with it, so the numbers need not be in order.")
}

func series(set map[string]bool) string {
	const most = 20
	names := slices.Sorted(maps.Keys(set))
	if len(names) > most {
		names = append(names[:most], prose.Count(len(set)-most, "other"))
	}
	return english.WordSeries(names, "and")
}
