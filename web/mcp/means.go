package mcp

import (
	"context"
	"slices"

	"engage/engagement"
	"engage/web/client"
)

// means adds the tools that say what an agent has to work with.
func (t tools) means() {
	add(t, "list_toolkits", reads, "List the toolkits that a VM can have, with their chief programs and packages. In a VM, compgen -c lists every command.",
		func(ctx context.Context, c *client.Client, _ struct{}) (any, error) {
			list, err := c.Images(ctx)
			return describeToolkits(list), err
		})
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

// describeToolkits shares the room among the toolkits that some worker has, so that each is named.
func describeToolkits(list []engagement.Image) result {
	list = slices.DeleteFunc(list, func(i engagement.Image) bool { return len(i.Workers) == 0 })
	room := maxText / max(len(list), 1)
	return result{"toolkits": fit(list, 3*maxText+maxList, func(i engagement.Image) any {
		return result{
			"toolkit": i.Name, "description": clip(i.Description, 300), "imported": i.Container != nil,
			"programs": fit(i.Programs, room, whole), "packages": fit(i.Packages, room, whole),
		}
	})}
}
