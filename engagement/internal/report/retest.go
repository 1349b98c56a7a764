package report

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"engage/engagement"
	"engage/internal/prose"
)

// What has become of a finding since an earlier report.
const (
	nowFixed     = "fixed"
	seenAgain    = "seen again"
	notVerified  = "not verified"
	nowAccepted  = "accepted"
	nowWithdrawn = "withdrawn"
	notListed    = "not listed"
	newSince     = "new"
)

type change struct {
	engagement.ReportedFinding
	state string
}

// changes sets each finding of the earlier report against its state now, and adds the new ones.
func (c *composer) changes() (changes []change) {
	now, before := map[string]engagement.Finding{}, map[string]bool{}
	for _, f := range c.Findings {
		now[f.ID] = f
		for _, id := range f.Merged {
			now[id] = f
		}
	}
	for _, was := range c.Since.Findings {
		state := notVerified
		switch f, ok := now[was.ID]; {
		case !ok:
			state = notListed
		case f.Status == engagement.FindingFixed:
			state = nowFixed
		case f.Status == engagement.FindingFalsePositive:
			state = nowWithdrawn
		case f.Status == engagement.FindingAccepted:
			state = nowAccepted
		case f.LastSeen.After(c.Since.Issued):
			state = seenAgain
		}
		before[now[was.ID].ID], changes = true, append(changes, change{was, state})
	}
	for _, f := range c.listed() {
		if !before[f.ID] {
			changes = append(changes, change{f, newSince})
		}
	}
	return changes
}

func (c *composer) retest() {
	if c.Since == nil {
		return
	}
	changes, counts := c.changes(), map[string]int{}
	for _, ch := range changes {
		counts[ch.state]++
	}
	var tally, meanings []string
	for _, kind := range []struct{ state, meaning string }{
		{nowFixed, "Fixed: a later scan tested it and no longer finds it, or a tester has marked it so."},
		{seenAgain, "Seen again: a later scan found it."},
		{notVerified, "Not verified: nothing since shows it fixed, and no scan has seen it again."},
		{nowAccepted, "Accepted: the risk has been accepted."},
		{nowWithdrawn, "Withdrawn: it was a false positive."},
		{notListed, "Not listed: it is now below this report's least severity."},
	} {
		if n := counts[kind.state]; n > 0 {
			tally, meanings = append(tally, prose.Number(n)+verb(n, " is ", " are ")+kind.state), append(meanings, kind.meaning)
		}
	}
	told := text("Version ", c.Since.Version, ", of ", day(c.Since.Issued), ", listed ", prose.Count(len(c.Since.Findings), "finding"), ".")
	if len(tally) > 0 {
		told = text(told, " Of those, ", strong(english.WordSeries(tally, "and")), ".")
	}
	c.paragraph(told, " This report has ", prose.Count(counts[newSince], "finding"), " that it did not list.")
	// None may fall off the end of a table.
	for part := range slices.Chunk(changes, maxRows) {
		table(&c.flow, "retest", "No.|Now|Finding|Place", part, 0, func(ch change) []line {
			return row(label(ch.Number), tag(ch.state), text(ch.Title, " ", muted("("+string(ch.Severity)+")")), code(strings.Join(ch.Places, "\n")))
		})
	}
	if len(meanings) > 0 {
		c.aside(strings.Join(meanings, " "))
	}
}
