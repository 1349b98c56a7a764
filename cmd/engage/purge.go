package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

func purgeCommand() *cobra.Command {
	var (
		reason string
		yes    bool
	)
	cmd := online("purge NAME", "Close an engagement and erase its data, for good", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if !yes && isTerminal(cmd.InOrStdin()) {
			if err := confirmPurge(cmd, c, args[0]); err != nil {
				return err
			}
		}
		purge, err := c.Purge(cmd.Context(), args[0], reason)
		switch {
		case err != nil:
			return err
		case wantsJSON(cmd):
			return printJSON(cmd.OutOrStdout(), purge)
		}
		var rows int64
		for _, n := range purge.Erased {
			rows += n
		}
		fmt.Fprintln(cmd.OutOrStdout(), safe.Line(fmt.Sprintf("%s is purged: %s erased at %s. Its name and its log's salted hashes are kept.", args[0], prose.Count(rows, "row"), when(&purge.At))))
		for _, worker := range purge.Unreached {
			say(cmd, "notice: worker %s was silent; it erases what it holds when it next reports", worker)
		}
		say(cmd, "notice: backups, and bundles and reports that were exported, still hold the data")
		return nil
	})
	cmd.Long = `Close an engagement and erase its data, for good: scopes, runs, output, flows,
findings, snapshots and secrets. It takes an admin, and on a terminal asks first.

Export the evidence before, if anybody may need it: afterwards nothing can be
judged again.`
	cmd.Flags().StringVar(&reason, "reason", "", "why; this is kept")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return withJSON(cmd)
}

func confirmPurge(cmd *cobra.Command, c *client.Client, name string) error {
	status, err := c.Status(cmd.Context(), name)
	if err != nil {
		return err
	}
	if ask(cmd, fmt.Sprintf("%s is %s. This erases its runs, findings and evidence for good. Type its name to go on:", name, status.State)) == name {
		return nil
	}
	return errors.New("nothing was purged")
}
