package report

import (
	"testing"
	"time"

	"engage/engagement"
	"engage/findings"
)

func TestARetestKeepsNumbersAndSaysWhatItKnows(t *testing.T) {
	in := writtenUp(8)
	for i := range in.Findings {
		in.Findings[i].Title, in.Findings[i].Severity = string(rune('A'+min(i, 6))), findings.Low // the last two are one issue
	}
	_, listed, err := Compose(in)
	in.Issued = []engagement.IssuedReport{{Version: 1, Issued: noon, Findings: must(listed, err)}}
	in.Since = &in.Issued[0]

	f := in.Findings
	f[0].ID = "find-new" // A is no longer listed, and another has its title
	f[1].Status, f[2].Status, f[3].Status = engagement.FindingFixed, engagement.FindingFalsePositive, engagement.FindingAccepted
	f[4].LastSeen = noon.Add(time.Hour)
	f[5].ID, f[5].Merged = "find-merger", []string{f[5].ID}
	f[5].Title, f[5].Severity = "Renamed", findings.Critical
	f[6].Title, f[6].Severity = "Parted", findings.High
	checkHas(t, string(written(in, "markdown")),
		"| F2 | not listed | A", "| F3 | fixed | B", "| F4 | withdrawn | C", "| F5 | accepted | D", "| F6 | seen again | E", "| F7 | not verified | F",
		"### F7. Renamed", "### F1. G", "### F8. Parted", "### F9. A", "| F9 | new | A")
}
