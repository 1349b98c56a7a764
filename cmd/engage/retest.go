package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/internal/sleep"
	"engage/web/client"
)

func retestCommand() *cobra.Command {
	var (
		order  engagement.CheckOrder
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "retest NAME [ID...]",
		Short: "Run the findings' checks, and mark those that are fixed",
		Long: `Run the checks of all findings that stand, or of those that you name. Each runs
in a fresh VM, under the scope. Ctrl-C cancels them.

A finding is marked fixed only if its check shows so in every place, reached the
service, and was not throttled, paused or blocked. One that was fixed and is found
again is reopened. "engage findings check" gives a finding its check.

The exit status is 0 whatever the verdicts are.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connectForChecks(cmd, args[0])
			if err != nil {
				return err
			}
			// Not cancellable: runs that are queued must be known, so that Ctrl-C can end them.
			order.Findings = args[1:]
			retest, err := c.StartRetest(context.WithoutCancel(cmd.Context()), args[0], order)
			if err != nil {
				return err
			}
			say(cmd, "%s: %s for %s", retest.ID, prose.Count(len(retest.Runs), "run"), prose.Count(len(retest.Results), "finding"))
			if !detach {
				if retest, err = awaitRetest(cmd, c, retest); err != nil {
					return err
				}
			}
			if wantsJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), retest)
			}
			return printRetest(cmd, retest)
		},
	}
	cmd.Flags().BoolVar(&order.DryRun, "dry-run", false, "run the checks, and mark nothing")
	cmd.Flags().BoolVar(&detach, "detach", false, "leave the checks going; engage retests shows their verdicts")
	return withJSON(cmd)
}

// connectForChecks has the local stack build the toolkits that people's checks name.
func connectForChecks(cmd *cobra.Command, name string) (*client.Client, error) {
	c, err := connect(cmd, need{})
	if err != nil || remote() {
		return c, err
	}
	n := need{worker: true}
	for f, err := range client.All(engagement.Pages(cmd.Context(), c.Findings, name, engagement.FindingFilter{Status: engagement.StandingStatuses(), Drafts: engagement.NoDrafts})) {
		if err != nil {
			return nil, err
		}
		if f.Recheck != nil && !slices.Contains(n.toolkits, f.Recheck.Toolkit) {
			n.toolkits = append(n.toolkits, f.Recheck.Toolkit)
		}
	}
	return connect(cmd, n)
}

func awaitRetest(cmd *cobra.Command, c *client.Client, retest engagement.Retest) (engagement.Retest, error) {
	ctx := cmd.Context()
	for !retest.Done {
		if sleep.For(ctx, 500*time.Millisecond) != nil {
			return retest, cancelRetest(context.WithoutCancel(ctx), c, retest)
		}
		now, err := c.RetestInfo(context.WithoutCancel(ctx), retest.ID)
		if err != nil {
			return retest, fmt.Errorf("%s goes on; see `engage retests %s`: %w", retest.ID, retest.Engagement, err)
		}
		retest = now
	}
	return retest, nil
}

func cancelRetest(ctx context.Context, c *client.Client, retest engagement.Retest) error {
	var failures []error
	for _, id := range slices.Backward(retest.Runs) { // those that wait first, or each would start as another ends
		_, err := c.Cancel(ctx, id)
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("checks may still be running; try `engage stop %s`: %w", retest.Engagement, err)
	}
	return exitError{interrupted, fmt.Errorf("%s was cancelled", retest.ID)}
}

func printRetest(cmd *cobra.Command, retest engagement.Retest) error {
	err := printTable(cmd.OutOrStdout(), "VERDICT WHERE FINDING ID RUN REASON", retest.Results, func(v engagement.Retested) []any {
		return []any{v.Verdict, safe.Shorten(cmp.Or(v.Endpoint(), "-"), 50), safe.Shorten(v.Title, 50), v.FirstID, cmp.Or(v.Run, "-"), v.Reason}
	})
	say(cmd, "%s", countVerdicts(retest))
	if retest.DryRun {
		say(cmd, "nothing is marked, since this is a dry run")
	}
	return err
}

func countVerdicts(retest engagement.Retest) string {
	counts := map[findings.Verdict]int{}
	for _, v := range retest.Results {
		counts[v.Verdict]++
	}
	var parts []string
	for _, verdict := range []findings.Verdict{findings.Fixed, findings.Present, findings.Unverified, engagement.Pending} {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprint(counts[verdict], " ", verdict))
		}
	}
	return strings.Join(parts, ", ")
}

func retestsCommand() *cobra.Command {
	return withJSON(online("retests NAME [RETEST]", "List an engagement's retests, or show one's verdicts", cobra.RangeArgs(1, 2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 1 {
			return printListing(cmd, engagement.Pages(cmd.Context(), c.Retests, args[0], engagement.Paging{}), "ID ORDERED BY VERDICTS", func(r engagement.Retest) []any {
				return []any{r.ID, when(&r.Created), r.Actor, countVerdicts(r)}
			})
		}
		switch retest, err := c.RetestInfo(cmd.Context(), args[1]); {
		case err != nil:
			return err
		case retest.Engagement != args[0]:
			return fmt.Errorf("%s is a retest of %s", retest.ID, retest.Engagement)
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), retest)
		default:
			return printRetest(cmd, retest)
		}
	}))
}

func rerunCommand() *cobra.Command {
	var (
		exec execFlags
		req  engagement.RerunRequest
	)
	cmd := &cobra.Command{
		Use:   "rerun RUN",
		Short: "Repeat a run, with its files",
		Long: `Repeat a run, with the files, variables and secrets that it had, under the scope
that is in force now. It runs in the same VM if that is one that stays and is
still there, and otherwise in a fresh one like it.

The output and the exit status are as for "engage run".`,
		Args:        cobra.ExactArgs(1),
		Annotations: runAnnotations,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd, need{worker: true})
			if err != nil {
				return err
			}
			run, err := c.Rerun(context.WithoutCancel(cmd.Context()), args[0], req)
			if err != nil {
				return err
			}
			return exec.attend(cmd, c, run)
		},
	}
	cmd.Flags().StringVar(&req.Engagement, "in", "", "repeat it in the engagement of this `name`, such as a follow-on")
	cmd.Flags().StringVar(&req.Reason, "reason", "", "why, for the record")
	cmd.Flags().StringVar(&exec.out, "out", "", "save what the command leaves in /engage/out to this `folder`")
	cmd.Flags().BoolVar(&exec.detach, "detach", false, "print the run's ID, and leave it going")
	cmd.MarkFlagsMutuallyExclusive("detach", "out")
	return cmd
}
