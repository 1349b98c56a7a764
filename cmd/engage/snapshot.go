package main

import (
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func snapshotCommand() *cobra.Command {
	var req engagement.SnapshotRequest
	cmd := answering("snapshot VM", "Save a VM's memory, processes and disk, and print the snapshot's ID", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Snapshot, error) {
		return c.Snapshot(cmd.Context(), args[0], req)
	}, func(cmd *cobra.Command, snapshot engagement.Snapshot) error {
		return printIDs(cmd.OutOrStdout(), []string{snapshot.ID})
	})
	cmd.Flags().StringVar(&req.Note, "note", "", "what this state is, for the tree")
	cmd.Flags().BoolVar(&req.WithRunning, "with-running", false, "let commands that are still running go on in every branch")
	cmd.Flags().BoolVar(&req.WithSecrets, "with-secrets", false, "save it, encrypted, though it has held a file secret")

	list := online("list NAME", "List an engagement's snapshots", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.Snapshots, args[0], engagement.Paging{})
		return printListing(cmd, page, "ID STATE OF SIZE CREATED HOLDS WORKER COPY NOTE", func(s engagement.Snapshot) []any {
			holds := map[[2]bool]string{{}: "-", {true, false}: "secret", {false, true}: "recording", {true, true}: "secret,recording"}[[2]bool{s.HeldSecret, s.Recorded}]
			return []any{s.ID, s.State, s.VM, humanize.IBytes(uint64(s.Bytes)), when(&s.Created), holds, s.Worker, copyOf(s), safe.Shorten(s.Note, 60)}
		})
	})
	cmd.AddCommand(withJSON(list), online("rm SNAPSHOT", "Free a snapshot that no living branch needs", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.DestroySnapshot(cmd.Context(), args[0])
	}))
	return cmd
}

// copyOf says whether a snapshot would outlive its worker.
func copyOf(s engagement.Snapshot) string {
	switch {
	case s.Stored:
		return humanize.IBytes(uint64(s.StoredBytes))
	case s.StoreProblem != "":
		return "none: " + s.StoreProblem
	}
	return "none"
}

func forkCommand() *cobra.Command {
	var flags vmFlags
	cmd := &cobra.Command{
		Use:   "fork SNAPSHOT",
		Short: "Start branches from a snapshot, and print their IDs",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd, need{worker: true})
			if err != nil {
				return err
			}
			snapshot, err := c.SnapshotInfo(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			flags.Snapshot = snapshot.ID
			return flags.create(cmd, c, snapshot.Engagement)
		},
	}
	flags.add(cmd, true)
	return cmd
}
