package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/client"
)

func tokenCommand() *cobra.Command {
	list := online("list [NAME]", "List the tokens of an engagement, or all", cobra.MaximumNArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Tokens, append(args, "")[0], engagement.Paging{})
		return printListing(cmd, page, "ID HOLDER ROLE ENGAGEMENT EXPIRES REVOKED", func(t engagement.Token) []any {
			return []any{t.ID, t.Name, t.Role, cmp.Or(t.Engagement, "(all)"), when(&t.Expires), when(t.Revoked)}
		})
	})
	revoke := online("revoke ID", "Revoke a token", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.RevokeToken(cmd.Context(), args[0])
	})
	return group("token", "Make, list and revoke the API's tokens", tokenCreateCommand(), withJSON(list), revoke)
}

func tokenCreateCommand() *cobra.Command {
	var (
		req         engagement.TokenRequest
		all         bool
		ttl, vmTime time.Duration
	)
	args := func(_ *cobra.Command, args []string) error {
		// To the server no name means every engagement, which an unset variable must not ask for.
		if all && len(args) == 0 || !all && len(args) == 1 && args[0] != "" {
			return nil
		}
		return errors.New("name one engagement, or say --all for a token that holds on the whole server")
	}
	cmd := online("create NAME --role ROLE", "Print a token for an engagement", args, func(cmd *cobra.Command, c *client.Client, args []string) error {
		req.Engagement, req.TTLSeconds, req.Budget.VMSeconds = append(args, "")[0], ttl.Seconds(), int(vmTime.Seconds())
		token, err := c.CreateToken(cmd.Context(), req)
		if err != nil {
			return err
		}
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), token)
		}
		say(cmd, "%s, for %s, is good until %s and is shown only now", token.ID, c.URL(), when(&token.Expires))
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Secret)
		return err
	})
	flags := cmd.Flags()
	flags.StringVar((*string)(&req.Role), "role", "", "viewer, agent, operator or admin")
	flags.StringVar(&req.Name, "holder", "", "who will hold it, for the audit log")
	flags.BoolVar(&all, "all", false, "the role holds on the whole server")
	flags.Var(duration(&ttl, 0), "ttl", "how long it is good for (default 720h)")
	flags.IntVar(&req.Budget.Runs, "max-runs", 0, "runs in all (an agent's default: 1000)")
	flags.IntVar(&req.Budget.VMs, "max-vms", 0, "VMs at once (an agent's default: 25)")
	flags.Var(duration(&vmTime, 0), "max-vm-time", "the time that its VMs may live in all (an agent's default: 500h)")
	_ = cmd.MarkFlagRequired("role") // it was defined above
	return withJSON(cmd)
}
