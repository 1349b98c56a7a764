package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func requestsCommand() *cobra.Command {
	return withJSON(online("requests NAME", "Show what an engagement's VMs asked of the proxy", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Requests, args[0], engagement.Paging{})
		if wantsJSON(cmd) {
			return printLines(cmd, client.All(page))
		}
		return printListing(cmd, page, "AT VERDICT STATUS METHOD URL REASON", func(r engagement.Request) []any {
			url := fmt.Sprintf("%s:%d%s", cmp.Or(r.Name, "?"), r.Port, safe.Shorten(r.Path, 60))
			if r.Count > 1 {
				url = fmt.Sprintf("(%d requests)", r.Count)
			}
			return []any{when(&r.At), r.Verdict, lineOrDash(r.Status), cmp.Or(r.Method, "-"), url, r.Reason}
		})
	}))
}
