package mcp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"engage/engagement"
	"engage/web/client"
)

// A command is what run and exec share.
type command struct {
	Command        string            `json:"command" jsonschema:"A command for bash, run as root in /engage. /engage/targets.txt lists the targets."`
	Reason         string            `json:"reason,omitempty" jsonschema:"Why, for the audit log."`
	TimeoutSeconds float64           `json:"timeout_seconds,omitempty" jsonschema:"When to end it; by default the scope's run_timeout."`
	Files          map[string]string `json:"files,omitempty" jsonschema:"Text files to write first, by path."`
	Secrets        []string          `json:"secrets,omitempty" jsonschema:"Keys from list_secrets. Each is then the file /run/secrets/KEY."`
	patience
}

func (in command) request() engagement.ExecRequest {
	req := engagement.ExecRequest{Command: engagement.Command{Argv: engagement.InBash(in.Command), TimeoutSeconds: in.TimeoutSeconds, Secrets: in.Secrets}, Reason: in.Reason}
	for _, path := range slices.Sorted(maps.Keys(in.Files)) {
		req.Files = append(req.Files, engagement.File{Path: path, Data: []byte(in.Files[path])})
	}
	return req
}

// narrowed limits a VM to a part of the scope.
type narrowed struct {
	Targets []string `json:"targets,omitempty" jsonschema:"Narrow the VM to these addresses, ranges, names or HOST:PORT. It never gets more than the scope."`
}

const returnsEarly = " If it is not done within wait_seconds, or as soon as the scope blocks it, the result has done: false and the command goes on: follow it with get_run."

func (t tools) runs() {
	addWithin(t, "run", sends, "Run a command in a fresh VM, which ends with it."+returnsEarly,
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			command
			narrowed
			Toolkit  string `json:"toolkit,omitempty" jsonschema:"The VM's set of tools; by default the scope's."`
			Snapshot string `json:"snapshot,omitempty" jsonschema:"Start from this snapshot instead."`
		}) (any, error) {
			run, err := c.Submit(context.WithoutCancel(ctx), name, engagement.RunRequest{
				ExecRequest: in.request(), Machine: engagement.Machine{Toolkit: in.Toolkit, Snapshot: in.Snapshot, Targets: in.Targets},
			})
			if err != nil {
				return nil, err
			}
			return started(ctx, c, run, in.wait())
		})
	add(t, "exec", sends, "Run a command in a VM that stays."+returnsEarly,
		func(ctx context.Context, c *client.Client, in struct {
			VM string `json:"vm"`
			command
		}) (any, error) {
			run, err := c.Exec(context.WithoutCancel(ctx), in.VM, in.request())
			if err != nil {
				return nil, err
			}
			return started(ctx, c, run, in.wait())
		})
	add(t, "get_run", reads, "Wait for a run, and read its output from a cursor on. It returns early if the scope blocks something new.",
		func(ctx context.Context, c *client.Client, in struct {
			Run string `json:"run"`
			page
			patience
		}) (any, error) {
			from, ok := parsePlace(in.Cursor)
			if !ok {
				return nil, engagement.Refuse(engagement.CodeInvalid, "%.40q is no cursor; pass the next_cursor of the result before", in.Cursor)
			}
			if err := keepIfOwn(ctx, c, in.Run); err != nil {
				return nil, err
			}
			return follow(ctx, c, in.Run, from, in.wait())
		})
	addWithin(t, "list_runs", reads, "List the runs, the newest first, with their commands. get_run reads the output of one.",
		func(ctx context.Context, c *client.Client, name string, in struct {
			within
			VM     string `json:"vm,omitempty" jsonschema:"Only this VM's."`
			Active bool   `json:"active,omitempty" jsonschema:"Only those that are not over."`
			page
		}) (any, error) {
			read := engagement.Pages(ctx, c.Runs, name, engagement.RunFilter{VM: in.VM, Active: in.Active})
			return listing("runs", engagement.Paging{Cursor: in.Cursor, Newest: true}, read, func(run engagement.Run) any {
				return result{
					"run": run.ID, "vm": run.VM, "actor": run.Actor, "state": run.State, "exit_code": run.ExitCode, "conditions": run.Conditions, "created": run.Created,
					"artifact_count": len(run.Artifacts), "untrusted_command": commandOf(run.Argv), "untrusted_reason": clip(run.Reason, 300),
				}
			})
		})
	add(t, "cancel_run", destroys, "End a run.", func(ctx context.Context, c *client.Client, in struct {
		Run string `json:"run"`
	}) (any, error) {
		run, err := c.Cancel(ctx, in.Run)
		return describeRun(run), err
	})
}

