package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings"
	"engage/internal/safe"
	"engage/web/client"
)

// foundSoFar is an engagement's findings, in the shape that findings parse gives.
type foundSoFar struct {
	Services []engagement.Service `json:"services"`
	Findings []engagement.Finding `json:"findings"`
	// Warnings are those of the scanners' reports.
	Warnings []string `json:"warnings"`
	// unscanned says that there is no report by which any port could have been found.
	unscanned bool
}

func findingsCommand() *cobra.Command {
	return group("findings", "Read, write and triage findings",
		findingsParseCommand(),
		findingsImportCommand(),
		findingsListCommand(),
		findingsHostsCommand(),
		findingsWebCommand(),
		findingsSourcesCommand(),
		findingsShowCommand(),
		findingsAddCommand(),
		findingsEditCommand(),
		findingsHistoryCommand(),
		findingsAttachCommand(),
		findingsAttachmentCommand(),
		findingsCaptionCommand(),
		findingsDetachCommand(),
		findingsMergeCommand(),
		findingsSplitCommand(),
		findingsTriageCommand(),
		findingsCheckCommand(),
		findingsRetestCommand(),
		findingsCompareCommand(),
		findingsExportCommand(),
	)
}

func addFindingFilter(cmd *cobra.Command, f *engagement.FindingFilter) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Severity, "severity", nil, "only these `severities`, as in high,critical")
	flags.StringSliceVar(&f.Status, "status", nil, "only these `statuses`: open, confirmed, false_positive, accepted, fixed")
	flags.StringVar(&f.Host, "host", "", "only this `address`, prefix or name")
	flags.StringVar(&f.Text, "text", "", "only findings with this `text` in their title, asset, check or CVEs")
	flags.StringVar(&f.Run, "run", "", "only what the run with this `ID` saw")
}

func findingsListCommand() *cobra.Command {
	var filter engagement.FindingFilter
	var drafts bool
	cmd := answering("list NAME", "List an engagement's services and findings, merged", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (foundSoFar, error) {
		if drafts {
			filter.Drafts = engagement.OnlyDrafts
		}
		return readFindings(cmd.Context(), c, args[0], filter)
	}, func(cmd *cobra.Command, found foundSoFar) error {
		for _, warning := range found.Warnings {
			say(cmd, "warning: %s", warning)
		}
		if onlyFindings(filter) {
			return printFindings(cmd.OutOrStdout(), found.Findings)
		}
		return found.print(cmd.OutOrStdout())
	})
	cmd.Long = "List an engagement's services and findings, merged, the most severe first.\nWith --severity, --status, --text or --drafts, services are left out."
	addFindingFilter(cmd, &filter)
	cmd.Flags().BoolVar(&drafts, "drafts", false, "only the drafts, which wait for a person")
	return cmd
}

// onlyFindings reports whether a filter asks for what no service has.
func onlyFindings(f engagement.FindingFilter) bool {
	return len(f.Severity)+len(f.Status)+len(f.Text)+len(f.Drafts) > 0
}

func readFindings(ctx context.Context, c *client.Client, name string, filter engagement.FindingFilter) (found foundSoFar, err error) {
	found = foundSoFar{Services: []engagement.Service{}, Warnings: []string{}}
	found.Findings, err = collect(engagement.Pages(ctx, c.Findings, name, filter))
	if err == nil && !onlyFindings(filter) {
		found.Services, err = collect(engagement.Pages(ctx, c.Services, name, engagement.AssetFilter{Host: filter.Host, Run: filter.Run}))
	}
	if err != nil {
		return found, err
	}
	slices.SortFunc(found.Services, func(a, b engagement.Service) int { return compareAssets(a.Asset, b.Asset) })
	slices.SortFunc(found.Findings, func(a, b engagement.Finding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), compareAssets(a.Asset, b.Asset), cmp.Compare(a.Title, b.Title))
	})

	sources, err := collect(engagement.Pages(ctx, c.Sources, name, engagement.Paging{}))
	found.unscanned = !slices.ContainsFunc(sources, func(s engagement.Source) bool { return filter.Run == "" || filter.Run == s.Run })
	for _, source := range sources {
		for _, warning := range source.Warnings {
			if filter.Run == "" || filter.Run == source.Run {
				found.Warnings = append(found.Warnings, fmt.Sprintf("%s (%s): %s", source.Name, cmp.Or(source.Run, source.ID), warning))
			}
		}
	}
	return found, err
}

func compareAssets(a, b findings.Asset) int {
	first, _ := netip.ParseAddr(a.Address) // one without an address comes first
	second, _ := netip.ParseAddr(b.Address)
	return cmp.Or(first.Compare(second), cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.Protocol, b.Protocol), a.Port-b.Port)
}

func (found foundSoFar) print(w io.Writer) (err error) {
	switch {
	case len(found.Services) == 0 && found.unscanned:
		fmt.Fprintln(w, "No scanner's report has been read, so nothing is known of open ports.")
	case len(found.Services) == 0:
		fmt.Fprintln(w, "No open port was found.")
	default:
		err = printTable(w, "OPEN SERVICE VERSION", found.Services, func(s engagement.Service) []any {
			name := cmp.Or(s.Name, "-")
			if s.TLS {
				name += " over TLS"
			}
			return []any{flagged(s.Endpoint(), s.Sighting), name, safe.Shorten(cmp.Or(strings.TrimSpace(s.Product+" "+s.Version), "-"), 60)}
		})
	}
	if err != nil || len(found.Findings) == 0 {
		return err
	}
	fmt.Fprintln(w)
	return printFindings(w, found.Findings)
}

func printFindings(w io.Writer, list []engagement.Finding) error {
	return printTable(w, "SEVERITY STATUS WHERE FINDING ID", list, func(f engagement.Finding) []any {
		return []any{f.Severity, standing(f), flagged(whereFound(f), f.Sighting), safe.Shorten(f.Title, 70), f.ID}
	})
}

func standing(f engagement.Finding) string {
	if f.Draft {
		return string(f.Status) + " (draft)"
	}
	return string(f.Status)
}

func whereFound(f engagement.Finding) string {
	first := safe.Shorten(cmp.Or(f.Place().String(), "-"), 60)
	if len(f.Places) > 1 {
		return fmt.Sprintf("%s and %d more", first, len(f.Places)-1)
	}
	return first
}

func flagged(place string, seen engagement.Sighting) string {
	if seen.OutOfScope {
		return place + " (outside the scope)"
	}
	return place
}

func findingsHostsCommand() *cobra.Command {
	var filter engagement.AssetFilter
	cmd := online("hosts NAME", "List the hosts that answered", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Hosts, args[0], filter)
		return printListing(cmd, page, "ADDRESS NAMES OS SEEN", func(h engagement.Host) []any {
			return []any{flagged(h.Address, h.Sighting), safe.Shorten(cmp.Or(strings.Join(h.Names, ","), "-"), 60), safe.Shorten(cmp.Or(h.OS, "-"), 40), when(&h.LastSeen)}
		})
	})
	cmd.Flags().StringVar(&filter.Host, "host", "", "only this `address`, prefix or name")
	cmd.Flags().StringVar(&filter.Run, "run", "", "only what the run with this `ID` saw")
	return withJSON(cmd)
}
