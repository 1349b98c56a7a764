package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

// shortLog is how many lines are listed without being asked for.
const shortLog = 20

type whoLogFlags struct {
	engagement.WhoLogRequest
	lines bool
}

func (f *whoLogFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Zone, "zone", "", "the `ZONE` of a log whose times name none: UTC, Europe/Berlin or +01:00")
	cmd.Flags().StringVar(&f.Host, "host", "", "the `HOST` whose log it is; only traffic to it counts")
	cmd.Flags().StringVar(&f.SeenAs, "seen-as", "", "the `ADDRESS` or prefix that a log has for engage, behind a NAT or a load balancer")
	cmd.Flags().BoolVar(&f.lines, "lines", false, "list the answer for every line of a long log too")
}

// ask has a log judged: a file, standard input, or the argument itself.
func (f *whoLogFlags) ask(cmd *cobra.Command, c *client.Client, argument string) error {
	log := cmd.InOrStdin()
	if argument != "-" {
		file, err := os.Open(argument)
		switch {
		case err == nil:
			defer file.Close()
			log = file
		case strings.ContainsAny(argument, " \t{") && strings.Contains(argument, ":"):
			log = strings.NewReader(argument)
		default:
			return fmt.Errorf("%w; give a log, or a time and a host", err)
		}
	}
	answer, err := c.WhoLog(cmd.Context(), f.WhoLogRequest, log)
	switch {
	case err != nil:
		return err
	case wantsJSON(cmd):
		return printJSON(cmd.OutOrStdout(), answer)
	}
	return f.print(cmd, answer)
}

func (f *whoLogFlags) print(cmd *cobra.Command, a engagement.WhoLogAnswer) error {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s from %s until %s: %s yes, %s no, %s not known, %s not read.\n", prose.Count(len(a.Lines), "line"), when(&a.Since), when(&a.Until),
		prose.Number(a.Yes), prose.Number(a.No), prose.Number(a.Unknown), prose.Number(a.Unread))
	if len(a.Matches) > 0 {
		fmt.Fprintln(out)
		err := printTable(out, "ENGAGEMENT RUN ACTOR LINES FIRST LAST COMMAND", a.Matches, func(m engagement.LogMatch) []any {
			return []any{m.Engagement, cmp.Or(m.Run, m.VM), m.Actor, prose.Number(m.Lines), when(&m.First), when(&m.Last), cmp.Or(safe.Shorten(engagement.CommandLine(m.Argv), 60), "-")}
		})
		if err != nil {
			return err
		}
	}
	for _, m := range a.Matches {
		printSenders(out, "the lines of "+cmp.Or(m.Run, m.VM), m.Senders)
	}
	fmt.Fprintln(out)
	if f.lines || len(a.Lines) <= shortLog {
		if err := printLogLines(out, a.Lines); err != nil {
			return err
		}
	} else {
		printLogSummary(out, a.Lines)
		say(cmd, "--lines lists the answer for every line")
	}
	if len(a.Sources) > 0 && a.Yes == 0 {
		fmt.Fprintf(out, "At about that time engage sent from %s. If the log has another address for that, give it with --seen-as.\n", strings.Trim(fmt.Sprint(a.Sources), "[]"))
	}
	printGaps(out, a.Gaps)
	return nil
}

func printLogLines(w io.Writer, lines []engagement.LogLine) error {
	return printTable(w, "LINE ANSWER RUN TIME SOURCE WHAT NOTE", lines, func(l engagement.LogLine) []any {
		if l.Answer == engagement.WhoUnread {
			return []any{l.Number, l.Answer, "-", "-", "-", "-", l.Reason}
		}
		note := l.Reason
		if l.Answer == engagement.WhoYes {
			note = "by its " + string(l.Basis)
		}
		if len(l.Others) > 0 {
			note += "; or else " + strings.Join(l.Others, ", ")
		}
		return []any{l.Number, l.Answer, cmp.Or(l.Run, l.VM, "-"), when(&l.At), l.Source, cmp.Or(safe.Shorten(l.What, 60), "-"), note}
	})
}

// printLogSummary groups the lines that have one answer for one reason, and shows the largest groups.
func printLogSummary(w io.Writer, lines []engagement.LogLine) {
	type group struct {
		answer engagement.WhoResult
		source netip.Addr
		remark string
	}
	numbers := map[group][]int{}
	for _, l := range lines {
		g := group{l.Answer, l.Source, l.Reason}
		switch l.Answer {
		case engagement.WhoYes:
			if g.remark = "matched by " + string(l.Basis); len(l.Others) > 0 {
				g.remark += "; more than one run fits"
			}
		case engagement.WhoUnread:
			g.remark = "" // each has its own
		}
		numbers[g] = append(numbers[g], l.Number)
	}
	groups := slices.SortedFunc(maps.Keys(numbers), func(a, b group) int {
		return cmp.Or(cmp.Compare(b.answer, a.answer), len(numbers[b])-len(numbers[a]), numbers[a][0]-numbers[b][0])
	})
	for _, g := range groups[:min(len(groups), shortLog)] {
		text := fmt.Sprintf("%s: %s", g.answer, prose.Count(len(numbers[g]), "line"))
		if g.source.IsValid() {
			text += " from " + g.source.String()
		}
		fmt.Fprintln(w, safe.Line(strings.TrimSuffix(fmt.Sprintf("%s, first line %d: %s", text, numbers[g][0], g.remark), ": ")))
	}
	printMore(w, max(0, len(groups)-shortLog))
}
