package main

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "engage",
		Short:         "Run authorised penetration tests that provably stay in scope",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(scopeCommands()...)
	root.AddCommand(imageCommands()...)
	root.AddCommand(group("findings", "Read, list and triage findings", findingsFileCommands()...))
	return root
}

// group returns a command that only holds others. Unlike cobra's default, it
// fails on a subcommand that it does not know.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
