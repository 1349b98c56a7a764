package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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

// A baseline is what a retest is measured against: an issued report, or the findings that came over from an earlier engagement.
type baseline struct {
	name, lead string
	at         time.Time
	findings   []engagement.ReportedFinding
}

func (c *composer) baseline() *baseline {
	if r := c.Since; r != nil {
		name := fmt.Sprintf("Version %d, of %s", r.Version, day(r.Issued))
		return &baseline{name, name + ", listed ", r.Issued, r.Findings}
	}
	var (
		b    baseline
		from []string
	)
	for _, f := range c.Findings {
		if was := f.Earlier; was != nil && was.Status.Stands() && !was.Draft {
			b.findings, from = append(b.findings, asEarlier(f)), append(from, was.From)
			b.at = slices.MaxFunc([]time.Time{b.at, was.At}, time.Time.Compare)
		}
	}
	// An export may also be imported only to join two testers' work.
	checked := slices.ContainsFunc(c.Runs, func(r engagement.Run) bool { return r.Labels[engagement.RetestLabel] != "" })
	if from == nil || c.Scope.Follows == "" && !checked {
		return nil
	}
	b.name = english.WordSeries(distinct(from), "and")
	b.lead = "The earlier test (" + b.name + ") left "
	return &b
}

func asEarlier(f engagement.Finding) engagement.ReportedFinding {
	return engagement.ReportedFinding{ID: f.ID, Number: f.Earlier.Number, Title: f.Title, Severity: f.Severity, Places: wheres(f)}
}

// numberedEarlier returns the findings that the client knows by a number from an earlier engagement.
func numberedEarlier(all []engagement.Finding) (numbered []engagement.ReportedFinding) {
	for _, f := range all {
		if f.Earlier != nil && f.Earlier.Number > 0 {
			numbered = append(numbered, asEarlier(f))
		}
	}
	return numbered
}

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
	numbers := map[string]int{}
	for _, f := range c.listed() {
		numbers[f.ID] = f.Number
	}
	for _, was := range c.before.findings {
		was.Number = cmp.Or(was.Number, numbers[was.ID])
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
		case f.LastSeen.After(c.before.at):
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
	if c.before == nil {
		return
	}
	changes, counts := c.changes(), map[string]int{}
	for _, ch := range changes {
		counts[ch.state]++
	}
	var tally, meanings []string
	for _, kind := range []struct{ state, meaning string }{
		{nowFixed, "Fixed: a later check or scan tested it and no longer finds it, or a tester has marked it so."},
		{seenAgain, "Seen again: a later check or scan found it."},
		{notVerified, "Not verified: nothing since shows it fixed, and nothing has seen it again."},
		{nowAccepted, "Accepted: the risk has been accepted."},
		{nowWithdrawn, "Withdrawn: it was a false positive."},
		{notListed, "Not listed: it is now below this report's least severity."},
	} {
		if n := counts[kind.state]; n > 0 {
			tally, meanings = append(tally, prose.Number(n)+verb(n, " is ", " are ")+kind.state), append(meanings, kind.meaning)
		}
	}
	told := text(c.before.lead, prose.Count(len(c.before.findings), "finding"), ".")
	if len(tally) > 0 {
		told = text(told, " Of those, ", strong(english.WordSeries(tally, "and")), ".")
	}
	c.paragraph(told, " This report has ", prose.Count(counts[newSince], "finding"), " that it did not list.")
	// None may fall off the end of a table.
	for part := range slices.Chunk(changes, maxRows) {
		table(&c.flow, "retest", "No.|Now|Finding|Place|ID", part, 0, func(ch change) []line {
			return row(label(ch.Number), tag(ch.state), text(ch.Title, " ", muted("("+string(ch.Severity)+")")), code(strings.Join(ch.Places, "\n")), code(engagement.FirstID(ch.ID)))
		})
	}
	if len(meanings) > 0 {
		c.aside(strings.Join(meanings, " "))
	}
}
