package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/engagement/health"
	"engage/internal/safe"
	"engage/web/client"
)

func healthCommand() *cobra.Command {
	return group("health", "See how watched services answer, and open a host that was shut", healthShowCommand(), healthCheckCommand(), healthOpenCommand())
}

func healthShowCommand() *cobra.Command {
	return answering("show NAME [HOST]", "Show each watched service beside its baseline, and the hosts that were shut", cobra.RangeArgs(1, 2),
		func(cmd *cobra.Command, c *client.Client, args []string) (health.Overview, error) {
			return c.Health(cmd.Context(), args[0], health.Filter{Host: append(args, "")[1]})
		}, printHealth)
}

func healthCheckCommand() *cobra.Command {
	cmd := online("check NAME", "Probe every watched service once, for the report", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		ctx := cmd.Context()
		run, err := c.CheckHealth(ctx, args[0])
		if err != nil {
			return err
		}
		if run, err = c.Follow(ctx, run.ID, 0, func(engagement.Output) error { return nil }); err != nil {
			return err
		}
		if run.State != engagement.RunFinished {
			return fmt.Errorf("the check, %s, ended as %s: %s", run.ID, run.State, run.StateReason)
		}
		h, err := c.Health(ctx, args[0], health.Filter{})
		if err != nil {
			return err
		}
		if wantsJSON(cmd) {
			err = printJSON(cmd.OutOrStdout(), h)
		} else {
			err = printHealth(cmd, h)
		}
		// A reading from before the check says nothing of now.
		doubtful := func(s health.Service) bool {
			return s.State == health.Failing || s.State == health.NotVerified || s.Last.At.Before(run.Created)
		}
		if err == nil && (len(h.Unprobed) > 0 || slices.ContainsFunc(h.Services, doubtful)) {
			return errors.New("not every watched service was seen to answer as before")
		}
		return err
	})
	cmd.Long = cmd.Short + ".\n\nIt fails if one does not answer as it did before the test, or could not be probed, as that of a shut host cannot."
	return withWorker(withJSON(cmd))
}

func healthOpenCommand() *cobra.Command {
	var req health.Reopening
	cmd := answering("open NAME HOST", "Open a host that was shut because a service of it failed", cobra.ExactArgs(2),
		func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Change, error) {
			req.Host = args[1]
			return c.OpenHost(cmd.Context(), args[0], req)
		}, func(cmd *cobra.Command, change engagement.Change) error {
			printChange(cmd.OutOrStdout(), change)
			return nil
		})
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, for the audit log and the report")
	return cmd
}

func printHealth(cmd *cobra.Command, h health.Overview) error {
	w := cmd.OutOrStdout()
	if len(h.Services)+len(h.Unprobed) == 0 {
		say(cmd, "no service is watched: the scope lists none under watch, and its plan has found none")
	}
	if len(h.Services) > 0 {
		err := printTable(w, "SERVICE BY BASELINE LAST AT RESULT", h.Services, func(s health.Service) []any {
			by, result := "scope", s.Finding()
			if s.Found {
				by = "plan"
			}
			if s.Shut {
				result += "; its host is shut"
			}
			return []any{s.Place(), by, s.Baseline.String(), s.Last.String(), when(&s.Last.At), result}
		})
		if err != nil {
			return err
		}
	}
	for _, place := range h.Unprobed {
		fmt.Fprintf(w, "Not probed yet: %s\n", safe.Line(place))
	}
	printShutdowns(w, h.Shutdowns)
	return nil
}

func printShutdowns(w io.Writer, shutdowns []health.Shutdown) {
	say := func(format string, args ...any) { fmt.Fprintln(w, safe.Line(fmt.Sprintf(format, args...))) }
	for _, s := range shutdowns {
		fmt.Fprintln(w)
		say("%s was shut at %s: %s", s.Address, when(&s.At), s.Cause())
		for _, r := range s.Running {
			doing := "running"
			if r.Sent {
				doing = "sending to it"
			}
			say("  %s: %s by %s: %s", doing, r.Run, r.Actor, safe.Shorten(r.Command, 100))
		}
		if s.Opened == nil {
			say("  it stays shut until an operator opens it with `engage health open`")
		} else {
			say("  opened again at %s by %s", when(s.Opened), s.OpenedBy)
		}
	}
}
