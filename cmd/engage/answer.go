package main

import (
	"context"

	"github.com/spf13/cobra"

	"engage/web/client"
)

// A call asks the server for one thing.
type call[T any] func(cmd *cobra.Command, c *client.Client, args []string) (T, error)

// answering returns a command that makes a call, and prints the answer: with
// --json as it is, and otherwise through text.
func answering[T any](use, short string, args cobra.PositionalArgs, ask call[T], text func(*cobra.Command, T) error) *cobra.Command {
	return withJSON(online(use, short, args, func(cmd *cobra.Command, c *client.Client, args []string) error {
		answer, err := ask(cmd, c, args)
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), answer)
		}
		return text(cmd, answer)
	}))
}

// about calls a method with the command's one argument.
func about[T any](method func(*client.Client, context.Context, string) (T, error)) call[T] {
	return func(cmd *cobra.Command, c *client.Client, args []string) (T, error) {
		return method(c, cmd.Context(), args[0])
	}
}
