package report

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"engage/engagement/health"
	"engage/engagement/internal/report/document"
	"engage/internal/prose"
	"engage/internal/safe"
)

// healthStates are in the order in which a reader needs them.
var healthStates = []health.State{health.Failing, health.NotVerified, health.NeverUp, health.AsBefore}

func watched(h health.Overview, state health.State) []health.Service {
	return slices.DeleteFunc(slices.Clone(h.Services), func(s health.Service) bool { return s.State != state })
}

// watchedInOrder puts first what must not fall off the end of a table.
func watchedInOrder(h health.Overview) (all []health.Service) {
	for _, state := range healthStates {
		all = append(all, watched(h, state)...)
	}
	return all
}

// healthLine says in a sentence or two what the check after the test showed.
func healthLine(h health.Overview) string {
	var parts []string
	for _, state := range healthStates {
		if n := len(watched(h, state)); n > 0 {
			parts = append(parts, prose.Number(n)+" "+map[health.State]string{
				health.Failing:     "did not answer as before when last probed",
				health.NotVerified: verb(n, "has", "have") + " not been checked since the last packet",
				health.NeverUp:     verb(n, "was", "were") + " down before the test too",
				health.AsBefore:    "answered after the test as before it",
			}[state])
		}
	}
	if n := len(h.Unprobed); n > 0 {
		parts = append(parts, prose.Number(n)+verb(n, " was", " were")+" never probed")
	}
	words := "Of " + prose.Count(len(h.Services)+len(h.Unprobed), "watched service") + ", " + english.WordSeries(parts, "and") + "."
	if n := len(h.Shutdowns); n > 0 {
		words += " Testing of a host was halted " + prose.Count(n, "time") + ", because a service of it failed."
	}
	return words
}

// healthWarning is the summary's word on harm that may have been done.
func (c *composer) healthWarning() {
	if len(c.Health.Shutdowns)+len(watched(c.Health, health.Failing)) > 0 {
		c.add(block{Kind: document.Paragraph, Class: "verdict incomplete", Text: text(
			strong("A watched service failed during the test. "), healthLine(c.Health), " See ", span{Text: "Health after the test", Link: "#health"}, ".")})
	}
}

func (c *composer) health() {
	if len(c.Health.Services)+len(c.Health.Unprobed) == 0 {
		return
	}
	c.paragraph(healthLine(c.Health), " A probe connects to a service and waits for it to react. It shows that the service runs, and not that all of it works.")
	table(&c.flow, "health", "Service|Before|Last probe|Result", watchedInOrder(c.Health), 0, func(s health.Service) []line {
		reading := func(r health.Reading) line { return text(r.String(), "\n", muted(prose.Time(r.At.UTC()))) }
		result := text(tag(s.State))
		if s.State == health.Failing || !s.Baseline.Up() {
			result = text(result, "\n", muted(s.Finding()))
		}
		return row(code(s.Place()), reading(s.Baseline), reading(s.Last), result)
	})
	if unprobed := c.Health.Unprobed; len(unprobed) > 0 {
		c.paragraph("No probe is on record for ", code(strings.Join(unprobed, ", ")), ".")
	}
	if len(c.Health.Shutdowns) == 0 {
		return
	}
	c.heading("Hosts that were shut")
	c.paragraph("Nothing was sent to these, not even a probe, from when a service failed until a tester opened the host again. That a command was running does not show that it was the cause.")
	table(&c.flow, "shutdowns", "Shut, UTC|Because|Sending to it|Opened again, UTC", c.Health.Shutdowns, 0, func(s health.Shutdown) []line {
		opened := text("no")
		if s.Opened != nil {
			opened = text(minute(*s.Opened), "\n", muted(strings.TrimSuffix("By "+s.OpenedBy+": "+s.Note, ": ")))
		}
		var sending line
		for _, r := range s.Running {
			if r.Sent {
				sending = text(sending, map[bool]string{true: "\n"}[len(sending) > 0], code(safe.Shorten(r.Command, 80)), " ", muted(r.Run))
			}
		}
		return row(minute(s.At), s.Cause(), sending, opened)
	})
}

// healthSheets gives a row to each watched service, if there is any.
func healthSheets(h health.Overview) []document.Sheet {
	sheet := document.Sheet{Name: "Health", Head: strings.Split("Service|Result|Before|At|Last probe|At|Host shut now", "|")}
	for _, s := range watchedInOrder(h) {
		sheet.Rows = append(sheet.Rows, []any{
			s.Place(), s.Finding(), s.Baseline.String(), prose.Time(s.Baseline.At.UTC()), s.Last.String(), prose.Time(s.Last.At.UTC()), map[bool]string{true: "yes", false: "no"}[s.Shut],
		})
	}
	for _, place := range h.Unprobed {
		sheet.Rows = append(sheet.Rows, []any{place, "never probed", "", "", "", "", ""})
	}
	if len(sheet.Rows) == 0 {
		return nil
	}
	return []document.Sheet{sheet}
}
