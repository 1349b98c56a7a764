package mcp

import (
	"context"

	"engage/engagement"
	"engage/web/client"
)

// means adds the tools that say what an agent has to work with.
func (t tools) means() {
	addWithin(t, "list_secrets", reads, "List the keys of the secrets that a run or a VM can be given. No tool shows a value. "+
		"With hosts, the file in the VM holds a stand-in, which becomes the value in requests to those hosts.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			page
		}) (any, error) {
			read := func(p engagement.Paging) (engagement.Page[engagement.Secret], error) { return c.Secrets(ctx, name, p) }
			return listing("secrets", engagement.Paging{Cursor: in.Cursor}, read, whole)
		})
	add(t, "get_budget", reads, "Read this token's budget, and how much of it is used. What the budget does not name has no bound.",
		func(ctx context.Context, c *client.Client, _ struct{}) (any, error) { return c.Usage(ctx) })
}
