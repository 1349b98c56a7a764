package report

import (
	"cmp"
	"html/template"
	"slices"
	"strings"

	"engage/attacktree"
	"engage/engagement"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
)

func (c *composer) pendingCleanups() (n int) {
	for _, cleanup := range c.Cleanups {
		if cleanup.Done == nil {
			n++
		}
	}
	return n
}

func (c *composer) cleanups() {
	c.section("Clean-up")
	if len(c.Cleanups) == 0 {
		c.paragraph("The testers noted no change made on a target.")
		return
	}
	pending := c.pendingCleanups()
	c.paragraph("The testers noted ", prose.Count(len(c.Cleanups), "change"), " made on targets. ", prose.Number(pending), " still ", verb(pending, "needs", "need"), " to be undone.")
	// No change that is still there may fall off the end of a table.
	done := func(c engagement.Cleanup) bool { return c.Done != nil }
	cleanups := slices.DeleteFunc(slices.Clone(c.Cleanups), done)
	cleanups = append(cleanups, slices.DeleteFunc(slices.Clone(c.Cleanups), func(c engagement.Cleanup) bool { return !done(c) })...)
	for part := range slices.Chunk(cleanups, maxRows) {
		table(&c.document, "cleanups", "State|Where|Change|How to undo it", part, 0, func(cleanup engagement.Cleanup) []line {
			state, undo := tag("pending"), text(cleanup.Undo)
			if done(cleanup) {
				state = tag("done")
				undo = text(muted(strings.TrimSpace("Undone by " + cleanup.DoneBy + ", " + minute(*cleanup.Done) + " UTC. " + cleanup.Note)))
			}
			return row(state, code(cleanup.Target), cleanup.Change, undo)
		})
	}
}

// A tree beyond these is given as text: drawn, it would not fit a page.
const maxDrawnNodes, maxDrawnDepth = 12, 3

func (c *composer) tree() error {
	nodes := c.Tree.Nodes()
	if len(nodes) == 0 {
		return nil
	}
	// The tree names no finding that the report has dismissed or left out.
	listed := map[string]bool{}
	for _, f := range c.Findings {
		listed[f.ID] = f.Status.Stands()
	}
	for i := range nodes {
		nodes[i].Findings = slices.DeleteFunc(slices.Clone(nodes[i].Findings), func(f attacktree.Finding) bool { return !listed[f.ID] })
	}
	tree, err := attacktree.New(nodes)
	if err != nil {
		return err
	}
	c.section("Attack tree")
	c.paragraph("Each VM that was kept, forked or found something, with what ran in it. A snapshot is a saved state from which other branches went on.")
	var written, drawn strings.Builder
	if err := tree.WriteText(&written); err != nil {
		return err
	}
	b := block{Kind: "pre", Class: "tree", Pre: findings.Clean(written.String())}
	if len(nodes) <= maxDrawnNodes && depth(nodes) <= maxDrawnDepth {
		if err := tree.WriteSVG(&drawn, nil); err != nil {
			return err
		}
		b.Kind, b.Picture = "picture", template.HTML(drawn.String()) // WriteSVG escapes its text.
	}
	c.add(b)
	return nil
}

func depth(parentsFirst []attacktree.Node) (deepest int) {
	depths := map[string]int{}
	for _, n := range parentsFirst {
		depths[n.ID] = depths[n.Parent] + 1
		deepest = max(deepest, depths[n.ID])
	}
	return deepest
}

func (c *composer) verdict() {
	v := c.Status.Verdict
	c.section("Verdict")
	c.add(block{Kind: "p", Class: "verdict " + tag(v.Result).Class, Text: c.verdictLine()})
	c.paragraph("Every tool ran in a virtual machine whose packets, both ways, were judged and counted outside it. The counts are held against the stored records.")
	type fate struct {
		name    string
		packets int64
		meaning string
	}
	table(&c.document, "fates", "Fate|Packets|Meaning", []fate{
		{"Allowed", v.Allowed, "In scope, and let through."},
		{"Blocked", v.Blocked, "Refused by the scope, and dropped."},
		{"Throttled", v.Throttled, "In scope but over a rate limit, and dropped."},
		{"Shut", v.Shut, "Met a way out that was shut, as during a pause, and dropped."},
		{"Unaccounted", v.Unaccounted, "Counted, and missing from the records."},
	}, 0, func(f fate) []line { return row(f.name, prose.Number(f.packets), f.meaning) })
	table(&c.document, "gaps", "Gap in|From (UTC)|Until (UTC)|Why", v.Gaps, 0, func(g engagement.Gap) []line {
		return row(code(g.VM), second(g.From), second(g.Until), g.Reason)
	})
	table(&c.document, "gaps", "Let through to|At (UTC)|Run|Why it was not allowed", v.Breaches, 0, func(b engagement.Breach) []line {
		return row(code(b.Destination), second(b.At), code(cmp.Or(b.Run, b.VM)), b.Reason)
	})
	if slices.ContainsFunc(c.Runs, func(r engagement.Run) bool { return r.Platform != nil && r.Platform.Isolation == engagement.Emulated }) {
		c.aside("Emulated virtual machines were used. They have a kernel of their own, but no hardware boundary.")
	}
	c.heading("Checking it yourself")
	c.paragraph("This report is not signed, but the test's log is. Ask for the evidence bundle and run ", code("engage evidence verify"),
		" on it, which needs no server. The log must extend the checkpoint below, and the signer's fingerprint must be the one that the testers gave you.")
	c.facts("Fingerprint", code(c.Key.Fingerprint))
	c.add(block{Kind: "pre", Class: "short", Pre: findings.Clean(c.Checkpoint.Note)})
}

func (c *composer) activity() {
	started := slices.DeleteFunc(slices.Clone(c.Runs), func(r engagement.Run) bool { return r.Started == nil })
	// Every import is listed, and a run's report only if something was wrong with it.
	sources := slices.DeleteFunc(slices.Clone(c.Sources), func(s engagement.Source) bool { return s.Run != "" && len(s.Warnings) == 0 })
	if len(started)+len(sources) == 0 {
		return
	}
	c.section("Activity")
	table(&c.document, "runs", "Started (UTC)|Run|Command|Outcome", started, 0, func(r engagement.Run) []line {
		return row(second(*r.Started), text(code(r.ID), "\n", muted("by "+r.Actor)), code(safe.Shorten(strings.Join(strings.Fields(engagement.CommandLine(r.Argv)), " "), 400)), Outcome(r))
	})
	if len(sources) > 0 {
		c.heading("Imported files, and scanners' reports with warnings")
	}
	table(&c.document, "sources", "File|Remarks", sources, 0, func(s engagement.Source) []line {
		from := text("Imported by ", s.Actor, "; its traffic is not in the record. ")
		if s.Run != "" {
			from = text("Left by ", code(s.Run), ". ")
		}
		return row(text(code(s.Name), " ", muted("("+s.Format+")")), text(from, safe.Shorten(strings.Join(s.Warnings, "; "), 400)))
	})
}
