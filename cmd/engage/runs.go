package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func runsCommand() *cobra.Command {
	var filter engagement.RunFilter
	cmd := online("runs NAME", "List an engagement's runs", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Runs, args[0], filter)
		return printListing(cmd, page, "ID STATE EXIT CONDITIONS STARTED ACTOR COMMAND", func(r engagement.Run) []any {
			exit := "-"
			if r.ExitCode != nil {
				exit = fmt.Sprint(*r.ExitCode)
			}
			conditions := strings.ReplaceAll(strings.Trim(fmt.Sprint(r.Conditions), "[]"), " ", ",")
			return []any{r.ID, r.State, exit, cmp.Or(conditions, "-"), when(r.Started), r.Actor, safe.Shorten(engagement.CommandLine(r.Argv), 60)}
		})
	})
	cmd.Flags().BoolVar(&filter.Active, "active", false, "only runs that are not over")
	cmd.Flags().StringVar(&filter.VM, "vm", "", "only the runs of the VM with this `ID`")
	cmd.Flags().StringArrayVar(&filter.Labels, "label", nil, "only runs with the label `KEY=VALUE`")
	return withJSON(cmd)
}

func logsCommand() *cobra.Command {
	var follow, cast, input bool
	var after int
	cmd := online("logs RUN", "Print a run's output", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if input {
			page := engagement.Pages(cmd.Context(), c.SentInput, args[0], engagement.Paging{})
			return printListing(cmd, page, "TIME BYTES INPUT", func(in engagement.SentInput) []any {
				return []any{when(&in.At), in.Bytes, cmp.Or(in.SHA256, fmt.Sprintf("%q", in.Data))}
			})
		}
		if cast {
			recording, err := c.Cast(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer recording.Close()
			_, err = io.Copy(guarded(cmd.OutOrStdout()), recording)
			return err
		}
		run, err := relayOutput(cmd, c, args[0], after, follow)
		if err != nil {
			return err
		}
		if run.State.Final() && run.State != engagement.RunFinished {
			say(cmd, "engage: %s: %s", run.ID, outcome(run))
		}
		reportConditions(cmd, run)
		return nil
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run is over")
	cmd.Flags().IntVar(&after, "after", 0, "start after the chunk with this `number`")
	cmd.Flags().BoolVar(&cast, "cast", false, "print it as an asciicast, with its timing")
	cmd.Flags().BoolVar(&input, "input", false, "print what was typed, or the hashes of what was piped, in place of the output")
	cmd.MarkFlagsMutuallyExclusive("cast", "input", "follow")
	cmd.MarkFlagsMutuallyExclusive("cast", "input", "after")
	return cmd
}

func cancelCommand() *cobra.Command {
	return withJSON(online("cancel RUN", "End a run", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		run, err := c.Cancel(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), run)
		case !run.State.Final():
			return fmt.Errorf("worker %s has not said that %s has ended; it ends it as soon as it hears, and cannot send for more than 5 s without hearing", run.Worker, run.ID)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), run.ID, safe.Line(outcome(run)))
		return err
	}))
}

func artifactsCommand() *cobra.Command {
	var out string
	cmd := online("artifacts RUN", "List or save the files that a run left in /engage/out", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		run, err := c.Run(cmd.Context(), args[0])
		if err == nil && out != "" {
			err = saveArtifacts(cmd.Context(), c, run, out)
		}
		reportOmissions(cmd, run.LeftOut)
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), run.Artifacts)
		}
		return printTable(cmd.OutOrStdout(), "NAME SIZE SHA256", run.Artifacts, func(a engagement.Artifact) []any {
			return []any{a.Name, humanize.IBytes(uint64(a.Size)), a.SHA256}
		})
	})
	cmd.Flags().StringVar(&out, "out", "", "save them to this `folder`")
	return withJSON(cmd)
}
