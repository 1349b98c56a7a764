package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

func listCommand() *cobra.Command {
	return withJSON(online("list", "List the engagements", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return printListing(cmd, func(p engagement.Paging) (engagement.Page[engagement.Engagement], error) {
			return c.Engagements(cmd.Context(), p)
		}, "NAME STATE REVISION STARTED BY", func(e engagement.Engagement) []any {
			return []any{e.Name, e.State, e.Revision, when(&e.Started), e.StartedBy}
		})
	}))
}

func statusCommand() *cobra.Command {
	return answering("status NAME", "Show an engagement at a glance, with its verdict so far", cobra.ExactArgs(1), about((*client.Client).Status), func(cmd *cobra.Command, s engagement.Status) error {
		out := cmd.OutOrStdout()
		if s.State == engagement.Purged {
			fmt.Fprintf(out, "%s is purged. Its verdict was:\n\n", safe.Line(s.Name))
			printVerdict(out, s.Verdict)
			return nil
		}
		severities := slices.SortedFunc(maps.Keys(s.Findings), func(a, b string) int { return findings.Severity(b).Rank() - findings.Severity(a).Rank() })
		for _, row := range [][2]string{
			{"Name", s.Name},
			{"State", strings.TrimSuffix(string(s.State)+": "+s.StateReason, ": ")},
			{"Authority", strings.TrimSuffix(s.Reference+", "+s.Client, ", ")},
			{"Revision", fmt.Sprint(s.Revision)},
			{"Window", windowWords(s.Window)},
			{"Uplink", s.Uplink},
			{"Plan", string(s.Plan)},
			{"Runs", tally(s.Runs, slices.Sorted(maps.Keys(s.Runs)))},
			{"VMs", fmt.Sprint(s.VMs)},
			{"Services", fmt.Sprint(s.Services)},
			{"Findings", tally(s.Findings, severities)},
			{"Sent", humanize.IBytes(uint64(s.BytesSent))},
		} {
			fmt.Fprintf(out, "%-11s%s\n", row[0], safe.Line(row[1]))
		}
		printShutdowns(out, s.ShutHosts)
		fmt.Fprintln(out)
		printVerdict(out, s.Verdict)
		return nil
	})
}

func windowWords(w engagement.Window) string {
	switch {
	case w.Open:
		return "open until " + when(&w.Changes)
	case w.Changes.IsZero():
		return "closed for good"
	}
	return "closed until " + when(&w.Changes)
}

func tally[K ~string](counts map[K]int, order []K) string {
	var parts []string
	for _, key := range order {
		parts = append(parts, fmt.Sprintf("%d %s", counts[key], strings.ReplaceAll(string(key), "_", " ")))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func printVerdict(w io.Writer, v engagement.Verdict) {
	result := string(v.Result)
	if v.LiveVMs > 0 {
		result += " so far, with " + prose.Count(v.LiveVMs, "VM") + " alive"
	}
	blocked := prose.Number(v.AllBlocked()) + " blocked"
	if v.AllBlocked() > v.Blocked {
		blocked += fmt.Sprintf(" (%s and %s among them)", prose.Count(v.BlockedLookups, "lookup"), prose.Count(v.BlockedRequests, "proxy request"))
	}
	fmt.Fprintf(w, "Verdict: %s\nPackets: %s allowed, %s, %s throttled, %s shut, %s unaccounted for\n", safe.Line(result),
		humanize.Comma(v.Allowed), blocked, humanize.Comma(v.Throttled), humanize.Comma(v.Shut), humanize.Comma(v.Unaccounted))
	for _, gap := range v.Gaps {
		fmt.Fprintln(w, safe.Line("Gap: "+gapWords(gap)))
	}
	for _, b := range v.Breaches {
		fmt.Fprintln(w, safe.Line(fmt.Sprintf("Violation: %s, %s to %s under revision %d: %s", when(&b.At), cmp.Or(b.Run, b.VM), b.Destination, b.Revision, b.Reason)))
	}
	if more := v.Violations - int64(len(v.Breaches)); more > 0 {
		fmt.Fprintf(w, "Violations not listed: %s\n", humanize.Comma(more))
	}
}

func auditCommand() *cobra.Command {
	var filter engagement.EventFilter
	cmd := online("audit [NAME]", "Print the audit log of an engagement, or the server's own", cobra.MaximumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Events, append(args, "")[0], filter)
		if wantsJSON(cmd) {
			return printLines(cmd, client.All(page))
		}
		return printListing(cmd, page, "NUMBER AT ACTOR KIND SUBJECT DATA", func(e engagement.Event) []any {
			if e.ActorID != "" && e.ActorID != e.Actor {
				e.Actor += " (" + e.ActorID + ")"
			}
			return []any{e.Number, when(&e.At), e.Actor, e.Kind, e.Subject, safe.Shorten(string(e.Data), 80)}
		})
	})
	cmd.Flags().BoolVar(&filter.Traffic, "traffic", false, "also the entries for batches of flows")
	cmd.Flags().StringVar(&filter.Text, "text", "", "only entries whose actor, kind, subject or data hold this")
	return withJSON(cmd)
}
