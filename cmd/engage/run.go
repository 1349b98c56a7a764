package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/client"
)

// The statuses of run and vm exec that are not the command's own.
const (
	timedOut     = 124
	engageFailed = 125
	interrupted  = 130
)

// runAnnotations make every failure of engage's own exit with engageFailed.
var runAnnotations = map[string]string{failureStatus: strconv.Itoa(engageFailed)}

func runCommand() *cobra.Command {
	var (
		exec    execFlags
		machine machineFlags
	)
	cmd := &cobra.Command{
		Use:   "run NAME [flags] -- COMMAND...",
		Short: "Run a command in a fresh VM",
		Long: `Run a command in a fresh VM, under the engagement's scope.

The output and the exit status are the command's: 124 if it timed out, 125 if
engage failed or cut it short. What it leaves in /engage/out is kept with the
run, and scanners' reports there become findings. Ctrl-C cancels it.`,
		Example:               `  engage run example -- nmap -sV -iL targets.txt -oX out/scan.xml`,
		Args:                  commandArgs,
		Annotations:           runAnnotations,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var req engagement.RunRequest
			if req.ExecRequest, err = exec.request(args[1:]); err != nil {
				return err
			}
			if req.Machine, err = machine.machine(cmd); err != nil {
				return err
			}
			c, err := connect(cmd, machine.need())
			if err != nil {
				return err
			}
			// Not cancellable: a run that is queued must be known, so that Ctrl-C can end it.
			run, err := c.Submit(context.WithoutCancel(cmd.Context()), args[0], req)
			if err != nil {
				return refusedAt(cmd, machine.scopePath, err)
			}
			return exec.attend(cmd, c, run)
		},
	}
	exec.add(cmd)
	machine.add(cmd, false)
	cmd.Flags().StringVar(&machine.Snapshot, "snapshot", "", "run in a fork of the snapshot with this `ID`")
	return cmd
}

// attend follows a run as if its command ran here.
func (f *execFlags) attend(cmd *cobra.Command, c *client.Client, run engagement.Run) error {
	if f.detach {
		return printIDs(cmd.OutOrStdout(), []string{run.ID})
	}
	// A closed terminal or pipe must cancel the run, and not just end this program.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // the write fails instead
	defer stop()
	cmd.SetContext(ctx)
	id := run.ID
	if f.stdin {
		go forwardInput(ctx, c, id, cmd.InOrStdin())
	}
	run, err := relayOutput(cmd, c, id, 0, true)
	if err != nil {
		// Whoever was reading has gone, so the command must not go on sending.
		if _, cancelErr := c.Cancel(context.WithoutCancel(ctx), id); cancelErr != nil {
			return fmt.Errorf("%s may still be running; try `engage cancel %[1]s`: %w", id, errors.Join(err, cancelErr))
		}
		if ctx.Err() != nil {
			return exitError{interrupted, fmt.Errorf("%s was cancelled", id)}
		}
		return err
	}
	reportConditions(cmd, run)
	if f.out != "" {
		if err := saveArtifacts(ctx, c, run, f.out); err != nil {
			return fmt.Errorf("%w; the files stay with the run: see `engage artifacts %s`", err, id)
		}
	}
	return exitOf(run)
}

// exitOf returns the error whose status stands for the end of a run.
func exitOf(run engagement.Run) error {
	switch {
	case run.State == engagement.RunTimedOut:
		return exitError{timedOut, fmt.Errorf("%s timed out: %s", run.ID, run.StateReason)}
	case run.State != engagement.RunFinished || run.ExitCode == nil:
		return exitError{engageFailed, fmt.Errorf("%s: %s", run.ID, outcome(run))}
	case *run.ExitCode != 0:
		return exitError{status: *run.ExitCode}
	}
	return nil
}

// relayOutput writes a run's output after a chunk to this program's own. Unless
// told to follow, it stops at what there is so far.
func relayOutput(cmd *cobra.Command, c *client.Client, id string, after int, follow bool) (engagement.Run, error) {
	stdout, stderr := guarded(cmd.OutOrStdout()), guarded(cmd.ErrOrStderr())
	if follow {
		return c.Follow(cmd.Context(), id, after, func(o engagement.Output) error { return writeChunks(o.Chunks, stdout, stderr) })
	}
	for {
		o, err := c.Output(cmd.Context(), id, after, 0)
		if err == nil {
			err = writeChunks(o.Chunks, stdout, stderr)
		}
		if after += len(o.Chunks); err != nil || o.Done || len(o.Chunks) == 0 {
			return o.Run, err
		}
	}
}

// forwardInput passes input on until it ends, or the command stops taking it.
func forwardInput(ctx context.Context, c *client.Client, id string, in io.Reader) {
	buffer := make([]byte, 128<<10)
	for {
		n, readErr := in.Read(buffer)
		input := engagement.Input{Data: buffer[:n], Close: readErr != nil}
		err := c.SendInput(ctx, id, input)
		for engagement.CodeOf(err) == engagement.CodeBusy { // it is still queued, and nothing was taken
			err = c.SendInput(ctx, id, input)
		}
		if err != nil || readErr != nil {
			return
		}
	}
}

// saveArtifacts writes a run's files below a folder.
func saveArtifacts(ctx context.Context, c *client.Client, run engagement.Run, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, artifact := range run.Artifacts {
		if err := saveArtifact(ctx, c, run.ID, artifact, root); err != nil {
			return fmt.Errorf("cannot save %s: %w", artifact.Name, err)
		}
	}
	return nil
}

func saveArtifact(ctx context.Context, c *client.Client, run string, artifact engagement.Artifact, root *os.Root) error {
	body, err := c.Artifact(ctx, run, artifact.Name)
	if err != nil {
		return err
	}
	defer body.Close()
	hash := sha256.New()
	if err = writeBelow(root, artifact.Name, 0o644, io.TeeReader(body, hash)); err == nil && hex.EncodeToString(hash.Sum(nil)) != artifact.SHA256 {
		return errors.New("it does not have the hash that its worker recorded")
	}
	return err
}
