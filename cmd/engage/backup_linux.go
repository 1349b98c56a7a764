package main

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"
)

var errBackupIsLocal = errors.New("this is for the local server only; a team backs up its own Postgres, as docs/operating.md says")

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the local server's database and keys",
		Long: `Save the local server's database and keys, while it runs.

The file holds every client's data, and the keys that sign evidence and open
secrets, in the clear. It holds no VM and no snapshot.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			stack, err := localStack(cmd)
			if err != nil || remote() {
				return cmp.Or(err, errBackupIsLocal)
			}
			return replace(args[0], func(w io.Writer) error { return stack.Backup(cmd.Context(), w) })
		},
	}
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a local server from a backup, in an ENGAGE_HOME that has no database",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			stack, err := localStack(cmd)
			if err != nil || remote() {
				return cmp.Or(err, errBackupIsLocal)
			}
			f, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			if err := stack.Restore(cmd.Context(), f); err != nil {
				return err
			}
			say(cmd, "restored; what was queued at the backup may have run since, so `engage stop --all` before you start anything")
			return nil
		},
	}
}
