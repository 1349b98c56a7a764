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
	"engage/web/client"
)

// foundSoFar is an engagement's findings, in the shape that findings parse gives.
type foundSoFar struct {
	Services []engagement.Service `json:"services"`
	Findings []engagement.Finding `json:"findings"`
	// Warnings are those of the reports that the runs left.
	Warnings []string `json:"warnings"`
}

func findingsListCommand() *cobra.Command {
	return withJSON(online("list NAME", "List an engagement's services and findings, merged", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		found, err := readFindings(cmd.Context(), c, args[0])
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), found)
		}
		for _, warning := range found.Warnings {
			say(cmd, "warning: %s", warning)
		}
		return found.print(cmd.OutOrStdout())
	}))
}

func readFindings(ctx context.Context, c *client.Client, name string) (found foundSoFar, err error) {
	found.Services, err = collect(func(p engagement.Paging) (engagement.Page[engagement.Service], error) {
		return c.Services(ctx, name, engagement.AssetFilter{Paging: p})
	})
	if err != nil {
		return found, err
	}
	found.Findings, err = collect(func(p engagement.Paging) (engagement.Page[engagement.Finding], error) {
		return c.Findings(ctx, name, engagement.FindingFilter{Paging: p})
	})
	if err != nil {
		return found, err
	}
	slices.SortFunc(found.Services, func(a, b engagement.Service) int { return compareAssets(a.Asset, b.Asset) })
	slices.SortFunc(found.Findings, func(a, b engagement.Finding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), compareAssets(a.Asset, b.Asset), cmp.Compare(a.Title, b.Title))
	})

	found.Warnings = []string{}
	runs, err := collect(func(p engagement.Paging) (engagement.Page[engagement.Run], error) {
		return c.Runs(ctx, name, engagement.RunFilter{Paging: p})
	})
	for _, run := range runs {
		for _, artifact := range run.Artifacts {
			for _, warning := range artifact.Warnings {
				found.Warnings = append(found.Warnings, fmt.Sprintf("%s of %s: %s", artifact.Name, run.ID, warning))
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
	if len(found.Services) == 0 {
		fmt.Fprintln(w, "No open port was found.")
	} else {
		err = printTable(w, "OPEN SERVICE VERSION", found.Services, func(s engagement.Service) []any {
			return []any{s.Endpoint(), cmp.Or(s.Name, "-"), shorten(cmp.Or(strings.TrimSpace(s.Product+" "+s.Version), "-"), 60)}
		})
	}
	if err != nil || len(found.Findings) == 0 {
		return err
	}
	fmt.Fprintln(w)
	return printTable(w, "SEVERITY WHERE FINDING ID", found.Findings, func(f engagement.Finding) []any {
		return []any{f.Severity, shorten(cmp.Or(f.Endpoint(), f.Location, "-"), 50), shorten(f.Title, 70), f.ID}
	})
}
