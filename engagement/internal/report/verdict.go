package report

import (
	"cmp"
	"slices"

	"engage/engagement"
	"engage/engagement/internal/report/document"
	"engage/findings"
	"engage/internal/prose"
)

func (c *composer) verdict() {
	v := c.Status.Verdict
	c.add(block{Kind: document.Paragraph, Class: "verdict " + tag(v.Result).Class, Text: c.verdictLine()})
	c.paragraph("Every tool ran in a virtual machine whose packets, both ways, were judged and counted outside it. The counts are held against the stored records.")
	type fate struct {
		name    string
		packets int64
		meaning string
	}
	table(&c.flow, "fates", "Fate|Packets|Meaning", []fate{
		{"Allowed", v.Allowed, "In scope, and let through."},
		{"Blocked", v.Blocked, "Refused by the scope, and dropped."},
		{"Throttled", v.Throttled, "In scope but over a rate limit, and dropped."},
		{"Shut", v.Shut, "Met a way out that was shut, as during a pause, and dropped."},
		{"Unaccounted", v.Unaccounted, "Counted, and missing from the records."},
	}, 0, func(f fate) []line { return row(f.name, prose.Number(f.packets), f.meaning) })
	table(&c.flow, "gaps", "Gap in|From (UTC)|Until (UTC)|Why", v.Gaps, 0, func(g engagement.Gap) []line {
		return row(code(g.VM), second(g.From), second(g.Until), g.Reason)
	})
	table(&c.flow, "gaps", "Let through to|At (UTC)|Run|Why it was not allowed", v.Breaches, 0, func(b engagement.Breach) []line {
		return row(code(b.Destination), second(b.At), code(cmp.Or(b.Run, b.VM)), b.Reason)
	})
	if slices.ContainsFunc(c.Runs, func(r engagement.Run) bool { return r.Platform != nil && r.Platform.Isolation == engagement.Emulated }) {
		c.aside("Emulated virtual machines were used. They have a kernel of their own, but no hardware boundary.")
	}
	c.heading("Checking it yourself")
	c.paragraph("The test's log is signed. Ask for the evidence bundle and run ", code("engage evidence verify"),
		" on it, which needs no server. The log must extend the checkpoint below, and the signer's fingerprint must be the one that the testers gave you.")
	if c.Version > 0 {
		c.paragraph("The bundle also holds this report, whose SHA-256 is in the log's entry ", code("report.issued"), " for version ", c.Version, ".")
	}
	c.facts("Fingerprint", code(c.Key.Fingerprint))
	c.add(block{Kind: document.Pre, Class: "short", Pre: findings.Clean(c.Checkpoint.Note)})
}
