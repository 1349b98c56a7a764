package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"engage/internal/safe"
)

// version is set by the build.
var version = "0.0.0+unknown"

// manCommand writes a manual page for each command, made from its own help.
func manCommand() *cobra.Command {
	return &cobra.Command{Use: "man FOLDER", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		walk(cmd.Root(), func(c *cobra.Command) {
			if c.DisableAutoGenTag = true; c.Long != "" {
				c.Long = safe.MarkdownBlock(c.Long) // or its columns would be run together
			}
		})
		return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Section: "1", Source: "engage " + version}, args[0])
	}}
}
