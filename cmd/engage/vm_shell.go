package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

// leaveKey is Ctrl-].
const leaveKey = 0x1d

var errLeft = errors.New("left the shell")

func vmShellCommand() *cobra.Command {
	var req engagement.ShellRequest
	cmd := online("shell VM [-- COMMAND...]", "Open a terminal in a VM, or go back to it; it is recorded", cobra.MinimumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		req.Argv = args[1:]
		return runShell(cmd, c, args[0], req)
	})
	cmd.Long = `Open a terminal in a VM, with bash or the given command. If you have one there
with that command already, go back to it.

It lasts as long as its VM. Ctrl-] leaves it running, and so does a closed window
or a lost connection; "exit" or "engage cancel RUN" ends it. It is a run like any
other: play it back with "engage logs RUN --cast".`
	cmd.Annotations = runAnnotations
	cmd.Flags().BoolVar(&req.New, "new", false, "start another, though you have one there")
	cmd.Flags().StringVar(&req.Run, "run", "", "go back to the shell with this `ID`, and not to the latest")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, for the record")
	return cmd
}

func runShell(cmd *cobra.Command, c *client.Client, vm string, req engagement.ShellRequest) error {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
		return errors.New("a shell needs a terminal; in a script use `engage vm exec`, with --stdin if need be")
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()
	req.Terminal, req.Env = terminalSize(), map[string]string{"TERM": cmp.Or(os.Getenv("TERM"), "xterm")}
	shell, err := c.OpenShell(context.WithoutCancel(ctx), vm, req)
	if err != nil {
		return err
	}
	id := shell.Run.ID
	if shell.Resumed {
		say(cmd, "back in %s; Ctrl-] leaves it running", id)
	} else {
		say(cmd, "recording as %s; Ctrl-] leaves it running", id)
	}
	run, err := driveTerminal(ctx, c, shell, req.Terminal)
	if err == nil {
		reportConditions(cmd, run)
		return exitOf(run)
	}
	if errors.Is(err, errLeft) {
		err = nil
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	err = errors.Join(err, c.LeaveShell(leaving, id))
	fmt.Fprintln(cmd.ErrOrStderr())
	say(cmd, "%s goes on; go back with `engage vm shell %s --run %[1]s`, or end it with `engage cancel %[1]s`", id, vm)
	return err
}

// driveTerminal joins this terminal to a shell until that ends, or else is left.
func driveTerminal(ctx context.Context, c *client.Client, shell engagement.Shell, size engagement.Terminal) (engagement.Run, error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return engagement.Run{}, err
	}
	defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // nothing is left to try
	ctx, leave := context.WithCancelCause(ctx)
	defer leave(nil)
	id := shell.Run.ID
	go func() { leave(forwardKeys(ctx, c, id, os.Stdin)) }()
	go func() { // by asking, since not every system has a signal for it
		for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
			if now := terminalSize(); now != size && c.SendInput(ctx, id, engagement.Input{Terminal: &now}) == nil {
				size = now
			}
		}
	}()
	screen := &screenFilter{w: os.Stdout}
	run, err := c.Follow(ctx, id, shell.After, func(o engagement.Output) error { return writeChunks(o.Chunks, screen, screen) })
	if err != nil {
		fmt.Fprint(os.Stdout, plainScreen)
		err = cmp.Or(context.Cause(ctx), err)
	}
	return run, err
}

// plainScreen undoes what a program that is left running may have set: colours, a hidden cursor,
// the other screen, and reports of the mouse and of pasting.
const plainScreen = "\x1b[m\x1b[?25h\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?2004l"

// forwardKeys types into a shell until leaveKey is pressed. Keys that the shell
// cannot take, as in a pause, are dropped with a word: later they might mean something else.
func forwardKeys(ctx context.Context, c *client.Client, id string, in io.Reader) error {
	buffer := make([]byte, 128<<10)
	for {
		n, readErr := in.Read(buffer)
		keys, _, leaves := bytes.Cut(buffer[:n], []byte{leaveKey})
		var err error
		for len(keys) > 0 {
			if err = c.SendInput(ctx, id, engagement.Input{Data: keys}); engagement.CodeOf(err) != engagement.CodeBusy { // or it is still queued
				break
			}
		}
		if err != nil && ctx.Err() == nil && engagement.CodeOf(err) != engagement.CodeConflict { // of its end, the output tells
			fmt.Fprintf(os.Stderr, "\r\nengage: not typed: %s\r\n", safe.Line(err.Error()))
		}
		if leaves || readErr != nil {
			return errLeft
		}
	}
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
