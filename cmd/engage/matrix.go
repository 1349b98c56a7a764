package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"engage/engagement"
	"engage/internal/safe"
	"engage/internal/textfile"
	"engage/web/client"
)

// Limits on a matrix.
const (
	maxCases = 1000
	// maxGathered is how much of each branch's output is printed. The rest stays with its run.
	maxGathered = 256 << 10
)

type matrixFlags struct {
	exec     execFlags
	machine  machineFlags
	values   []string
	from     string
	parallel int
	keep     bool
}

// A matrixCase is one branch, and what came of it.
type matrixCase struct {
	Value  string          `json:"value"`
	Run    *engagement.Run `json:"run,omitempty"`
	Stdout string          `json:"stdout"`
	Stderr string          `json:"stderr"`
	Cut    bool            `json:"cut,omitempty"`
	Error  string          `json:"error,omitempty"`
}

func matrixCommand() *cobra.Command {
	var f matrixFlags
	cmd := &cobra.Command{
		Use:   "matrix SNAPSHOT [flags] [-- COMMAND...]",
		Short: "Fork a snapshot once for each value or command, and gather the results",
		Long: `Fork a snapshot once for each value or command, and gather the results.

With a COMMAND, each {} in its arguments becomes the value, which is also in
$ENGAGE_VALUE; in a shell's script use the variable, so that a value stays
text. Without one, each value is itself a command for the guest's shell.

The exit status is 0 if every branch's was, and otherwise 1.`,
		Example: `  engage matrix snap-4kq2m7xw5fzc --value /admin --value /export -- curl -sb jar https://app.example.com{}
  engage matrix snap-4kq2m7xw5fzc --from commands.txt --parallel 8 --keep`,
		Args:                  cobra.MinimumNArgs(1),
		Annotations:           runAnnotations,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1:]) },
	}
	f.exec.add(cmd)
	f.machine.add(cmd, true)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.values, "value", nil, "one value; give the flag again for more")
	flags.StringVar(&f.from, "from", "", "a `file` with a value on each line, or - for standard input")
	flags.IntVarP(&f.parallel, "parallel", "j", 4, "how many branches run at once")
	flags.BoolVar(&f.keep, "keep", false, "leave each branch running, as a VM that stays")
	cmd.MarkFlagsOneRequired("value", "from")
	for _, name := range []string{"detach", "stdin"} {
		flags.Lookup(name).Hidden = true
	}
	return withJSON(cmd)
}

func (f *matrixFlags) run(cmd *cobra.Command, snapshotID string, argv []string) error {
	cases, err := f.cases(cmd)
	if err != nil {
		return err
	}
	f.machine.Snapshot = snapshotID
	var req engagement.RunRequest
	if req.ExecRequest, err = f.exec.request(argv); err != nil {
		return err
	}
	if req.Machine, err = f.machine.machine(cmd); err != nil {
		return err
	}
	c, err := connect(cmd, need{worker: true})
	if err != nil {
		return err
	}
	snapshot, err := c.SnapshotInfo(cmd.Context(), snapshotID)
	if err != nil {
		return err
	}

	var branches errgroup.Group
	branches.SetLimit(f.parallel)
	for i := range cases {
		branches.Go(func() error {
			one := &cases[i]
			err := f.try(cmd.Context(), c, snapshot.Engagement, withValue(req, one.Value), one)
			if err == nil && f.exec.out != "" {
				err = saveArtifacts(cmd.Context(), c, *one.Run, filepath.Join(f.exec.out, strconv.Itoa(i+1)))
			}
			if err != nil {
				one.Error = err.Error()
			}
			say(cmd, "[%d/%d] %s: %s", i+1, len(cases), safe.Shorten(one.Value, 60), one.outcome())
			return nil
		})
	}
	_ = branches.Wait() // each case holds its own error
	return printCases(cmd, cases)
}

