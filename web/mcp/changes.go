package mcp

import (
	"context"

	"engage/engagement"
	"engage/web/client"
)

func (t tools) changes() {
	addWithin(t, "record_change", adds, "Record a change that you made to a target, such as an account made, a file left or a setting altered. The client's report lists it.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			Target string `json:"target" jsonschema:"Where the change was made."`
			Change string `json:"change" jsonschema:"What was changed."`
			Undo   string `json:"undo,omitempty" jsonschema:"How to undo it."`
			Run    string `json:"run,omitempty" jsonschema:"The run that made it."`
		}) (any, error) {
			change, err := c.AddCleanup(ctx, name, engagement.CleanupRequest{Target: in.Target, Change: in.Change, Undo: in.Undo, Run: in.Run})
			return describeChange(change), err
		})
	addWithin(t, "list_changes", reads, "List the recorded changes to targets.", func(ctx context.Context, c *client.Client, name string, in struct {
		within
		Pending bool `json:"pending,omitempty" jsonschema:"Only those that are not undone yet."`
		page
	}) (any, error) {
		read := engagement.Pages(ctx, c.Cleanups, name, engagement.CleanupFilter{Pending: in.Pending})
		return listing("changes", engagement.Paging{Cursor: in.Cursor}, read, describeChange)
	})
	add(t, "mark_change_undone", adds, "Record that you have undone a change. It sends nothing itself.", func(ctx context.Context, c *client.Client, in struct {
		Change string `json:"change" jsonschema:"Its ID."`
		Note   string `json:"note,omitempty" jsonschema:"How it was undone, or checked."`
	}) (any, error) {
		change, err := c.FinishCleanup(ctx, in.Change, in.Note)
		return describeChange(change), err
	})
}

// describeChange marks the words, which may quote a target.
func describeChange(c engagement.Cleanup) any {
	return result{
		"change": c.ID, "run": c.Run, "actor": c.Actor, "undone": c.Done != nil,
		"untrusted_text": result{"target": clip(c.Target, 600), "change": clip(c.Change, 4000), "undo": clip(c.Undo, 4000), "note": clip(c.Note, 1000)},
	}
}
