package main

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/typed"
	"engage/web/client"
)

func flowsCommand() *cobra.Command {
	var (
		filter engagement.FlowFilter
		dns    bool
	)
	cmd := online("flows NAME", "Show what an engagement's VMs sent, or tried to", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if dns {
			return printQueries(cmd, c, args[0])
		}
		var err error
		if filter.Address, filter.Port, err = typed.Place(filter.Address, filter.Port); err != nil {
			return err
		}
		flows := client.All(engagement.Pages(cmd.Context(), c.Flows, args[0], filter))
		if wantsJSON(cmd) {
			return printLines(cmd, flows)
		}
		return printFlowSums(cmd, flows)
	})
	cmd.Long = "Show what an engagement's VMs sent, or tried to: summed by destination, or with --json each record on a line."
	flags := cmd.Flags()
	flags.StringVar((*string)(&filter.Verdict), "verdict", "", "only allowed, blocked, throttled or shut")
	flags.StringVar(&filter.Address, "address", "", "only this address or prefix")
	flags.IntVar(&filter.Port, "port", 0, "only this port")
	flags.StringVar(&filter.Run, "run", "", "only the run with this `ID`")
	flags.StringVar(&filter.VM, "vm", "", "only the VM with this `ID`")
	flags.Func("since", "only from this `time` on, such as 14:07 or 2027-01-12T14:07:00Z", moment(&filter.Since))
	flags.Func("until", "only up to this `time`", moment(&filter.Until))
	flags.BoolVar(&dns, "dns", false, "list the VMs' DNS queries instead")
	for _, name := range []string{"verdict", "address", "port", "run", "vm", "since", "until"} {
		cmd.MarkFlagsMutuallyExclusive("dns", name)
	}
	return withJSON(cmd)
}

// moment reads a flag's time.
func moment(t *time.Time) func(string) error {
	return func(text string) (err error) {
		*t, err = typed.Time(text, time.Now())
		return err
	}
}

// A flowGroup is the flows that one ruling decided for one destination.
type flowGroup struct {
	address          netip.Addr
	protocol, reason string
	verdict          engagement.Fate
	line             int
}

func printFlowSums(cmd *cobra.Command, flows iter.Seq2[engagement.Flow, error]) error {
	type sum struct {
		ports   map[int]bool
		packets int64
	}
	sums := map[flowGroup]*sum{}
	for f, err := range flows {
		if err != nil {
			return err
		}
		group := flowGroup{f.Address, f.Protocol, f.Reason, f.Verdict, f.Line}
		if sums[group] == nil {
			sums[group] = &sum{ports: map[int]bool{}}
		}
		sums[group].packets += f.Packets + f.ReplyPackets
		if f.Port != 0 {
			sums[group].ports[f.Port] = true
		}
	}
	groups := slices.SortedFunc(maps.Keys(sums), func(a, b flowGroup) int {
		return cmp.Or(cmp.Compare(a.verdict, b.verdict), a.address.Compare(b.address), cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.reason, b.reason))
	})
	return printTable(cmd.OutOrStdout(), "VERDICT ADDRESS PROTOCOL PORTS PACKETS LINE REASON", groups, func(g flowGroup) []any {
		address := "(a flood)"
		if g.address.IsValid() {
			address = g.address.String()
		}
		ports := slices.Sorted(maps.Keys(sums[g].ports))
		return []any{g.verdict, address, cmp.Or(g.protocol, "-"), portWords(ports), humanize.Comma(sums[g].packets), lineOrDash(g.line), g.reason}
	})
}

func portWords(sorted []int) string {
	if len(sorted) > 4 {
		return fmt.Sprintf("%s in %d-%d", humanize.Comma(int64(len(sorted))), sorted[0], sorted[len(sorted)-1])
	}
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(sorted), "[]"), " ", ","), "-")
}

func printQueries(cmd *cobra.Command, c *client.Client, name string) error {
	page := engagement.Pages(cmd.Context(), c.Queries, name, engagement.Paging{})
	if wantsJSON(cmd) {
		return printLines(cmd, client.All(page))
	}
	return printListing(cmd, page, "AT VERDICT TYPE NAME ANSWERS REASON", func(q engagement.Query) []any {
		if q.Exclusion {
			q.Verdict, q.Reason = "-", "the guard's own lookup of an excluded name: "+cmp.Or(q.Reason, q.Result)
		}
		return []any{when(&q.At), q.Verdict, q.Type, q.Name, cmp.Or(strings.Trim(fmt.Sprint(q.Answers), "[]"), "-"), q.Reason}
	})
}
