package report

import (
	"slices"
	"strings"

	"engage/engagement"
	"engage/internal/prose"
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
		table(&c.flow, "cleanups", "State|Where|Change|How to undo it", part, 0, func(cleanup engagement.Cleanup) []line {
			state, undo := tag("pending"), text(cleanup.Undo)
			if done(cleanup) {
				state = tag("done")
				undo = text(muted(strings.TrimSpace("Undone by " + cleanup.DoneBy + ", " + minute(*cleanup.Done) + " UTC. " + cleanup.Note)))
			}
			return row(state, code(cleanup.Target), cleanup.Change, undo)
		})
	}
}
