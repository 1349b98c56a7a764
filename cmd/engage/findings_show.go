package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"engage/attacktree"
	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func findingsShowCommand() *cobra.Command {
	return answering("show ID", "Show a finding's evidence, its history and the commands that led to it", cobra.ExactArgs(1), about((*client.Client).Finding), printFinding)
}

func printFinding(cmd *cobra.Command, f engagement.FindingDetail) error {
	remarkOnCopies(cmd, f)
	out := bufio.NewWriter(cmd.OutOrStdout())
	fmt.Fprintf(out, "%s\n\n", safe.Line(f.Title))
	severity, classes := string(f.Severity), slices.Concat(f.CVEs, f.CWEs)
	if f.ReportedSeverity != "" {
		severity += fmt.Sprintf(" (reported as %s)", f.ReportedSeverity)
	}
	if f.CVSS > 0 || f.CVSSVector != "" {
		classes = append(classes, fmt.Sprintf("CVSS %.1f", f.CVSS))
	}
	version, earlier := "", ""
	if f.Earlier != nil {
		earlier = f.Earlier.From + ", first as " + engagement.FirstID(f.ID)
	}
	if f.Fields != nil {
		version = strconv.Itoa(f.Version)
	}
	for _, fact := range [][2]string{
		{"id", f.ID + " in " + f.Engagement},
		{"taken from", earlier},
		{"severity", severity},
		{"status", standing(f.Finding)},
		{"merged into", f.MergedInto},
		{"merged", strings.Join(f.Merged, ", ")},
		{"asset", flagged(f.Endpoint(), f.Sighting)},
		{"location", f.Location},
		{"found by", cmp.Or(f.AddedBy, strings.TrimSpace(f.Tool+" "+f.Check))},
		{"also by", strings.Join(f.AlsoReportedBy, ", ")},
		{"classed as", strings.Join(classes, ", ")},
		{"vector", f.CVSSVector},
		{"first seen", when(&f.FirstSeen)},
		{"last seen", when(&f.LastSeen)},
		{"version", version},
	} {
		if fact[1] != "" {
			fmt.Fprintf(out, "%-11s %s\n", fact[0], safe.Line(fact[1]))
		}
	}
	part := func(title string, lines ...string) { printPart(out, title, lines...) }
	var places, attached []string
	for _, p := range f.Places {
		places = append(places, safe.Line(p.String()))
	}
	for _, a := range f.Attachments {
		attached = append(attached, safe.Line(strings.TrimSpace(a.ID+"  "+a.Name+"  "+a.SHA256+"  "+a.Caption)))
	}
	if len(places) > 1 {
		part("Places", places...)
	}
	part("Description", f.Description)
	part("Impact", f.Impact)
	part("Steps", f.Steps)
	part("Remediation", f.Remediation)
	part("Evidence", f.Evidence)
	printChecks(out, f.Checks)
	part("Attachments", attached...)
	part("References", f.References...)
	var cited, sources, history []string
	for _, c := range f.Citations {
		cited = append(cited, safe.Line(strings.TrimSpace(c.Run+"  "+c.Artifact+"  "+c.SHA256)))
	}
	for _, s := range f.Sources {
		seen := f.SeenIn(s.ID)
		sources = append(sources, strings.TrimSpace(fmt.Sprintf("%s  %s  %s (%s)  %s %s", when(&seen.Seen), s.ID, s.Name, cmp.Or(s.Run, "imported by "+s.Actor), seen.Tool, seen.Severity)))
	}
	for _, entry := range f.History {
		history = append(history, historyLine(entry))
	}
	part("Cites", cited...)
	part("Seen in", sources...)
	part("History", history...)
	part("How it was reached", pathLines(f.Path)...)
	return out.Flush()
}

// printPart indents every line, so that a target's text cannot pass for a heading.
func printPart(w io.Writer, title string, lines ...string) {
	if text := strings.Join(lines, "\n"); text != "" {
		fmt.Fprintf(w, "\n%s\n  %s\n", title, strings.ReplaceAll(safe.Text(strings.ReplaceAll(text, "\t", "    ")), "\n", "\n  "))
	}
}

func findingsHistoryCommand() *cobra.Command {
	return answering("history ID", "Show every change to a finding, with the words before and after", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) ([]engagement.TriageEntry, error) {
		f, err := c.Finding(cmd.Context(), args[0])
		return f.History, err
	}, func(cmd *cobra.Command, history []engagement.TriageEntry) error {
		out := bufio.NewWriter(cmd.OutOrStdout())
		for _, entry := range history {
			fmt.Fprintln(out, safe.Text(historyLine(entry)))
			for _, c := range entry.Changes {
				for _, side := range [][2]string{{"-", c.From}, {"+", c.To}} {
					for line := range strings.Lines(side[1]) {
						fmt.Fprintf(out, "    %s %s %s\n", c.Field, side[0], safe.Text(strings.TrimSuffix(line, "\n")))
					}
				}
			}
		}
		return out.Flush()
	})
}

func historyLine(entry engagement.TriageEntry) string {
	var changes []string
	if entry.Status != "" {
		changes = append(changes, "marked it "+string(entry.Status))
	}
	if entry.Severity != "" {
		changes = append(changes, "rated it "+string(entry.Severity))
	}
	for _, c := range entry.Changes {
		changes = append(changes, c.String())
	}
	for _, c := range entry.Citations {
		changes = append(changes, strings.TrimSpace("cited "+c.Run+" "+c.Artifact))
	}
	line := safe.Line(fmt.Sprintf("%s  %s %s", when(&entry.At), entry.Actor, cmp.Or(strings.Join(changes, ", "), "noted")))
	if entry.Note != "" {
		line += strings.ReplaceAll("\ninternal: "+entry.Note, "\n", "\n    ")
	}
	return line
}

func pathLines(path []attacktree.Node) (lines []string) {
	for _, node := range path {
		lines = append(lines, safe.Line(strings.TrimSpace(node.ID+"  "+cmp.Or(node.Label, node.Note))))
		for _, run := range node.Runs {
			lines = append(lines, safe.Line(fmt.Sprintf("  %s  $ %s", run.ID, run.Command)))
		}
	}
	return lines
}
