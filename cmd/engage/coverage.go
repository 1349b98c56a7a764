package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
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
                that failed, were throttled, paused or ended, or are still going,
                or while the host was failing or shut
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
	if err := printTried(w, c); err != nil {
		return err
	}
	printShutdowns(w, c.Shut)
	if err := printSilent(w, c); err != nil || len(c.Untried) == 0 {
		return err
	}
	listed := c.Untried[:min(len(c.Untried), fewHosts)]
	fmt.Fprintf(w, "\nNot tried: %s\n", safe.Line(strings.Join(listed, ", ")))
	printMore(w, len(c.Untried)-len(listed)+c.MoreUntried)
	return nil
}

// fewHosts is as many as are worth a line each, if there is nothing to say of them.
const fewHosts = 20

func printSilent(w io.Writer, c engagement.Coverage) error {
	if len(c.SilentHosts) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	err := printTable(w, "SILENT HOSTS TESTED_ON", c.SilentHosts, func(s engagement.SilentHosts) []any {
		return []any{s.Hosts, prose.Number(s.Count), prose.Count(s.TestedPorts, "port")}
	})
	printMore(w, c.MoreSilent)
	fmt.Fprintln(w, "They may answer on other ports. To scan what discover passed over, give the plan's nmap step silent: true.")
	return err
}

func printTried(w io.Writer, c engagement.Coverage) error {
	if c.Silent > fewHosts { // printSilent has them
		c.Hosts = slices.DeleteFunc(c.Hosts, func(h engagement.HostCoverage) bool {
			return !h.Answered && h.State == engagement.CoverageTested && h.BlockedPorts == 0
		})
	}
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
