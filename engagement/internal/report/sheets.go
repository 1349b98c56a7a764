package report

import (
	"strings"

	"engage/engagement"
	"engage/engagement/internal/report/document"
)

// sheets gives a row to each finding that stands, so that a client can tick them off.
func (c *composer) sheets() []document.Sheet {
	found := document.Sheet{Name: "Findings", Head: strings.Split("No.|Severity|CVSS|Title|Places|Status|Description|Impact|Steps|What to do|References|CVEs|CWEs|Vector|Evidence|Runs|ID", "|")}
	for i, is := range c.issues {
		fields := c.laidOut[i].Fields
		words := func(part string) string { return document.Words(c.laidOut[i].Parts[part]) }
		var score any = ""
		if fields["cvss"] != "" {
			score = is.CVSS
		}
		description, impact, steps, remedy := words("description"), words("impact"), words("steps"), words("remedy")
		for _, f := range is.found {
			found.Rows = append(found.Rows, []any{
				is.label(), fields["severity"], score, f.Title, strings.Join(wheres(f), "\n"), standing(f).String(), description, impact, steps, remedy,
				strings.Join(f.References, "\n"), fields["cves"], fields["cwes"], f.CVSSVector, f.Evidence, strings.Join(runsOf(f), "\n"), engagement.FirstID(f.ID),
			})
		}
	}
	if c.before == nil {
		return []document.Sheet{found}
	}
	retest := document.Sheet{Name: "Retest", Head: []string{"No.", "Now", "Severity", "Title", "Places", "ID"}}
	for _, ch := range c.changes() {
		retest.Rows = append(retest.Rows, []any{label(ch.Number), ch.state, string(ch.Severity), ch.Title, strings.Join(ch.Places, "\n"), engagement.FirstID(ch.ID)})
	}
	return []document.Sheet{found, retest}
}
