package report

import (
	"slices"

	"engage/engagement"
)

// approvals lists every request that only a person could grant. None falls off the end of a table.
func (c *composer) approvals() {
	if len(c.Approvals) == 0 {
		return
	}
	c.heading("Approvals")
	for part := range slices.Chunk(c.Approvals, maxRows) {
		table(&c.flow, "approvals", "For|Reason given|Asked (UTC)|Answer (UTC)", part, 0, func(a engagement.Approval) []line {
			return row(a.Summary, a.Reason, text("by ", a.RequestedBy, "\n", muted(minute(a.Requested))), answerTo(a))
		})
	}
}

func answerTo(a engagement.Approval) line {
	if a.DecidedBy == "" || a.Decided == nil {
		return text("not granted: ", string(a.State))
	}
	if a.State == engagement.ApprovalDenied {
		return text("denied by ", a.DecidedBy, "\n", muted(minute(*a.Decided)))
	}
	answer := text("granted by ", a.DecidedBy)
	if a.Own {
		answer = text(answer, ", with no second person")
	}
	if a.EndedBy != "" {
		answer = text(answer, "; ended early by ", a.EndedBy)
	}
	return text(answer, "\n", muted(minute(*a.Decided)))
}
