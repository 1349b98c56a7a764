package report

import (
	"fmt"
	"strings"
	"time"
)

func (c *composer) cover() {
	var from []string
	for _, addr := range c.SentFrom {
		from = append(from, addr.String())
	}
	c.facts(
		"Engagement", c.Status.Name,
		"Authorisation", c.Status.Reference,
		"Objective", c.Status.Objective,
		"Tested", c.period(),
		"Tested from", code(strings.Join(from, ", ")),
		"Retest of", c.retestOf(),
		map[bool]string{true: "Drafted", false: "Issued"}[c.Version == 0], day(c.Generated)+", by "+c.Author,
	)
}

func (c *composer) retestOf() string {
	if c.before == nil {
		return ""
	}
	return c.before.name
}

// period says from when until when commands ran.
func (c *composer) period() string {
	var first, last time.Time
	for _, r := range c.Runs {
		if r.Started == nil {
			continue
		}
		if first.IsZero() || r.Started.Before(first) {
			first = *r.Started
		}
		if r.Ended == nil {
			last = c.Generated
		} else if r.Ended.After(last) {
			last = *r.Ended
		}
	}
	switch {
	case first.IsZero():
		return "No command has run"
	case day(first) == day(last):
		return fmt.Sprintf("%s, %s to %s UTC", day(first), first.UTC().Format("15:04"), last.UTC().Format("15:04"))
	}
	return day(first) + " to " + day(last)
}
