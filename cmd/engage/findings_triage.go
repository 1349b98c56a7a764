package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

func citations(specs []string) (list []engagement.Citation) {
	for _, spec := range specs {
		run, artifact, _ := strings.Cut(spec, ":")
		list = append(list, engagement.Citation{Run: run, Artifact: artifact})
	}
	return list
}

const citeUsage = "cite a run or its artifact, as `RUN[:ARTIFACT]`"

func findingsTriageCommand() *cobra.Command {
	var (
		triage engagement.Triage
		cites  []string
	)
	cmd := online("triage ID...", "Change findings' status or severity, or add a note", cobra.MinimumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		triage.Citations = citations(cites)
		triage.Status = engagement.FindingStatus(strings.ReplaceAll(strings.ToLower(string(triage.Status)), "-", "_"))
		triage.Severity = findings.Severity(strings.ToLower(string(triage.Severity)))
		var triaged []engagement.Finding
		for _, id := range args {
			f, err := c.Triage(cmd.Context(), id, triage)
			if err != nil && len(triaged) > 0 {
				return fmt.Errorf("%w; the %s before it changed, and none after it", err, prose.Count(len(triaged), "finding"))
			} else if err != nil {
				return err
			}
			remarkOnCopies(cmd, f)
			triaged = append(triaged, f.Finding)
		}
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), triaged)
		}
		return printFindings(cmd.OutOrStdout(), triaged)
	})
	flags := cmd.Flags()
	flags.StringVar((*string)(&triage.Status), "status", "", "open, confirmed, false_positive, accepted or fixed; an operator's confirmed ends a draft")
	flags.StringVar((*string)(&triage.Severity), "severity", "", "a severity that holds, whatever later reports say")
	flags.StringVar(&triage.Note, "note", "", "why, for the team; it reaches no viewer, report, export or bundle")
	flags.StringArrayVar(&cites, "cite", nil, citeUsage)
	cmd.MarkFlagsOneRequired("status", "severity", "note", "cite")
	return withJSON(cmd)
}

func findingsRetestCommand() *cobra.Command {
	var req engagement.RetestRequest
	cmd := answering("retest NAME RUN...", "Judge findings by later runs, and mark those that are fixed", cobra.MinimumNArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) ([]engagement.Retested, error) {
		req.Runs = args[1:]
		return c.Retest(cmd.Context(), args[0], req)
	}, func(cmd *cobra.Command, verdicts []engagement.Retested) error {
		if req.DryRun {
			say(cmd, "nothing is marked, since this is a dry run")
		}
		return printTable(cmd.OutOrStdout(), "VERDICT WHERE FINDING ID REASON", verdicts, func(v engagement.Retested) []any {
			return []any{v.Verdict, safe.Shorten(cmp.Or(v.Endpoint(), "-"), 50), safe.Shorten(v.Title, 50), v.Finding, v.Reason}
		})
	})
	cmd.Long = `Judge findings by the reports that later runs left. Nothing is sent: repeat the
scan first, with engage plan or engage rerun. To run each finding's own check
instead, use engage retest.

A finding is marked fixed only if the same check completed against its asset,
which answered, in a run that was not throttled, paused, blocked or cut short.
One that is merely missing is unverified, and stays as it is.`
	cmd.Flags().StringSliceVar(&req.Findings, "finding", nil, "only the finding with this `ID`")
	cmd.Flags().BoolVar(&req.DryRun, "dry-run", false, "mark nothing as fixed")
	return cmd
}

func findingsCompareCommand() *cobra.Command {
	cmd := answering("compare EARLIER LATER", "Show what is new and gone between two runs or engagements", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Comparison, error) {
		return c.Compare(cmd.Context(), args[0], args[1])
	}, func(cmd *cobra.Command, diff engagement.Comparison) error {
		var rows [][]any
		add := func(change string, services []engagement.Service, found []engagement.Finding) {
			for _, s := range services {
				rows = append(rows, []any{change, "port", s.Endpoint(), cmp.Or(s.Name, "-")})
			}
			for _, f := range found {
				rows = append(rows, []any{change, f.Severity, whereFound(f), safe.Shorten(f.Title, 70)})
			}
		}
		add("new", diff.Services.New, diff.Findings.New)
		add("gone", diff.Services.Gone, diff.Findings.Gone)
		err := printTable(cmd.OutOrStdout(), "CHANGE KIND WHERE WHAT", rows, func(row []any) []any { return row })
		say(cmd, "in both: %s, %s", prose.Count(len(diff.Services.Both), "service"), prose.Count(len(diff.Findings.Both), "finding"))
		if len(diff.Findings.Gone) > 0 {
			say(cmd, "gone does not mean fixed; `engage retest` can tell")
		}
		return err
	})
	cmd.Long = "Show what is new and gone between two runs or engagements. Each is a run's ID or an engagement's name."
	return cmd
}