func (f *matrixFlags) cases(cmd *cobra.Command) (cases []matrixCase, err error) {
	if f.parallel < 1 || f.exec.detach || f.exec.stdin {
		return nil, errors.New("a matrix needs a --parallel of at least 1, and takes neither --detach nor --stdin")
	}
	for _, value := range f.values {
		cases = append(cases, matrixCase{Value: value})
	}
	if f.from != "" {
		source, err := readScopeInput(cmd, f.from)
		if err != nil {
			return nil, err
		}
		text, bad := textfile.Decode(source)
		if bad != nil {
			return nil, fmt.Errorf("%s:%d: %w", f.from, bad.Line, bad)
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); line != "" {
				cases = append(cases, matrixCase{Value: line})
			}
		}
	}
	if len(cases) == 0 || len(cases) > maxCases {
		return nil, fmt.Errorf("a matrix takes from 1 to %d values, and this has %d", maxCases, len(cases))
	}
	return cases, nil
}

// withValue returns the request for one branch.
func withValue(req engagement.RunRequest, value string) engagement.RunRequest {
	with := func(m map[string]string, key, value string) map[string]string {
		extended := map[string]string{key: value}
		maps.Copy(extended, m)
		return extended
	}
	template := req.Argv
	req.Argv = engagement.InBash(value)
	if len(template) > 0 {
		req.Argv = nil
		for _, arg := range template {
			req.Argv = append(req.Argv, strings.ReplaceAll(arg, "{}", value))
		}
	}
	req.Env, req.Labels = with(req.Env, "ENGAGE_VALUE", value), with(req.Labels, "value", safe.Shorten(value, 48))
	return req
}

// try runs one branch to its end.
func (f *matrixFlags) try(ctx context.Context, c *client.Client, name string, req engagement.RunRequest, result *matrixCase) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	run, err := f.submit(context.WithoutCancel(ctx), c, name, req)
	if err != nil {
		return err
	}
	var stdout, stderr strings.Builder
	finished, err := c.Follow(ctx, run.ID, 0, func(o engagement.Output) error {
		if result.Cut = result.Cut || len(o.Chunks) > 0 && stdout.Len()+stderr.Len() > maxGathered; result.Cut {
			return nil
		}
		return writeChunks(o.Chunks, &stdout, &stderr)
	})
	if err != nil {
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_, cancelErr := c.Cancel(ending, run.ID)
		return errors.Join(err, cancelErr)
	}
	result.Run, result.Stdout, result.Stderr = &finished, stdout.String(), stderr.String()
	return nil
}

func (f *matrixFlags) submit(ctx context.Context, c *client.Client, name string, req engagement.RunRequest) (engagement.Run, error) {
	if !f.keep {
		return c.Submit(ctx, name, req)
	}
	vms, err := c.CreateVMs(ctx, name, engagement.VMRequest{Machine: req.Machine, Labels: req.Labels, Reason: req.Reason})
	if err != nil {
		return engagement.Run{}, err
	}
	return c.Exec(ctx, vms[0].ID, req.ExecRequest)
}

func (m matrixCase) outcome() string {
	if m.Error != "" {
		return m.Error
	}
	return outcome(*m.Run)
}

func printCases(cmd *cobra.Command, cases []matrixCase) (err error) {
	out, failed := guarded(cmd.OutOrStdout()), 0
	for _, one := range cases {
		if one.Error != "" || exitOf(*one.Run) != nil {
			failed++
		}
		if wantsJSON(cmd) || one.Run == nil {
			continue
		}
		fmt.Fprintln(out, safe.Line(fmt.Sprintf("== %s (%s in %s): %s", one.Value, one.Run.ID, one.Run.VM, one.outcome())))
		if text := one.Stdout + one.Stderr; text != "" {
			_, err = io.WriteString(out, strings.TrimSuffix(text, "\n")+"\n")
		}
		if one.Cut {
			say(cmd, "engage: there is more; see `engage logs %s`", one.Run.ID)
		}
		reportConditions(cmd, *one.Run)
	}
	if wantsJSON(cmd) {
		err = printJSON(cmd.OutOrStdout(), cases)
	}
	switch {
	case cmd.Context().Err() != nil:
		return exitError{status: interrupted}
	case err == nil && failed > 0:
		return exitError{1, fmt.Errorf("%d of %d branches failed", failed, len(cases))}
	}
	return err
}
