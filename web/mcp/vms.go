package mcp

import (
	"context"
	"strings"
	"time"

	"engage/attacktree"
	"engage/engagement"
	"engage/web/client"
)

// lasting describes VMs that stay.
type lasting struct {
	narrowed
	Name       string   `json:"name,omitempty" jsonschema:"A name that stands for the VM's ID. Several get -1, -2 and so on after it."`
	Secrets    []string `json:"secrets,omitempty" jsonschema:"Keys from list_secrets, for every command in the VM."`
	TTLSeconds float64  `json:"ttl_seconds,omitempty" jsonschema:"When each VM ends by itself; by default the scope's vm_ttl."`
	Reason     string   `json:"reason,omitempty" jsonschema:"Why, for the audit log."`
	patience
}

func (in lasting) create(ctx context.Context, c *client.Client, name string, m engagement.Machine, count int) (any, error) {
	m.Targets = in.Targets
	vms, err := c.CreateVMs(ctx, name, engagement.VMRequest{Machine: m, Name: in.Name, Secrets: in.Secrets, Count: count, TTLSeconds: in.TTLSeconds, Reason: in.Reason})
	deadline := time.Now().Add(in.wait())
	for i, vm := range vms {
		// The VMs exist however the wait ends, and the agent must learn their IDs.
		if vm, err := c.VM(ctx, vm.ID, max(time.Until(deadline), 0)); err == nil {
			vms[i] = vm
		}
	}
	return result{"vms": fit(vms, 3*maxText, func(vm engagement.VM) any { return describeVM(vm) })}, err
}

func describeVM(vm engagement.VM) result {
	out := result{"vm": vm.ID, "state": vm.State, "expires": vm.Expires}
	if vm.Name != "" {
		out["name"] = vm.Name
	}
	if vm.StateReason != "" {
		out["untrusted_state_reason"] = clip(vm.StateReason, 300)
	}
	return out
}

func (t tools) vms() {
	addWithin(t, "create_vm", adds, "Start a VM that stays, for exec, files and snapshots. Remove it when done: it counts against the budget.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			lasting
			Toolkit string `json:"toolkit,omitempty" jsonschema:"The VM's set of tools; by default the scope's."`
		}) (any, error) {
			return in.create(ctx, c, name, engagement.Machine{Toolkit: in.Toolkit}, 1)
		})
	addWithin(t, "list_vms", reads, "List the VMs that stay and have not ended, the newest first. An agent can use only those that are shared.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			page
		}) (any, error) {
			read := engagement.Pages(ctx, c.VMs, name, engagement.VMFilter{})
			return listing("vms", engagement.Paging{Cursor: in.Cursor, Newest: true}, read, func(vm engagement.VM) any {
				out := describeVM(vm)
				out["toolkit"], out["actor"], out["shared"] = vm.Toolkit, vm.Actor, vm.Shared
				if vm.Snapshot != "" {
					out["fork_of"] = vm.Snapshot
				}
				return out
			})
		})
	add(t, "remove_vm", destroys, "End a VM. Its runs, findings and snapshots stay.", func(ctx context.Context, c *client.Client, in struct {
		VM string `json:"vm"`
	}) (any, error) {
		vm, err := c.RemoveVM(ctx, in.VM)
		return describeVM(vm), err
	})
	add(t, "snapshot", adds, "Save a VM's memory, processes and disk, to fork later. The VM goes on.", func(ctx context.Context, c *client.Client, in struct {
		VM          string `json:"vm"`
		Note        string `json:"note,omitempty" jsonschema:"What state this is, for the tree."`
		WithRunning bool   `json:"with_running,omitempty" jsonschema:"Let commands that are still running go on in every fork."`
		WithSecrets bool   `json:"with_secrets,omitempty" jsonschema:"Save it though it has held a file secret, which every fork then has."`
	}) (any, error) {
		snap, err := c.Snapshot(ctx, in.VM, engagement.SnapshotRequest{Note: in.Note, WithRunning: in.WithRunning, WithSecrets: in.WithSecrets})
		return result{"snapshot": snap.ID, "vm": snap.VM}, err
	})
	add(t, "fork", adds, "Start VMs from a snapshot, each with a network of its own. A fork restores the VM, and never the target.",
		func(ctx context.Context, c *client.Client, in struct {
			Snapshot string `json:"snapshot"`
			Count    int    `json:"count,omitempty" jsonschema:"How many; 1 by default."`
			lasting
		}) (any, error) {
			snap, err := c.SnapshotInfo(ctx, in.Snapshot)
			if err != nil {
				return nil, err
			}
			return in.create(ctx, c, snap.Engagement, engagement.Machine{Snapshot: snap.ID}, in.Count)
		})
	addWithin(t, "get_tree", reads, "Draw the tree of VMs and snapshots, with what was run and found in each.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			part
		}) (any, error) {
			tree, err := c.Tree(ctx, name)
			if err != nil {
				return nil, err
			}
			var drawing strings.Builder
			if err := tree.WriteText(&drawing); err != nil {
				return nil, err
			}
			return in.read("untrusted_tree", strings.NewReader(drawing.String()))
		})
	add(t, "mark_node", adds, "Note what came of a VM or a snapshot, in the tree. It frees nothing.", func(ctx context.Context, c *client.Client, in struct {
		Node    string  `json:"node" jsonschema:"The ID of the VM or the snapshot."`
		Note    *string `json:"note,omitempty"`
		Outcome string  `json:"outcome,omitempty" jsonschema:"open, kept or dead_end."`
	}) (any, error) {
		return result{"node": in.Node}, c.MarkNode(ctx, in.Node, engagement.Mark{Note: in.Note, Outcome: attacktree.Outcome(in.Outcome)})
	})
}
