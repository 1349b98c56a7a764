package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"engage/engagement"
	"engage/internal/sleep"
)

// Submit queues a command in a VM of its own.
func (c *Client) Submit(ctx context.Context, name string, req engagement.RunRequest) (engagement.Run, error) {
	return post[engagement.Run](ctx, c, at("/engagements/%s/runs", name), req)
}

// Exec queues a command in a VM that stays.
func (c *Client) Exec(ctx context.Context, vm string, req engagement.ExecRequest) (engagement.Run, error) {
	return post[engagement.Run](ctx, c, at("/vms/%s/runs", vm), req)
}

// OpenShell enters one of the caller's shells in a VM, or starts one. [Client.Follow]
// reads its screen, and [Client.SendInput] types.
func (c *Client) OpenShell(ctx context.Context, vm string, req engagement.ShellRequest) (engagement.Shell, error) {
	return post[engagement.Shell](ctx, c, at("/vms/%s/shells", vm), req)
}

// LeaveShell records that the caller no longer watches a shell, which goes on.
func (c *Client) LeaveShell(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodPost, at("/runs/%s/leave", id), nil)
}

// Runs lists an engagement's runs.
func (c *Client) Runs(ctx context.Context, name string, f engagement.RunFilter) (engagement.Page[engagement.Run], error) {
	return get[engagement.Page[engagement.Run]](ctx, c, at("/engagements/%s/runs", name), query{"vm": f.VM, "active": f.Active, "text": f.Text, "label": f.Labels}.with(f.Paging))
}

// Run returns a run, with what the scope has refused it so far.
func (c *Client) Run(ctx context.Context, id string) (engagement.Run, error) {
	return get[engagement.Run](ctx, c, at("/runs/%s", id), nil)
}

// Cancel ends a run.
func (c *Client) Cancel(ctx context.Context, id string) (engagement.Run, error) {
	return post[engagement.Run](ctx, c, at("/runs/%s/cancel", id), nil)
}

// SentInput lists what was typed or piped to a run.
func (c *Client) SentInput(ctx context.Context, id string, p engagement.Paging) (engagement.Page[engagement.SentInput], error) {
	return get[engagement.Page[engagement.SentInput]](ctx, c, at("/runs/%s/input", id), query{}.with(p))
}

// SendInput passes input to a run that the same token started.
func (c *Client) SendInput(ctx context.Context, id string, in engagement.Input) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	// A key would cost every keystroke two commits, so only what surely had no
	// effect is sent again.
	for {
		_, err := exchange[struct{}](ctx, c, http.MethodPost, at("/runs/%s/input", id), nil, http.Header{"Content-Type": {"application/json"}}, body)
		if engagement.CodeOf(err) != engagement.CodeRateLimited {
			return err
		}
		time.Sleep(pauses[0])
	}
}

// Artifact opens a file that a run left in its output folder.
func (c *Client) Artifact(ctx context.Context, id, name string) (io.ReadCloser, error) {
	return c.download(ctx, at("/runs/%s/artifact", id), query{"name": name})
}

// Output returns a run's output after the chunk with the given number. If
// there is none yet, it waits up to the given time, which is at most a minute.
func (c *Client) Output(ctx context.Context, id string, after int, wait time.Duration) (engagement.Output, error) {
	return get[engagement.Output](ctx, c, at("/runs/%s/output", id), query{"after": after, "wait": wait})
}

// followPatience is how long Follow waits for a server that has gone away.
const followPatience = 2 * time.Minute

// Follow passes each piece of a run's output after the given chunk to handle,
// as it comes, and returns the run once it is over. It rides out a dropped
// connection or a restart of the server.
func (c *Client) Follow(ctx context.Context, id string, after int, handle func(engagement.Output) error) (engagement.Run, error) {
	heard := time.Now()
	for {
		out, err := c.Output(ctx, id, after, 30*time.Second)
		if err != nil {
			if refusal, ok := errors.AsType[*engagement.Refusal](err); ok && refusal.RetryAfterSeconds == 0 || time.Since(heard) > followPatience {
				return out.Run, err
			}
			if err := sleep.For(ctx, time.Second); err != nil {
				return out.Run, err
			}
			continue
		}
		heard, after = time.Now(), after+len(out.Chunks)
		if err := handle(out); err != nil || out.Done {
			return out.Run, err
		}
	}
}
