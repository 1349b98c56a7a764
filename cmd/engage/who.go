package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/scope"
	"engage/web/client"
)

func whoCommand() *cobra.Command {
	var (
		req    engagement.WhoRequest
		log    whoLogFlags
		within time.Duration
	)
	cmd := withJSON(online("who {TIME HOST[:PORT] | LOG}", "Say which run, if any, was behind traffic that somebody saw", cobra.RangeArgs(1, 6), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) == 1 {
			log.WithinSeconds = within.Seconds()
			return log.ask(cmd, c, args[0])
		}
		answer, err := c.Who(cmd.Context(), req)
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), answer)
		}
		return printWho(cmd, answer)
	}))
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		switch {
		case within <= 0 || within > 24*time.Hour:
			return fmt.Errorf("--within: %v is not between a moment and 24h", within)
		case len(args) == 1:
			return nil
		case log != whoLogFlags{}:
			return errors.New("--zone, --host, --seen-as and --lines are for a log; put a pasted line in single quotes")
		}
		if req, err = parseWho(args, time.Now()); req.WithinSeconds == 0 {
			req.WithinSeconds = within.Seconds()
		}
		return err
	}
	cmd.Long = `Say which run, if any, was behind traffic that somebody saw, in every engagement
that you may see.

HOST is a target's name or URL, an address or a prefix. An address, like PORT, may
be that of either end: the target's, or the one that the target saw. A TIME without
a zone is local, and one without a date is the latest such time. A date alone stands
for that whole day.

LOG is a file, - for standard input, or a pasted line in single quotes: from nginx,
Apache, IIS, iptables, ufw or another firewall, or an export as CSV or JSON lines.
Each line gets its own answer.`
	cmd.Example = `  engage who 14:07 shop.example.com
  engage who 2027-01-12T14:07:31Z 192.0.2.1:51234 --within 5s
  engage who access.log --lines
  zcat ufw.log.2.gz | engage who - --zone Europe/Berlin`
	cmd.Flags().Var(duration(&within, time.Minute), "within", "how far to look to either side of a time")
	log.add(cmd)
	return cmd
}

// parseWho reads a time, which may be several words, a host and perhaps a port.
func parseWho(args []string, now time.Time) (engagement.WhoRequest, error) {
	last, port := len(args)-1, 0
	if n, err := strconv.ParseUint(args[last], 10, 16); err == nil && last > 1 {
		port, last = int(n), last-1
	}
	req, err := engagement.ParseWho(strings.Join(args[:last], " "), args[last], port, 0, now)
	_, notAddr := netip.ParseAddr(req.Address)
	_, notPrefix := netip.ParsePrefix(req.Address)
	if _, isName := scope.NormalName(req.Address); req.Address != "" && notAddr != nil && notPrefix != nil && !isName {
		return req, fmt.Errorf("%q is not an address or a name such as 203.0.113.7, [2001:db8::1]:443 or shop.example.com; the time comes first, and a pasted line goes in single quotes", args[last])
	}
	return req, err
}

func printWho(cmd *cobra.Command, a engagement.WhoAnswer) error {
	out := cmd.OutOrStdout()
	period := fmt.Sprintf("between %s and %s", when(&a.Since), when(&a.Until))
	switch {
	case a.Answer == engagement.WhoYes:
		fmt.Fprintf(out, "Yes: such traffic is on record %s.\n", period)
	case a.Answer != engagement.WhoNo:
		fmt.Fprintf(out, "Not known: no such traffic is on record %s, but %s.\n", period, safe.Line(a.Reason))
	case len(a.Matches) > 0:
		fmt.Fprintf(out, "No: the guard stopped all such traffic %s.\n", period)
	default:
		fmt.Fprintf(out, "No: the engagements that you may see have no such traffic on record %s.\n", period)
	}
	if len(a.Matches) > 0 {
		fmt.Fprintln(out)
		err := printTable(out, "ENGAGEMENT RUN ACTOR VERDICT FIRST LAST PACKETS EXAMPLE COMMAND", a.Matches, func(m engagement.Match) []any {
			example := fmt.Sprintf("%s/%s", netip.AddrPortFrom(m.Address, uint16(m.Port)), m.Protocol)
			if m.NATAddress.IsValid() {
				example = fmt.Sprintf("%s > %s", netip.AddrPortFrom(m.NATAddress, uint16(m.NATPort)), example)
			}
			command := cmp.Or(safe.Shorten(engagement.CommandLine(m.Argv), 60), "-")
			if m.Origin == engagement.WatchOrigin {
				command = "(engage's own health probes)"
			}
			return []any{
				m.Engagement, cmp.Or(m.Run, m.VM), m.Actor, m.Verdict, when(&m.First), when(&m.Last),
				humanize.Comma(m.Packets), example, command,
			}
		})
		if err != nil {
			return err
		}
	}
	for _, m := range a.Matches {
		printSenders(out, fmt.Sprintf("the %s packets of %s", m.Verdict, cmp.Or(m.Run, m.VM)), m.Senders)
	}
	if a.More {
		say(cmd, "there are more; give a port, or a shorter --within")
	}
	printGaps(out, a.Gaps)
	return nil
}

func printGaps(w io.Writer, gaps []engagement.EngagementGap) {
	for _, gap := range gaps {
		fmt.Fprintln(w, safe.Line("Gap in "+gap.Engagement+": "+gapWords(gap.Gap)))
	}
}

func printSenders(w io.Writer, traffic string, senders *engagement.Senders) {
	if senders == nil {
		return
	}
	fmt.Fprintf(w, "\nAny of these may have sent %s:\n", traffic)
	for _, c := range senders.Candidates {
		what, remark := c.Run+", "+safe.Shorten(engagement.CommandLine(c.Argv), 60), " (earlier; it may have left a job running)"
		if c.Run == "" {
			what, remark = "a connection through the VM to "+c.Connection, " (earlier; it may have stayed open)"
		}
		if c.Active {
			remark = ""
		}
		fmt.Fprintln(w, "  "+safe.Line(c.Actor+": "+what+remark))
	}
	printMore(w, senders.More)
}

func gapWords(g engagement.Gap) string {
	words := g.Reason
	if g.From.Before(g.Until) {
		words = fmt.Sprintf("from %s until %s: %s", when(&g.From), when(&g.Until), words)
	}
	if g.VM != "" {
		words = g.VM + ", " + words
	}
	if g.Packets > 0 {
		words += " by " + prose.Count(g.Packets, "packet")
	}
	return words
}
