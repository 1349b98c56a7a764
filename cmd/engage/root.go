package main

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "engage",
		Short: "Run authorised penetration tests that provably stay in scope",
		Long: `engage runs authorised penetration tests in disposable microVMs. The host's
kernel holds each VM to a scope file, and every packet is recorded as evidence.

With no ENGAGE_SERVER it starts a server and a worker on this machine, in
ENGAGE_HOME. Begin with "engage init", and then "engage start".`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Scopes", scopeCommands()...)
	section("Engagements", append([]*cobra.Command{
		startCommand(),
		planCommand(),
		followCommand(),
		listCommand(),
		statusCommand(),
		healthCommand(),
	}, controlCommands()...)...)
	section("Runs and VMs", append([]*cobra.Command{
		runCommand(),
		rerunCommand(),
		runsCommand(),
		logsCommand(),
		artifactsCommand(),
		cancelCommand(),
		vmCommand(),
	}, dockerCommands()...)...)
	section("The attack tree", append([]*cobra.Command{snapshotCommand(), forkCommand(), matrixCommand()}, treeCommands()...)...)
	section("Results and evidence",
		findingsCommand(),
		retestCommand(),
		retestsCommand(),
		libraryCommand(),
		coverageCommand(),
		cleanupCommand(),
		reportCommand(),
		reportsCommand(),
		flowsCommand(),
		requestsCommand(),
		whoCommand(),
		evidenceCommand(),
		auditCommand(),
	)
	section("Approvals", approvalCommands()...)
	section("Access",
		consoleCommand(),
		userCommand(),
		tokenCommand(),
		stopLinkCommand(),
		mcpCommand(),
		secretCommand(),
	)
	section("Operating", append([]*cobra.Command{imageCommand(), workerCommand()}, hostCommands()...)...)
	root.AddCommand(manCommand())
	walk(root, func(cmd *cobra.Command) {
		if cmd.Name() == "list" {
			cmd.Aliases = []string{"ls"}
		}
	})
	return root
}

// walk visits a command and all below it.
func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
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
