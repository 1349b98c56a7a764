package main

import (
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/engagement/stoplink"
	"engage/web/client"
)

func stopLinkCommand() *cobra.Command {
	list := online("list NAME", "List an engagement's stop links", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.StopLinks, args[0], engagement.Paging{})
		return printListing(cmd, page, "ID HOLDER BY EXPIRES USED REVOKED", func(l stoplink.Link) []any {
			return []any{l.ID, l.Name, l.CreatedBy, when(&l.Expires), when(l.Used), when(l.Revoked)}
		})
	})
	revoke := online("revoke ID", "Revoke a stop link", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.RevokeStopLink(cmd.Context(), args[0])
	})
	return group("stop-link", "Let the client's staff see the traffic, ask about it and pause it", stopLinkCreateCommand(), withJSON(list), revoke)
}

func stopLinkCreateCommand() *cobra.Command {
	var (
		req stoplink.Request
		ttl time.Duration
	)
	cmd := answering("create NAME", "Print a link for the client's staff", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (stoplink.Link, error) {
		req.TTLSeconds = ttl.Seconds()
		return c.CreateStopLink(cmd.Context(), args[0], req)
	}, func(cmd *cobra.Command, link stoplink.Link) error {
		say(cmd, "%s is good until %s and is shown only now; whoever has it can pause the engagement", link.ID, when(&link.Expires))
		if u, err := url.Parse(link.URL); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
			say(cmd, "it works only on this machine: the client needs a server that it can reach, started with --url")
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), link.URL)
		return err
	})
	cmd.Flags().StringVar(&req.Name, "holder", "", "who will hold it, for the audit log")
	cmd.Flags().Var(duration(&ttl, 0), "ttl", "how long it is good for (default until a week after the window's end)")
	return cmd
}
