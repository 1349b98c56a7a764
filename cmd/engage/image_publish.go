package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/images"
	"engage/internal/prose"
	"engage/internal/sleep"
	"engage/web/client"
)

func imagePublishCommand() *cobra.Command {
	cmd := online("publish NAME|FILE", "Send this host's image of a toolkit to every worker, and print its digest", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		image, builder, err := buildImage(cmd, args[0], false)
		if err != nil {
			return err
		}
		say(cmd, "sending %s, which holds %s", image.Name, humanize.IBytes(uint64(image.Size)))
		packed, w := io.Pipe()
		defer packed.Close()
		go func() { w.CloseWithError(images.Pack(builder.Cache, image.Digest, w)) }()
		if err := c.PublishImage(cmd.Context(), image.Digest, packed); err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), image.Digest); err != nil {
			return err
		}
		return awaitWorkers(cmd, c, image.Digest)
	})
	cmd.Long = `Send this host's image of a toolkit to every worker, and print its digest.

It builds the image first if need be, and takes an admin's token. The server
keeps it, and each worker boots it from then on, in place of any recipe of that
name. The command ends once every worker that is online has it.`
	return cmd
}

func awaitWorkers(cmd *cobra.Command, c *client.Client, digest string) error {
	for told := ""; ; {
		list, err := c.Images(cmd.Context())
		if err != nil {
			return err
		}
		at := slices.IndexFunc(list, func(i engagement.Image) bool { return i.Digest == digest && i.Published != nil })
		if at < 0 {
			return errors.New("the image has been withdrawn or replaced meanwhile")
		}
		switch image, awaited := list[at], strings.Join(list[at].Awaited, ", "); {
		case len(image.Problems) > 0:
			return fmt.Errorf("it is published, and workers keep trying to fetch it, but: %s", strings.Join(image.Problems, "; "))
		case awaited == "":
			say(cmd, "it is on %s; any that is offline fetches it when it is back", prose.Count(len(image.Workers), "worker"))
			return nil
		case awaited != told:
			told = awaited
			say(cmd, "it is published; waiting until it is on %s, which Ctrl-C does not hinder", awaited)
		}
		if err := sleep.For(cmd.Context(), 500*time.Millisecond); err != nil {
			return err
		}
	}
}

func imageWithdrawCommand() *cobra.Command {
	return online("withdraw NAME", "Remove a published toolkit, so that workers use their own recipes again", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.WithdrawImage(cmd.Context(), args[0])
	})
}

func listFleetImages(cmd *cobra.Command) error {
	c, err := connect(cmd, need{})
	if err != nil {
		return err
	}
	list, err := c.Images(cmd.Context())
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		return printJSON(cmd.OutOrStdout(), list)
	}
	for _, image := range list {
		for _, problem := range image.Problems {
			say(cmd, "%s: %s", image.Name, problem)
		}
	}
	return printTable(cmd.OutOrStdout(), "NAME DIGEST PUBLISHED BY WORKERS AWAITED", list, func(i engagement.Image) []any {
		return []any{i.Name, i.Digest, when(i.Published), i.Publisher, strings.Join(i.Workers, ","), strings.Join(i.Awaited, ",")}
	})
}