// started follows a new run. Whatever goes wrong now, the agent must learn the
// run's ID, or it would start the command again. If it has given the call up it
// never will, so the run is cancelled.
func started(ctx context.Context, c *client.Client, run engagement.Run, wait time.Duration) (any, error) {
	if err := vigilOf(ctx).keep(c, run.ID); err != nil {
		return nil, err
	}
	out, err := follow(ctx, c, run.ID, beginning(), wait)
	if ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), abandon(c, run.ID))
	}
	if err != nil {
		out = describeRun(run)
		out["done"], out["cannot_follow"] = false, refusalOf(err)
	}
	return out, nil
}

// keepIfOwn has a run end with its reader, if the reader's token started it.
func keepIfOwn(ctx context.Context, c *client.Client, id string) error {
	run, err := c.Run(ctx, id)
	if err != nil || run.State.Final() {
		return err
	}
	me, err := c.Me(ctx)
	if err != nil || me.ID != run.ActorID {
		return err
	}
	return vigilOf(ctx).keep(c, id)
}

// follow gathers output until the run ends, the result is full, the time is up,
// or there is a block that the agent has not heard of.
func follow(ctx context.Context, c *client.Client, id string, at place, wait time.Duration) (result, error) {
	var (
		deadline = time.Now().Add(wait)
		streams  = map[engagement.Stream]string{}
		run      engagement.Run
		done     bool
	)
	for {
		out, err := c.Output(ctx, id, at.chunk, min(max(time.Until(deadline), 0), time.Second))
		if err != nil {
			return nil, err
		}
		full := at.take(out.Chunks, streams)
		if run, done = out.Run, out.Done && !full; !out.Done {
			if run, err = c.Run(ctx, id); err != nil {
				return nil, err
			}
		}
		// The rest of a run that has ended is moments away.
		if done || full || len(run.Blocked) > at.blocks && !run.State.Final() || !time.Now().Before(deadline) {
			break
		}
	}

	vigilOf(ctx).answered(run)
	out := describeRun(run)
	out["done"] = done
	if !done {
		at.blocks = len(run.Blocked)
		out["next_cursor"] = at.cursor()
	}
	for _, stream := range []engagement.Stream{engagement.Stdout, engagement.Stderr} {
		if done { // nothing will complete it
			streams[stream] += at.held[stream]
		}
		if text := streams[stream]; text != "" {
			out["untrusted_"+string(stream)] = clip(text, maxText+maxHeld)
		}
	}
	return out, nil
}

func describeRun(run engagement.Run) result {
	out := result{"run": run.ID, "vm": run.VM, "state": run.State, "conditions": run.Conditions}
	if run.ExitCode != nil {
		out["exit_code"] = *run.ExitCode
	}
	if run.StateReason != "" {
		out["untrusted_state_reason"] = clip(run.StateReason, 500) // it may quote the guest
	}
	if len(run.Blocked) > 0 {
		out["blocked"] = fit(run.Blocked, maxList, func(b engagement.Block) any {
			// A target can choose the name that a tool looks up.
			return result{"untrusted_destination": clip(b.Destination, 300), "protocol": b.Protocol, "ports": b.Ports, "packets": b.Packets, "code": b.Code, "line": b.Line, "reason": clip(b.Reason, 300)}
		})
	}
	if len(run.LeftOut) > 0 {
		out["untrusted_left_out"] = fit(run.LeftOut, maxList, func(o engagement.Omission) any {
			return result{"name": clip(o.What(), 300), "reason": clip(o.Reason, 300)}
		})
	}
	if len(run.Artifacts) > 0 {
		out["artifact_count"], out["untrusted_artifacts"] = len(run.Artifacts), fit(run.Artifacts, maxList, func(a engagement.Artifact) any {
			return result{"name": clip(a.Name, 300), "size": a.Size, "warnings": fit(a.Warnings, 600, func(w string) any { return clip(w, 300) })}
		})
	}
	return out
}

// commandOf writes a run's command. A plan builds some from what targets have answered.
func commandOf(argv []string) string {
	if len(argv) == 3 && slices.Equal(argv, engagement.InBash(argv[2])) {
		return clip(argv[2], 500)
	}
	return clip(engagement.CommandLine(argv), 500)
}
