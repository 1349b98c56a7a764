package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/web/client"
)

func coverageCommand() *cobra.Command {
	cmd := online("coverage NAME", "Show what of the scope was tested, cut short, blocked or never touched", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		coverage, err := c.Coverage(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), coverage)
		}
		return printCoverage(cmd.OutOrStdout(), coverage)
	})
	cmd.Long = `Show what of the scope was tested, by the recorded packets. The first table counts
addresses and names; the second gives the ports that were tried on each.

  tested     every port tried was tried by a run that nothing disturbed
  cut_short  some port was tried only by runs that were throttled, paused or
             ended early, or are still going
  blocked    it was tried, and the scope let nothing through
  untouched  nothing tried it
  excluded   the scope shuts it, and nothing tried it`
	return withJSON(cmd)
}

func printCoverage(w io.Writer, c engagement.Coverage) error {
	number := func(n float64) string {
		if n >= 1e12 {
			return fmt.Sprintf("%.1e", n)
		}
		return humanize.Commaf(n)
	}
	more := func(n int) {
		if n > 0 {
			fmt.Fprintf(w, "and %s more\n", number(float64(n)))
		}
	}
	if len(c.Targets) > 1 {
		c.Targets = append(c.Targets, engagement.TargetCoverage{Target: "(in all)", CoverageCounts: c.CoverageCounts})
	}
	err := printTable(w, "TARGET TESTED CUT_SHORT BLOCKED UNTOUCHED EXCLUDED", c.Targets, func(t engagement.TargetCoverage) []any {
		return []any{t.Target, number(t.Tested), number(t.CutShort), number(t.Blocked), number(t.Untouched), number(t.Excluded)}
	})
	more(c.MoreTargets)
	if err != nil || len(c.Hosts)+len(c.Outside) == 0 {
		return err
	}
	for _, h := range c.Outside {
		h.Host += " (no target)"
		c.Hosts = append(c.Hosts, h)
	}
	fmt.Fprintln(w)
	ports := func(list string, n int) string {
		if len(list) > 30 {
			return prose.Count(n, "port")
		}
		return cmp.Or(list, "-")
	}
	err = printTable(w, "HOST STATE ANSWERED TESTED CUT_SHORT BLOCKED", c.Hosts, func(h engagement.HostCoverage) []any {
		answered := map[bool]string{true: "yes", false: "no"}[h.Answered]
		return []any{h.Host, h.State, answered, ports(h.Tested, h.TestedPorts), ports(h.CutShort, h.CutShortPorts), ports(h.Blocked, h.BlockedPorts)}
	})
	more(c.MoreHosts + c.MoreOutside)
	return err
}
