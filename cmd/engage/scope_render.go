package main

import (
	"io"

	"github.com/spf13/cobra"

	"engage/egress"
)

func scopeRenderCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "render FILE",
		Short: "Print the rules that a scope becomes, in nft syntax",
		Long:  "Print the rules that a scope becomes, in nft syntax. Nothing is installed.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := loadScope(cmd, args[0], 1)
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), egress.Render(s))
			}
			return err
		},
	}
}
