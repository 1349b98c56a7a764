package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func cleanupCommand() *cobra.Command {
	return group("cleanup", "Keep track of changes made on targets", cleanupAddCommand(), cleanupListCommand(), cleanupDoneCommand())
}

func cleanupAddCommand() *cobra.Command {
	var req engagement.CleanupRequest
	cmd := answering("add NAME TARGET CHANGE", "Note a change made on a target, and print its ID", cobra.ExactArgs(3), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Cleanup, error) {
		req.Target, req.Change = args[1], args[2]
		return c.AddCleanup(cmd.Context(), args[0], req)
	}, func(cmd *cobra.Command, cleanup engagement.Cleanup) error {
		return printIDs(cmd.OutOrStdout(), []string{cleanup.ID})
	})
	cmd.Flags().StringVar(&req.Undo, "undo", "", "how to undo it")
	cmd.Flags().StringVar(&req.Run, "run", "", "the `ID` of the run that made it")
	return cmd
}

const cleanupHeader = "ID STATE TARGET CHANGE UNDO"

func cleanupRow(c engagement.Cleanup) []any {
	state := "pending"
	if c.Done != nil {
		state = "done"
	}
	cell := func(s string) string { return safe.Shorten(cmp.Or(strings.Join(strings.Fields(s), " "), "-"), 70) }
	return []any{c.ID, state, cell(c.Target), cell(c.Change), cell(c.Undo)}
}

func cleanupListCommand() *cobra.Command {
	var filter engagement.CleanupFilter
	cmd := online("list NAME", "List the changes made on targets", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return printListing(cmd, engagement.Pages(cmd.Context(), c.Cleanups, args[0], filter), cleanupHeader, cleanupRow)
	})
	cmd.Flags().BoolVar(&filter.Pending, "pending", false, "only those that are still to be undone")
	return withJSON(cmd)
}

func cleanupDoneCommand() *cobra.Command {
	var note string
	cmd := answering("done ID", "Mark a change as undone", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Cleanup, error) {
		return c.FinishCleanup(cmd.Context(), args[0], note)
	}, func(cmd *cobra.Command, cleanup engagement.Cleanup) error {
		return printTable(cmd.OutOrStdout(), cleanupHeader, []engagement.Cleanup{cleanup}, cleanupRow)
	})
	cmd.Flags().StringVar(&note, "note", "", "how it was checked")
	return cmd
}
