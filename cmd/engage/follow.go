package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"engage/scope"
	"engage/web/client"
)

func followCommand() *cobra.Command {
	var next scope.Sequel
	cmd := online("follow NAME", "Print the scope file of a follow-on engagement, for a retest", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		earlier, err := c.Scope(cmd.Context(), args[0], 0)
		if err != nil {
			return err
		}
		next.Name = cmp.Or(next.Name, args[0]+"-retest")
		source, err := scope.FollowOn([]byte(earlier.Scope), next)
		if err != nil {
			return err
		}
		if _, err := cmd.OutOrStdout().Write(source); err != nil {
			return err
		}
		sc, err := admitScope(cmd.Context(), source)
		if err != nil {
			return reportScopeProblems(cmd, "(output)", err, 1)
		}
		printAtLines(cmd.ErrOrStderr(), "(output)", "notice: ", sc.Notices)
		return nil
	})
	cmd.Long = `Print the scope file of a follow-on engagement: the earlier one's last scope, with
a new name, and without its authorisation and its dates. Nothing is started.

Have it signed off like any other. Starting it brings the earlier findings over,
with their IDs, write-ups, attachments and checks.`
	cmd.Example = `  engage follow shop --reference SOW-131 --end 2027-06-30 > retest.yaml
  engage scope check retest.yaml
  engage start retest.yaml
  engage retest shop-retest`
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&next.Name, "name", "", "the new engagement's name (default NAME-retest)")
	flags.StringVar(&next.Reference, "reference", "", "the contract or letter that permits the retest")
	flags.StringVar(&next.Start, "start", "", "the `date` or time at which its window opens (default at once)")
	flags.StringVar(&next.End, "end", "", "the `date` or time at which its window closes (default after 7 days)")
	flags.BoolVar(&next.NoPlan, "no-plan", false, "leave the plan out, so that starting it sends nothing")
	return cmd
}
