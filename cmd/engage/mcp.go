package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/client"
	"engage/web/mcp"
)

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp [NAME]",
		Short: "Serve an agent over the Model Context Protocol, on standard input and output",
		Long: `Serve an agent over the Model Context Protocol, on standard input and output.

It acts with ENGAGE_TOKEN. With NAME it first makes an agent's token for that
engagement, with the default budget, acts with that, and revokes it at the end.
Either way, the runs that the agent has left unfinished end with it.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An empty name would make a token for every engagement.
			if len(args) == 0 && os.Getenv("ENGAGE_TOKEN") == "" || len(args) == 1 && args[0] == "" {
				return errors.New("name an engagement, or set ENGAGE_TOKEN to an agent's token; an agent is not given the owner's")
			}
			c, err := connect(cmd, need{worker: true})
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return serveAgent(cmd, c)
			}
			token, err := c.CreateToken(cmd.Context(), engagement.TokenRequest{Role: engagement.Agent, Engagement: args[0]})
			if err != nil {
				return err
			}
			err = serveAgent(cmd, c.As(token.Secret))
			return errors.Join(err, c.RevokeToken(context.WithoutCancel(cmd.Context()), token.ID))
		},
	}
}

func serveAgent(cmd *cobra.Command, c *client.Client) error {
	if _, err := c.Me(cmd.Context()); err != nil {
		return err
	}
	// A host that dies must not take this process with it before the runs are cancelled.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()
	return mcp.ServeStreams(ctx, c, os.Stdin, os.Stdout)
}
