package report

import (
	"cmp"
	"slices"
	"strings"

	"engage/engagement"
	"engage/engagement/internal/report/document"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
)

// maxEvidenced bounds the findings of one issue whose evidence is shown.
const maxEvidenced = 10

// Contacts returns each run and place whose packets the report would cite.
func (in *Input) Contacts() (contacts []engagement.Contact) {
	for _, is := range groupIssues(in.Findings) {
		for _, f := range is.found[:min(len(is.found), maxEvidenced)] {
			for _, run := range runsOf(f) {
				contacts = append(contacts, contactsOf(f, run)...)
			}
		}
	}
	return distinct(contacts)
}

func runsOf(f engagement.Finding) []string {
	runs := []string{f.Run}
	for _, cited := range f.Citations {
		runs = append(runs, cited.Run)
	}
	return distinct(runs)
}

func contactsOf(f engagement.Finding, run string) (contacts []engagement.Contact) {
	for _, p := range placesOf(f) {
		if p.Address != "" {
			p.Hostname = "" // a packet has no name
		}
		if p.Address+p.Hostname != "" {
			contacts = append(contacts, engagement.Contact{Run: run, Asset: p.Asset})
		}
	}
	return distinct(contacts)
}

func (c *composer) evidence(is issue) []block {
	var out flow
	for _, f := range is.found[:min(len(is.found), maxEvidenced)] {
		out.add(block{Kind: document.Paragraph, Class: "place", Text: text(code(strings.Join(wheres(f), ", ")), " ", standing(f))})
		out.add(block{Kind: document.Paragraph, Class: "aside" + map[bool]string{true: " how"}[f.Evidence != ""], Text: c.origin(f)})
		if f.Evidence != "" {
			out.add(block{Kind: document.Pre, Pre: clean(f.Evidence)})
		}
		for _, id := range runsOf(f) {
			if r, ok := c.runs[id]; ok {
				out.aside(c.proof(f, r))
			}
		}
	}
	if len(is.found) > maxEvidenced {
		table(&out, "places", "Also found at|Status|ID", is.found[maxEvidenced:], 0, func(f engagement.Finding) []line {
			return row(code(strings.Join(wheres(f), "\n")), standing(f), code(engagement.FirstID(f.ID)))
		})
	}
	return out.blocks
}

func standing(f engagement.Finding) line {
	if f.OutOfScope {
		return text(tag(f.Status), " ", tag("outside the scope"))
	}
	return text(tag(f.Status))
}

// origin tells how a finding was obtained.
func (c *composer) origin(f engagement.Finding) line {
	how := text("Reported by ", strings.TrimSpace(cmp.Or(f.Tool, "a scanner")+" "+f.Check))
	switch {
	case f.Earlier != nil:
		how = text("Taken over from ", f.Earlier.From, ". First found")
	case f.AddedBy != "":
		how = text("Written by ", f.AddedBy)
	case f.Run == "":
		how = text(how, " in an imported file")
	}
	how = text(how, ", ", minute(f.FirstSeen), " UTC, as ", code(engagement.FirstID(f.ID)), ".")
	if f.ReportedSeverity != "" {
		how = text(how, " Rated ", f.ReportedSeverity, " at first.")
	}
	if len(runsOf(f)) == 0 {
		how = text(how, " It cites no recorded command.")
	}
	return how
}

// proof ties a finding to one command, and to the packets between that and the finding's places.
func (c *composer) proof(f engagement.Finding, r engagement.Run) line {
	l := text(strong("Command"), " ", code(r.ID), " (", Outcome(r), "): ", command(r))
	contacts := contactsOf(f, r.ID)
	recorded := slices.DeleteFunc(slices.Clone(contacts), func(with engagement.Contact) bool { return c.Exchanges[with].Sent == 0 })
	for _, with := range recorded[:min(len(recorded), maxEvidenced)] {
		x := c.Exchanges[with]
		l = text(l, "\n", strong("Packets"), " ", prose.Number(x.Sent), " to ", code(with.Endpoint()), " and ", prose.Number(x.Received), " back, from ", second(x.First), " UTC.")
	}
	if more := len(recorded) - maxEvidenced; more > 0 {
		l = text(l, " The record has those to ", prose.Count(more, "more place"), ".")
	}
	if len(recorded) == 0 && len(contacts) > 0 {
		l = text(l, "\nThe record has no packet to here that only this command can have sent.")
	}
	for _, cited := range f.Citations {
		if cited.Run == r.ID && cited.Artifact != "" {
			l = text(l, "\n", strong("File"), " ", code(cited.Artifact), " ", code(cited.SHA256))
		}
	}
	return l
}

func command(r engagement.Run) span {
	return code(safe.Shorten(strings.Join(strings.Fields(findings.Clean(engagement.CommandLine(r.Argv))), " "), 400))
}
