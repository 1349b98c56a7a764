package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

func coverageCommand() *cobra.Command {
	cmd := answering("coverage NAME", "Show what of the scope was tested, cut short, blocked or never touched", cobra.ExactArgs(1), about((*client.Client).Coverage), printCoverage)
	cmd.Long = `Show what of the scope was tested, by the recorded packets. The first table counts
addresses and names; the second gives the ports that were tried on each.

  tested        packets left for every port tried, in a run that nothing
                disturbed and whose command succeeded
  cut_short     some port was tried only by packets that never left, or by runs
                that failed, were throttled, paused or ended, or are still going
  address_only  packets left for an address of this name, and nothing shows
                that they were for the name
  blocked       it was tried, and the scope let nothing through
  untouched     nothing tried it
  excluded      the scope shuts it, and nothing tried it`
	return cmd
}

func printCoverage(cmd *cobra.Command, c engagement.Coverage) error {
	w := cmd.OutOrStdout()
	if len(c.Targets) > 1 {
		c.Targets = append(c.Targets, engagement.TargetCoverage{Target: "(in all)", CoverageCounts: c.CoverageCounts, CoverageDepth: c.CoverageDepth})
	}
	err := printTable(w, "TARGET TESTED CUT_SHORT BLOCKED UNTOUCHED EXCLUDED ADDRESS_ONLY ANSWERED SILENT PORTS_TESTED", c.Targets, func(t engagement.TargetCoverage) []any {
		row := []any{t.Target}
		for _, n := range []float64{t.Tested, t.CutShort, t.Blocked, t.Untouched, t.Excluded, t.AddressOnly, t.Answered, t.Silent} {
			row = append(row, prose.Number(n))
		}
		return append(row, prose.Number(t.TestedPorts)+" of "+prose.Number(t.AllowedPorts))
	})
	if err != nil {
		return err
	}
	printMore(w, c.MoreTargets)
	if err := printTried(w, c); err != nil || len(c.Untried) == 0 {
		return err
	}
	const most = 20
	listed := c.Untried[:min(len(c.Untried), most)]
	fmt.Fprintf(w, "\nNot tried: %s\n", safe.Line(strings.Join(listed, ", ")))
	printMore(w, len(c.Untried)-len(listed)+c.MoreUntried)
	return nil
}

func printTried(w io.Writer, c engagement.Coverage) error {
	for _, h := range c.Former {
		h.Host += " (no longer a target)"
		c.Hosts = append(c.Hosts, h)
	}
	for _, h := range c.Outside {
		h.Host += " (no target)"
		c.Hosts = append(c.Hosts, h)
	}
	if len(c.Hosts) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	ports := func(list string, n int) string {
		if len(list) > 30 {
			return prose.Count(n, "port")
		}
		return cmp.Or(list, "-")
	}
	err := printTable(w, "HOST STATE ANSWERED TESTED CUT_SHORT BLOCKED ADDRESS_ONLY NOT_TRIED", c.Hosts, func(h engagement.HostCoverage) []any {
		return []any{
			h.Host, h.State, map[bool]string{true: "yes", false: "no"}[h.Answered], ports(h.Tested, h.TestedPorts), ports(h.CutShort, h.CutShortPorts),
			ports(h.Blocked, h.BlockedPorts), ports(h.AddressOnly, h.AddressOnlyPorts), ports(h.Untried, h.UntriedPorts),
		}
	})
	printMore(w, c.MoreHosts+c.MoreFormer+c.MoreOutside)
	return err
}

func printMore(w io.Writer, n int) {
	if n > 0 {
		fmt.Fprintf(w, "and %s more\n", prose.Number(n))
	}
}
