package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

// evidenceKeyFile is the file in a server's folder that holds its signing key.
const evidenceKeyFile = "evidence-key"

func evidenceCommand() *cobra.Command {
	return group("evidence", "Export an engagement's evidence, and check it offline",
		append(evidenceHostCommands(), evidenceKeyCommand(), checkpointCommand(), evidenceExportCommand(), verifyCommand())...)
}

func evidenceKeyCommand() *cobra.Command {
	return answering("key", "Print the public key that checks this server's evidence", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) (engagement.EvidenceKey, error) {
		return c.EvidenceKey(cmd.Context())
	}, func(cmd *cobra.Command, key engagement.EvidenceKey) error {
		fmt.Fprintln(cmd.OutOrStdout(), safe.Line(key.Key))
		say(cmd, "its fingerprint is %s", key.Fingerprint)
		return nil
	})
}

func checkpointCommand() *cobra.Command {
	cmd := answering("checkpoint NAME", "Print a signed checkpoint of an engagement's log", cobra.ExactArgs(1), about((*client.Client).Checkpoint), func(cmd *cobra.Command, checkpoint engagement.Checkpoint) error {
		_, err := io.WriteString(cmd.OutOrStdout(), safe.Text(checkpoint.Note))
		return err
	})
	cmd.Long = `Print a signed checkpoint of an engagement's log.

Hand it to the client as the work goes on. It reveals nothing but the log's
length, and with it they can tell if anything logged so far is changed later.`
	return cmd
}

func evidenceExportCommand() *cobra.Command {
	var path string
	cmd := online("export NAME -o FILE", "Write an engagement's evidence as one signed bundle", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if path == "" || path == "-" && isTerminal(cmd.OutOrStdout()) {
			return fmt.Errorf("say where the bundle goes, as in -o %s.evidence.gz", args[0])
		}
		status, err := c.Status(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		key, err := c.EvidenceKey(cmd.Context())
		if err != nil {
			return err
		}
		bundle, err := c.Bundle(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer bundle.Close()
		if alive := status.Verdict.LiveVMs; alive > 0 {
			say(cmd, "notice: with %s alive the bundle is incomplete; `engage stop %s` seals every VM's record", prose.Count(alive, "VM"), args[0])
		}
		if path == "-" {
			_, err := io.Copy(cmd.OutOrStdout(), bundle)
			return err
		}
		size, err := save(path, bundle)
		if err == nil {
			say(cmd, "wrote %s, %s; check it with `engage evidence verify %[1]s --key %[3]s`", path, humanize.IBytes(uint64(size)), key.Fingerprint)
		}
		return err
	})
	cmd.Long = `Write an engagement's evidence as one signed bundle: its scope files, log,
flows, DNS queries and HTTP requests, and each run's output and artifacts.`
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to write, or - for standard output")
	return cmd
}
