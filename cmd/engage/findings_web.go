package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings"
	"engage/internal/safe"
	"engage/web/client"
)

func findingsWebCommand() *cobra.Command {
	var filter engagement.AssetFilter
	cmd := online("web NAME", "List the paths and technologies found on web services", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		services, err := collect(func(p engagement.Paging) (engagement.Page[engagement.Service], error) {
			filter.Paging = p
			return c.Services(cmd.Context(), args[0], filter)
		})
		if err != nil {
			return err
		}
		services = slices.DeleteFunc(services, func(s engagement.Service) bool { return len(s.Paths)+len(s.Technologies) == 0 })
		slices.SortFunc(services, func(a, b engagement.Service) int { return compareAssets(a.Asset, b.Asset) })
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), append([]engagement.Service{}, services...))
		}
		var rows [][]any
		for _, s := range services {
			rows = append(rows, webRows(s)...)
			if s.PathsCut {
				say(cmd, "warning: %s has more than %d paths; the others are only in the reports", s.Endpoint(), findings.MaxPaths)
			}
		}
		return printTable(cmd.OutOrStdout(), "SERVICE KIND FOUND", rows, func(row []any) []any { return row })
	})
	cmd.Flags().StringVar(&filter.Host, "host", "", "only this `address`, prefix or name")
	return withJSON(cmd)
}

// webRows gives each technology and path under the name that it was asked for by.
func webRows(s engagement.Service) (rows [][]any) {
	add := func(name, kind, found string) {
		at := s.Asset
		at.Hostname = cmp.Or(name, at.Address)
		rows = append(rows, []any{flagged(at.Normal().Endpoint(), s.Sighting), kind, safe.Shorten(found, 200)})
	}
	for _, t := range s.Technologies {
		add(t.Hostname, "runs", t.String())
	}
	for _, p := range s.Paths {
		add(p.Hostname, "path", p.String())
	}
	return rows
}
