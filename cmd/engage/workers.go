package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/sleep"
	"engage/web/client"
)

func workerCommand() *cobra.Command {
	add := answering("add NAME", "Enrol a worker, and print the token that it joins with", cobra.ExactArgs(1), about((*client.Client).EnrolWorker), func(cmd *cobra.Command, enrolment engagement.Enrolment) error {
		return printIDs(cmd.OutOrStdout(), []string{enrolment.Token()})
	})
	var undo, wait bool
	drain := online("drain NAME", "Keep new VMs from a worker; it finishes what it has, and stores its snapshots", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if err := c.DrainWorker(cmd.Context(), args[0], !undo); err != nil || !wait {
			return err
		}
		return awaitDrained(cmd, c, args[0])
	})
	drain.Flags().BoolVar(&wait, "wait", false, "return once its VMs have ended and its snapshots are stored")
	drain.Flags().BoolVar(&undo, "undo", false, "let it have new VMs again")
	drain.MarkFlagsMutuallyExclusive("undo", "wait")
	remove := online("rm NAME", "Revoke a worker's credentials", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.RemoveWorker(cmd.Context(), args[0])
	})
	list := online("list", "List the workers", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return printListing(cmd, func(engagement.Paging) (engagement.Page[engagement.Worker], error) {
			workers, err := c.Workers(cmd.Context())
			return engagement.Page[engagement.Worker]{Items: workers}, err
		}, "NAME STATE VMS UNSTORED BACKEND ISOLATION UPLINKS TOOLKITS", func(w engagement.Worker) []any {
			return []any{
				w.Name, workerState(w), fmt.Sprintf("%d/%d", w.VMs, w.Capacity), w.Unstored, w.Platform.Backend, w.Platform.Isolation,
				strings.Join(w.Uplinks, ","), strings.Join(w.Toolkits, ","),
			}
		})
	})

	cmd := group("worker", "Run a worker, or manage the server's workers", add, withJSON(list), drain, remove)
	addWorkerRole(cmd)
	return cmd
}

// awaitDrained says what a worker still has, until that is nothing.
func awaitDrained(cmd *cobra.Command, c *client.Client, name string) error {
	for said := ""; ; {
		workers, err := c.Workers(cmd.Context())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(workers, func(w engagement.Worker) bool { return w.Name == name })
		if i < 0 || !workers[i].Draining {
			return fmt.Errorf("worker %s is no longer being drained", name)
		}
		w := workers[i]
		left := fmt.Sprintf("VMs: %d; snapshots with no copy: %d (`engage snapshot list` says why)", w.VMs, w.Unstored)
		switch {
		case w.Drained:
			return nil
		case !w.Online:
			return fmt.Errorf("worker %s is offline, and not empty; %s", name, left)
		case left != said:
			said = left
			fmt.Fprintf(cmd.ErrOrStderr(), "waiting for worker %s; %s\n", name, left)
		}
		if err := sleep.For(cmd.Context(), time.Second); err != nil {
			return err
		}
	}
}

func workerState(w engagement.Worker) string {
	switch {
	case !w.Online:
		return "offline"
	case w.Drained:
		return "drained"
	case w.Draining:
		return "draining"
	}
	return cmp.Or(w.Unfit, "online")
}
