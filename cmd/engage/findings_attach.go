package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/client"
)

func findingsAttachCommand() *cobra.Command {
	var req engagement.AttachmentRequest
	cmd := answering("attach ID FILE", "Attach a screenshot or another file, and print its ID", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Attachment, error) {
		file, err := openInput(cmd, args[1])
		if err != nil {
			return engagement.Attachment{}, err
		}
		defer file.Close()
		if req.Name == "" {
			req.Name = filepath.Base(args[1])
		}
		return c.Attach(cmd.Context(), args[0], req, file)
	}, func(cmd *cobra.Command, a engagement.Attachment) error {
		if !a.IsPicture() {
			say(cmd, "%s is attached as a file; only PNG and JPEG are shown as pictures", a.Name)
		}
		return printIDs(cmd.OutOrStdout(), []string{a.ID})
	})
	cmd.Long = `Attach a screenshot or another file of at most 20 MiB; - is standard input. Its hash
goes into the log. Nothing in a picture is masked, so cover passwords and tokens first.`
	cmd.Flags().StringVar(&req.Caption, "caption", "", "what it shows, in one line")
	cmd.Flags().StringVar(&req.Name, "name", "", "the name that the client sees (default the file's)")
	return cmd
}

func findingsCaptionCommand() *cobra.Command {
	return answering("caption ATTACHMENT TEXT", "Change an attachment's caption", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.Attachment, error) {
		return c.Caption(cmd.Context(), args[0], args[1])
	}, func(cmd *cobra.Command, a engagement.Attachment) error {
		say(cmd, "%s has the caption %q", a.Name, a.Caption)
		return nil
	})
}

func findingsDetachCommand() *cobra.Command {
	return answering("detach ATTACHMENT", "Remove an attachment, and erase its bytes", cobra.ExactArgs(1), about((*client.Client).Detach), func(cmd *cobra.Command, a engagement.Attachment) error {
		say(cmd, "%s is erased; its name and its hash stay in the log", a.Name)
		return nil
	})
}

func findingsAttachmentCommand() *cobra.Command {
	var path string
	cmd := online("attachment ATTACHMENT", "Download an attachment", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		body, err := c.AttachmentFile(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return deliver(cmd, path, body)
	})
	cmd.Flags().StringVarP(&path, "output", "o", "", "write to this `file`, and not to standard output")
	return cmd
}
