package report

import (
	"slices"
	"strings"

	"engage/engagement"
	"engage/internal/safe"
)

func (c *composer) activity() {
	started := slices.DeleteFunc(slices.Clone(c.Runs), func(r engagement.Run) bool { return r.Started == nil })
	// Every import is listed, and a run's report only if something was wrong with it.
	sources := slices.DeleteFunc(slices.Clone(c.Sources), func(s engagement.Source) bool { return s.Run != "" && len(s.Warnings) == 0 })
	if len(started)+len(sources)+len(c.Requests) == 0 {
		return
	}
	table(&c.flow, "runs", "Started (UTC)|Run|Command|Outcome", started, 0, func(r engagement.Run) []line {
		return row(second(*r.Started), text(code(r.ID), "\n", muted("by "+r.Actor)), command(r), Outcome(r))
	})
	tellOfRequests(c)
	if len(sources) > 0 {
		c.heading("Imported files, and scanners' reports with warnings")
	}
	table(&c.flow, "sources", "File|Remarks", sources, 0, func(s engagement.Source) []line {
		from := text("Imported by ", s.Actor, "; its traffic is not in the record. ")
		if s.Run != "" {
			from = text("Left by ", code(s.Run), ". ")
		}
		return row(text(code(s.Name), " ", muted("("+s.Format+")")), text(from, safe.Shorten(strings.Join(s.Warnings, "; "), 400)))
	})
}
