package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"engage/engagement/evidence"
	"engage/internal/disk"
)

func evidenceHostCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use:   "new-key FILE",
		Short: "Make a server a new signing key, in place of one that is lost",
		Long: `Make a server a new signing key, in place of one that is lost.

Clients who hold the old public key need the new one too. No file is replaced.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := makeEvidenceKey(args[0]); err != nil {
				return fmt.Errorf("making a key: %w", err)
			}
			say(cmd, "wrote %s; back it up, and give your clients what `engage evidence key` prints", args[0])
			return nil
		},
	}}
}

// makeEvidenceKey gives the file to its folder's owner, which is the server's account.
func makeEvidenceKey(path string) error {
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	fresh, err := evidence.NewKey()
	if err != nil {
		return err
	}
	kept, err := disk.ReadOrCreate(path, []byte(fresh+"\n"))
	if err != nil {
		return err
	}
	if string(kept) != fresh+"\n" {
		return errors.New(path + " exists; move it away first")
	}
	if os.Geteuid() != 0 {
		return nil
	}
	owner := dir.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}
