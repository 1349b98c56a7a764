package main

import (
	"cmp"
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
	"engage/web/client"
)

func whoCommand() *cobra.Command {
	var (
		req    engagement.WhoRequest
		within time.Duration
	)
	cmd := answering("who TIME ADDRESS[:PORT]", "Say which run, if any, was behind traffic that somebody saw", cobra.RangeArgs(2, 6), func(cmd *cobra.Command, c *client.Client, _ []string) (engagement.WhoAnswer, error) {
		return c.Who(cmd.Context(), req)
	}, printWho)
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if within <= 0 || within > 24*time.Hour {
			return fmt.Errorf("--within: %v is not between a moment and 24h", within)
		}
		if req, err = parseWho(args, time.Now()); req.WithinSeconds == 0 {
			req.WithinSeconds = within.Seconds()
		}
		return err
	}
	cmd.Long = `Say which run, if any, was behind traffic that somebody saw, in every engagement
that you may see.

ADDRESS is an address or a prefix, and like PORT may be that of either end: the
target's, or the one that the target saw. A TIME without a zone is local, and
one without a date is the latest such time. A date alone stands for that whole day.`
	cmd.Example = "  engage who 14:07 203.0.113.7\n  engage who 2027-01-12T14:07:31Z 192.0.2.1:51234 --within 5s"
	cmd.Flags().DurationVar(&within, "within", time.Minute, "how far to look to either side of TIME")
	return cmd
}

// parseWho reads a time, which may be several words, an address and perhaps a port.
func parseWho(args []string, now time.Time) (req engagement.WhoRequest, err error) {
	last := len(args) - 1
	if port, err := strconv.ParseUint(args[last], 10, 16); err == nil && last > 1 {
		req.Port, last = int(port), last-1
	}
	req.Address = args[last]
	if to, err := netip.ParseAddrPort(req.Address); err == nil && req.Port == 0 {
		req.Address, req.Port = to.Addr().String(), int(to.Port())
	}
	_, notAddr := netip.ParseAddr(req.Address)
	if _, notPrefix := netip.ParsePrefix(req.Address); notAddr != nil && notPrefix != nil {
		return req, fmt.Errorf("%q is not an address such as 203.0.113.7, 203.0.113.7:443 or [2001:db8::1]:443; the time comes first", args[last])
	}
	text := strings.Join(args[:last], " ")
	date, zone, _ := strings.Cut(text, " ")
	if midnight, err := parseMoment(date+"T00:00 "+zone, now); err == nil {
		req.WholeDay(midnight, now)
		return req, nil
	}
	req.At, err = parseMoment(text, now)
	return req, err
}

// parseMoment reads a time as people and their logs give it. It takes no zone
// by its letters but UTC, since those are ambiguous, and no date like 01/02.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 1e9 && seconds < 1e10 {
		return time.UnixMilli(int64(seconds * 1000)), nil
	}
	if text == "now" {
		return now, nil
	}
	spelled := strings.NewReplacer(" UTC", "Z", "UTC", "Z", " GMT", "Z", " Z", "Z", " +", "+", " -", "-").Replace(strings.ToUpper(strings.Trim(text, "[] ")))
	for _, date := range []string{"2006-01-02T", "2006-01-02 ", "02/Jan/2006:", ""} {
		for _, clock := range []string{"15:04:05", "15:04"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
				t, err := time.ParseInLocation(date+clock+zone, spelled, now.Location())
				if err != nil {
					continue
				}
				if date == "" {
					year, month, day := now.In(t.Location()).Date()
					if t = time.Date(year, month, day, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), t.Location()); t.After(now.Add(5 * time.Minute)) {
						t = t.AddDate(0, 0, -1)
					}
				}
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 14:07, 2027-01-12 14:07:31 or 2027-01-12T14:07:31+01:00", text)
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
			return []any{
				m.Engagement, cmp.Or(m.Run, m.VM), m.Actor, m.Verdict, when(&m.First), when(&m.Last),
				humanize.Comma(m.Packets), example, cmp.Or(safe.Shorten(engagement.CommandLine(m.Argv), 60), "-"),
			}
		})
		if err != nil {
			return err
		}
	}
	for _, m := range a.Matches {
		printSenders(out, m)
	}
	if a.More {
		say(cmd, "there are more; give a port, or a shorter --within")
	}
	for _, gap := range a.Gaps {
		fmt.Fprintln(out, safe.Line("Gap in "+gap.Engagement+": "+gapWords(gap.Gap)))
	}
	return nil
}

func printSenders(w io.Writer, m engagement.Match) {
	if m.Senders == nil {
		return
	}
	fmt.Fprintf(w, "\nAny of these may have sent the %s packets of %s:\n", m.Verdict, cmp.Or(m.Run, m.VM))
	for _, c := range m.Senders.Candidates {
		what, remark := c.Run+", "+safe.Shorten(engagement.CommandLine(c.Argv), 60), " (earlier; it may have left a job running)"
		if c.Run == "" {
			what, remark = "a connection through the VM to "+c.Connection, " (earlier; it may have stayed open)"
		}
		if c.Active {
			remark = ""
		}
		fmt.Fprintln(w, "  "+safe.Line(c.Actor+": "+what+remark))
	}
	printMore(w, m.Senders.More)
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
