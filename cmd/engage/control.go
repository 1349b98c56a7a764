package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func controlCommands() []*cobra.Command {
	return []*cobra.Command{
		amendCommand(),
		shiftCommand("pause", "Shut an engagement's networks and freeze its VMs", (*client.Client).Pause, true),
		withWorker(shiftCommand("resume", "Undo a pause or a stop", (*client.Client).Resume, false)),
		shiftCommand("stop", "End an engagement's runs and VMs, and keep its snapshots", (*client.Client).Stop, true),
		withWorker(shiftCommand("close", "Stop an engagement for good, collect its VMs' files, and destroy its snapshots and secrets", (*client.Client).Close, false)),
		withWorker(purgeCommand()),
	}
}

func amendCommand() *cobra.Command {
	var (
		reason  string
		against int
	)
	cmd := &cobra.Command{
		Use:   "amend NAME FILE",
		Short: "Put a new scope in force, for running VMs and open connections too",
		Long:  "Put a new scope in force, for running VMs and open connections too. Its plan is not run: see `engage plan`.",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, _, err := submission(cmd, args[1], true)
			if err != nil {
				return err
			}
			c, err := connect(cmd, need{})
			if err != nil {
				return err
			}
			file.Reason, file.Against = reason, against
			change, err := c.Amend(cmd.Context(), args[0], file)
			if err != nil {
				return refusedAt(cmd, args[1], err)
			}
			printAtLines(cmd.ErrOrStderr(), args[1], "notice: ", change.Notices)
			if wantsJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), change)
			}
			printChange(cmd.OutOrStdout(), change)
			return nil
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the audit log")
	cmd.Flags().IntVar(&against, "against", 0, "the `revision` that FILE was written from (default the last that you wrote, or else the first)")
	addPoliciesFlag(cmd)
	return withJSON(cmd)
}

type shift func(c *client.Client, ctx context.Context, name, reason string) (engagement.Change, error)

func shiftCommand(verb, short string, do shift, offerAll bool) *cobra.Command {
	var (
		reason string
		all    bool
	)
	args := func(_ *cobra.Command, args []string) error {
		if all && len(args) == 0 || !all && len(args) == 1 {
			return nil
		}
		return errors.New("name one engagement; see `engage list`")
	}
	cmd := online(verb+" NAME", short, args, func(cmd *cobra.Command, c *client.Client, names []string) error {
		if all {
			engagements, err := collect(func(p engagement.Paging) (engagement.Page[engagement.Engagement], error) {
				return c.Engagements(cmd.Context(), p)
			})
			if err != nil {
				return err
			}
			for _, e := range engagements {
				if !e.State.Final() {
					names = append(names, e.Name)
				}
			}
		}

		// All at once, so that one silent worker holds up no other engagement's stop.
		changes, errs := make([]engagement.Change, len(names)), make([]error, len(names))
		var shifting sync.WaitGroup
		for i, name := range names {
			shifting.Go(func() { changes[i], errs[i] = do(c, cmd.Context(), name, reason) })
		}
		shifting.Wait()
		for i, change := range changes {
			switch {
			case errs[i] != nil:
			case wantsJSON(cmd):
				errs[i] = printJSON(cmd.OutOrStdout(), change)
			default:
				printChange(cmd.OutOrStdout(), change)
			}
		}
		return errors.Join(errs...)
	})
	cmd.Long = short + ".\n\nIt returns once each worker has confirmed, or its authority has run out, and says which."
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the audit log")
	if offerAll {
		cmd.Flags().BoolVar(&all, "all", false, "every engagement")
	}
	return withJSON(cmd)
}

func printChange(w io.Writer, change engagement.Change) {
	e := change.Engagement
	fmt.Fprintln(w, safe.Line(fmt.Sprintf("%s is %s, at revision %d", e.Name, e.State, e.Revision)))
	for _, c := range change.Workers {
		switch {
		case c.Confirmed:
			fmt.Fprintf(w, "worker %s confirmed\n", safe.Line(c.Worker))
		case change.Unrecorded != "":
			fmt.Fprintf(w, "the authority of worker %s ran out at %s\n", safe.Line(c.Worker), when(&c.At))
		default:
			fmt.Fprintf(w, "worker %s did not answer; its authority ran out at %s\n", safe.Line(c.Worker), when(&c.At))
		}
	}
	if change.Unrecorded != "" {
		fmt.Fprintln(w, safe.Line(change.Unrecorded))
	}
	if len(change.Workers) == 0 {
		fmt.Fprintln(w, "no worker had a VM of it")
	}
	for _, end := range change.LooseEnds {
		fmt.Fprintln(w, safe.Line(end))
	}
}
