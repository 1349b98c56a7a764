package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"engage/engagement"
	"engage/web/client"
)

func vmShellCommand() *cobra.Command {
	cmd := online("shell VM [-- COMMAND...]", "Open a terminal in a VM; it is recorded", cobra.MinimumNArgs(1), runShell)
	cmd.Long = `Open a terminal in a VM, with bash or the given command.

It is a run like any other, and ends at the scope's run_timeout. Play it back
with "engage logs RUN --cast".`
	cmd.Annotations = runAnnotations
	return cmd
}

func runShell(cmd *cobra.Command, c *client.Client, args []string) error {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
		return errors.New("a shell needs a terminal; in a script use `engage vm exec`, with --stdin if need be")
	}
	size := terminalSize()
	req := engagement.ExecRequest{Command: engagement.Command{
		Argv: args[1:], Terminal: &size, Env: map[string]string{"TERM": cmp.Or(os.Getenv("TERM"), "xterm")},
	}}
	if len(req.Argv) == 0 {
		req.Argv = []string{"bash", "--login"}
	}
	run, err := c.Exec(context.WithoutCancel(cmd.Context()), args[0], req)
	if err != nil {
		return err
	}
	id := run.ID
	say(cmd, "recording as %s", id)
	if run, err = driveTerminal(cmd.Context(), c, id, size); err != nil {
		_, cancelErr := c.Cancel(context.WithoutCancel(cmd.Context()), id)
		return errors.Join(err, cancelErr)
	}
	reportConditions(cmd, run)
	return exitOf(run)
}

func driveTerminal(ctx context.Context, c *client.Client, id string, size engagement.Terminal) (engagement.Run, error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return engagement.Run{}, err
	}
	defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // nothing is left to try
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go forwardInput(ctx, c, id, os.Stdin)
	go func() { // by asking, since not every system has a signal for it
		for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
			if now := terminalSize(); now != size && c.SendInput(ctx, id, engagement.Input{Terminal: &now}) == nil {
				size = now
			}
		}
	}()
	screen := &screenFilter{w: os.Stdout}
	return c.Follow(ctx, id, 0, func(o engagement.Output) error { return writeChunks(o.Chunks, screen, screen) })
}

func terminalSize() engagement.Terminal {
	columns, rows, _ := term.GetSize(int(os.Stdout.Fd())) // zero if it is unknown
	return engagement.Terminal{Rows: min(cmp.Or(max(rows, 0), 24), 1000), Columns: min(cmp.Or(max(columns, 0), 80), 1000)}
}

// A screenFilter lets a guest draw on the screen, and drops the control
// strings by which it could do more: set the clipboard or the title, transfer
// files, or have the terminal type.
type screenFilter struct {
	w io.Writer
	// lead is an ESC, or the first byte of a C1 control in UTF-8, that waits for the next byte.
	lead     byte
	dropping bool
}

const (
	bell   = 0x07
	abort  = 0x18
	escape = 0x1b
	c1Lead = 0xc2
)

func (f *screenFilter) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p)+1)
	for _, b := range p {
		lead := f.lead
		f.lead = 0
		switch {
		case lead == escape && (b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X'):
			f.dropping = true
		case lead == escape && b == '\\' && f.dropping:
			f.dropping = false
		case lead == c1Lead && b >= 0x80 && b <= 0x9f: // the same controls, in their other form
		case b == escape || b == c1Lead:
			f.lead = b
		case lead == escape && (b < ' ' || b >= 0x7f): // a terminal would skip this byte, and go on with the sequence
			f.lead = escape
		case f.dropping && lead != escape:
			f.dropping = b != bell && b != abort && b != '\n'
		case lead != 0:
			out, f.dropping = append(out, lead, b), false
		default:
			out = append(out, b)
		}
	}
	_, err := f.w.Write(out)
	return len(p), err
}
