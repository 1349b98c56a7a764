package main

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func findingsCheckCommand() *cobra.Command {
	var (
		req                   engagement.CheckRequest
		files                 []string
		presentExit, goneExit int
		remove                bool
	)
	cmd := answering("check ID [flags] -- COMMAND...", "Give a finding the check that a retest runs", cobra.MinimumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (d engagement.FindingDetail, err error) {
		switch {
		case remove && len(args) == 1:
			return c.RemoveCheck(cmd.Context(), args[0])
		case remove || commandArgs(cmd, args) != nil:
			return d, errors.New("give a command after --, or else --remove")
		}
		if cmd.Flags().Changed("present-exit") {
			req.Present.Exit = &presentExit
		}
		if cmd.Flags().Changed("gone-exit") {
			req.Gone.Exit = &goneExit
		}
		req.Argv = args[1:]
		if req.Upload, err = readRunFiles(files); err != nil {
			return d, err
		}
		return c.SetCheck(cmd.Context(), args[0], req)
	}, func(cmd *cobra.Command, f engagement.FindingDetail) error {
		remarkOnCopies(cmd, f)
		printChecks(cmd.OutOrStdout(), f.Checks)
		say(cmd, "nothing was sent; try it with `engage retest %s %s --dry-run`", f.Engagement, f.ID)
		return nil
	})
	cmd.Long = `Give a finding the check that "engage retest" runs: a command, what shows that the
weakness is present, and what shows that it is gone. It replaces any other.

The command runs once for each of the finding's places, with HOST, PORT, PROTOCOL
and URL set. A pattern is a regular expression for a part of its output. Unless
--gone-exit says otherwise, a command that fails cannot show that the weakness is gone.`
	cmd.Example = `  engage findings check find-y3p2b5byrvwc --present '^200$' --gone '^(401|403)$' \
    -- sh -c 'curl -sS -o /dev/null -w "%{http_code}" "$URL"'`
	cmd.DisableFlagsInUseLine = true
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&req.Present.Output, "present", "", "the weakness is there if the output matches this `pattern`")
	flags.IntVar(&presentExit, "present-exit", 0, "the weakness is there if the command exits with this `status`")
	flags.StringVar(&req.Gone.Output, "gone", "", "the weakness is gone if the output matches this `pattern`")
	flags.IntVar(&goneExit, "gone-exit", 0, "the weakness is gone if the command exits with this `status`")
	flags.StringArrayVar(&files, "file", nil, fileUsage)
	flags.StringSliceVar(&req.Secrets, "secret", nil, "put the secret with this `KEY` at /run/secrets/KEY")
	flags.StringVar(&req.Toolkit, "toolkit", "", "the toolkit (default the scope's, or recon)")
	flags.BoolVar(&remove, "remove", false, "take the check off; engage's own, if it has one, then holds again")
	return cmd
}

func printChecks(w io.Writer, checks []engagement.PlaceCheck) {
	var lines []string
	for _, c := range checks {
		place := safe.Line(cmp.Or(c.Place, "no one host"))
		switch {
		case c.Command == "":
			lines = append(lines, place+": none")
			continue
		case c.Own:
			place += ": engage's own"
		}
		lines = append(lines, place, "  $ "+safe.Line(c.Command), "  present if "+safe.Line(c.Present), "  gone if "+safe.Line(c.Gone))
	}
	printPart(w, "Check", lines...)
}

// remarkOnCopies warns one who has taken a first ID from a follow-on's report, and means the copy.
func remarkOnCopies(cmd *cobra.Command, f engagement.FindingDetail) {
	for _, name := range slices.Sorted(maps.Keys(f.Continued)) {
		say(cmd, "notice: this is the finding of %s; in %s it is %s", f.Engagement, name, f.Continued[name])
	}
}
