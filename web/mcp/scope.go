package mcp

import (
	"context"

	"engage/engagement"
	"engage/web/client"
)

func (t tools) scope() {
	addWithin(t, "get_scope", reads, "Read the scope file, the engagement's state and window, the approvals that are pending or in force, and this token's role and budget.", getScope)
	addWithin(t, "check_destination", reads, "Ask whether a packet to a destination would be let through now, and what decides: a line of the scope, a host that was shut because its service failed, a pause or the window. It sends nothing.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			Destination string `json:"destination" jsonschema:"As in 203.0.113.7:443/tcp, [2001:db8::1]:53/udp, 203.0.113.7/icmp or example.com:443/tcp."`
		}) (any, error) {
			return c.Explain(ctx, name, in.Destination)
		})
	addWithin(t, "request_approval", adds, "Ask a person to open a target that has approval: true, or a listener on a VM, for a limited time. "+
		"It returns at once: follow it with get_approval. No answer means no.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			Target     string               `json:"target,omitempty" jsonschema:"The target's host as the scope has it, or a destination that it holds."`
			Listener   *engagement.Listener `json:"listener,omitempty" jsonschema:"Instead of a target: a VM's port, tcp or udp, to which hosts in scope may connect."`
			TTLSeconds float64              `json:"ttl_seconds,omitempty" jsonschema:"For how long; an hour by default."`
			Reason     string               `json:"reason" jsonschema:"What you mean to do and why, for the person who decides."`
		}) (any, error) {
			return c.RequestApproval(ctx, name, engagement.ApprovalRequest{Target: in.Target, Listener: in.Listener, TTLSeconds: in.TTLSeconds, Reason: in.Reason})
		})
	add(t, "get_approval", reads, "Wait for the answer to a request. Only the state granted permits anything, and only until expires.",
		func(ctx context.Context, c *client.Client, in struct {
			Approval string `json:"approval" jsonschema:"The request's ID."`
			patience
		}) (any, error) {
			approval, err := c.Approval(ctx, in.Approval, in.wait())
			approval.Scope = ""
			return approval, err
		})
	addWithin(t, "pause_engagement", destroys, "Stop all of the engagement's traffic at once, as when a target seems to suffer. Only a person can resume it.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			Reason string `json:"reason"`
		}) (any, error) {
			return c.Pause(ctx, name, in.Reason)
		})
}

func getScope(ctx context.Context, c *client.Client, name string, in struct {
	within
	Offset int `json:"offset,omitempty" jsonschema:"The next_offset of the result before, for a long file."`
}) (any, error) {
	status, err := c.Status(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := c.Scope(ctx, name, status.Revision)
	if err != nil {
		return nil, err
	}
	approvals, err := c.Approvals(ctx, name, engagement.ApprovalFilter{})
	if err != nil {
		return nil, err
	}
	me, err := c.Me(ctx)
	from := min(max(in.Offset, 0), len(file.Scope))
	text, used := visible(file.Scope[from:], 2*maxText)
	out := result{
		"engagement": name, "state": status.State, "window": status.Window, "revision": status.Revision, "scope": text,
		"role": me.RoleIn(status.ID), "budget": me.Budget,
		"approvals": fit(approvals.Items, maxList, func(a engagement.Approval) any {
			return result{"id": a.ID, "summary": clip(a.Summary, 300), "state": a.State, "expires": a.Expires}
		}),
	}
	if from+used < len(file.Scope) {
		out["next_offset"] = from + used
	}
	return out, err
}
