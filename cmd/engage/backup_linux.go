package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"engage/cmd/engage/internal/local"
)

// defaultBackupKey lies outside ENGAGE_HOME, so that it outlasts the state that a backup is to replace.
const defaultBackupKey = "/etc/engage/backup-key"

func backupCommand() *cobra.Command {
	var (
		key string
		to  []string
	)
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the local server's database and keys, encrypted",
		Long: `Save the local server's database and keys, while it runs.

The file is encrypted with age. The first backup makes the key, of which you
must keep a copy away from this machine. With --recipient the machine needs no
key that opens its backups. A backup holds no VM and no snapshot.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			stack, err := ownStack(cmd)
			if err != nil {
				return err
			}
			recipients, err := backupRecipients(cmd, key, to)
			if err != nil {
				return err
			}
			return replace(args[0], func(w io.Writer) error { return stack.Backup(cmd.Context(), w, recipients...) })
		},
	}
	cmd.Flags().StringVar(&key, "key", defaultBackupKey, "`file` of the age key to encrypt for; made if missing")
	cmd.Flags().StringArrayVar(&to, "recipient", nil, "encrypt for this public `key` of age instead; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("key", "recipient")
	return cmd
}

func restoreCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a local server from a backup, in an ENGAGE_HOME that has no database",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			stack, err := ownStack(cmd)
			if err != nil {
				return err
			}
			f, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			if err := stack.Restore(cmd.Context(), f, func() ([]age.Identity, error) { return backupIdentities(key) }); err != nil {
				return err
			}
			say(cmd, "restored; each engagement that was open is paused, and its unfinished runs are lost, since they may have run after the backup")
			return nil
		},
	}
	cmd.Flags().StringVar(&key, "key", defaultBackupKey, "`file` of the age key that opens the backup")
	return cmd
}

// ownStack returns the local stack, unless the environment names a server.
func ownStack(cmd *cobra.Command) (local.Stack, error) {
	if remote() {
		return local.Stack{}, errors.New("this is for the local server only; a team backs up its own Postgres, as docs/operating.md says")
	}
	return localStack(cmd)
}

// backupRecipients returns the public keys that were given, or else those of a key file.
func backupRecipients(cmd *cobra.Command, path string, given []string) ([]age.Recipient, error) {
	if len(given) > 0 {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(given, "\n")))
		if err != nil {
			return nil, errors.New("--recipient: give a public key of age, which starts with age1") // age's error may quote a private one
		}
		return recipients, nil
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := makeBackupKey(path); err != nil {
			return nil, fmt.Errorf("cannot make the backups' key: %w", err)
		}
		say(cmd, "made the key %s; keep a copy away from this machine, since no backup opens without it", path)
	}
	identities, err := backupIdentities(path)
	var recipients []age.Recipient
	for _, identity := range identities {
		switch key := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, key.Recipient())
		case *age.HybridIdentity:
			recipients = append(recipients, key.Recipient())
		}
	}
	return recipients, err
}

func makeBackupKey(path string) error {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	_, err = readOrMakeKey(path, fmt.Sprintf("# public key: %s\n%s\n", key.Recipient(), key))
	return err
}

func backupIdentities(path string) ([]age.Identity, error) {
	text, err := readKey(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the backups' key, whose file --key names: %w", err)
	}
	identities, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s holds no key of age: %w", path, err)
	}
	return identities, nil
}
