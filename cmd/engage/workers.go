package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/web/client"
)

func workerCommand() *cobra.Command {
	add := answering("add NAME", "Enrol a worker, and print the token that it joins with", cobra.ExactArgs(1), about((*client.Client).EnrolWorker), func(cmd *cobra.Command, enrolment engagement.Enrolment) error {
		return printIDs(cmd.OutOrStdout(), []string{enrolment.Token()})
	})
	var undo bool
	drain := online("drain NAME", "Keep new VMs from a worker; it finishes what it has", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.DrainWorker(cmd.Context(), args[0], !undo)
	})
	drain.Flags().BoolVar(&undo, "undo", false, "let it have new VMs again")
	remove := online("rm NAME", "Revoke a worker's credentials", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.RemoveWorker(cmd.Context(), args[0])
	})
	list := online("list", "List the workers", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return printListing(cmd, func(engagement.Paging) (engagement.Page[engagement.Worker], error) {
			workers, err := c.Workers(cmd.Context())
			return engagement.Page[engagement.Worker]{Items: workers}, err
		}, "NAME STATE VMS BACKEND ISOLATION UPLINKS TOOLKITS", func(w engagement.Worker) []any {
			return []any{
				w.Name, workerState(w), fmt.Sprintf("%d/%d", w.VMs, w.Capacity), w.Platform.Backend, w.Platform.Isolation,
				strings.Join(w.Uplinks, ","), strings.Join(w.Toolkits, ","),
			}
		})
	})

	cmd := group("worker", "Run a worker, or manage the server's workers", add, withJSON(list), drain, remove)
	addWorkerRole(cmd)
	return cmd
}

func workerState(w engagement.Worker) string {
	switch {
	case !w.Online:
		return "offline"
	case w.Draining:
		return "draining"
	}
	return cmp.Or(w.Unfit, "online")
}
