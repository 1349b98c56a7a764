package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/typed"
	"engage/web/client"
)

func vmCommand() *cobra.Command {
	return group("vm", "Make and use VMs that stay",
		vmCreateCommand(), vmExecCommand(), vmShellCommand(), vmCopyCommand(), vmProxyCommand(), vmForwardCommand(), vmListCommand(), vmExtendCommand(), vmRemoveCommand())
}

// vmFlags describe VMs that stay.
type vmFlags struct {
	machineFlags
	name    string
	ttl     time.Duration
	count   int
	labels  []string
	secrets []string
	reason  string
	shared  bool
}

func (f *vmFlags) add(cmd *cobra.Command, fork bool) {
	f.machineFlags.add(cmd, fork)
	cmd.Flags().StringVar(&f.name, "name", "", "a name that stands for the VM's ID; several get -1, -2 and so on after it")
	cmd.Flags().StringSliceVar(&f.secrets, "secret", nil, "put the secret with this `KEY` at /run/secrets/KEY")
	cmd.Flags().BoolVar(&f.Record, "record", false, "record its exchanges with targets behind the proxy, for forks to replay")
	cmd.Flags().Var(duration(&f.ttl, 0), "ttl", "end the VM after this long (default the scope's vm_ttl)")
	cmd.Flags().IntVarP(&f.count, "count", "n", 1, "how many")
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "label the VM with `KEY=VALUE`")
	cmd.Flags().StringVar(&f.reason, "reason", "", "why, for the record")
	cmd.Flags().BoolVar(&f.shared, "shared", false, "let the engagement's agents use it, and fork its snapshots")
	withJSON(cmd)
}

// create makes the VMs, waits until they run, and prints their IDs.
func (f *vmFlags) create(cmd *cobra.Command, c *client.Client, name string) (err error) {
	if f.count < 1 {
		return errors.New("--count must be at least 1")
	}
	req := engagement.VMRequest{Name: f.name, Count: f.count, TTLSeconds: f.ttl.Seconds(), Reason: f.reason, Secrets: f.secrets, Shared: f.shared}
	if req.Labels, err = pairs("--label", f.labels); err != nil {
		return err
	}
	if req.Machine, err = f.machine(cmd); err != nil {
		return err
	}
	vms, err := c.CreateVMs(cmd.Context(), name, req)
	if err != nil {
		return refusedAt(cmd, f.scopePath, err)
	}
	var failures error
	for i := range vms {
		if vms[i], err = awaitVM(cmd, c, vms[i].ID); err != nil {
			failures = errors.Join(failures, err)
		} else if !wantsJSON(cmd) {
			fmt.Fprintln(cmd.OutOrStdout(), vms[i].ID)
		}
	}
	if wantsJSON(cmd) {
		return errors.Join(failures, printJSON(cmd.OutOrStdout(), vms))
	}
	return failures
}

// awaitVM waits until a VM runs. Ctrl-C removes it.
func awaitVM(cmd *cobra.Command, c *client.Client, id string) (engagement.VM, error) {
	for told := false; ; {
		v, err := c.VM(cmd.Context(), id, 10*time.Second)
		switch {
		case cmd.Context().Err() != nil:
			v, err = c.RemoveVM(context.WithoutCancel(cmd.Context()), id)
			return v, cmp.Or(err, fmt.Errorf("%s was removed before it started", id))
		case err != nil || v.State == engagement.VMRunning:
			return v, err
		case v.State.Final():
			return v, fmt.Errorf("%s has ended: %s", id, v.StateReason)
		case v.State == engagement.VMQueued && !told:
			say(cmd, "%s is waiting for a worker with room", id)
			told = true
		}
	}
}

func vmCreateCommand() *cobra.Command {
	var flags vmFlags
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Start a VM that stays, and print its ID",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd, flags.need())
			if err != nil {
				return err
			}
			return flags.create(cmd, c, args[0])
		},
	}
	flags.add(cmd, false)
	return cmd
}

func vmExecCommand() *cobra.Command {
	var flags execFlags
	cmd := online("exec VM [flags] -- COMMAND...", "Run a command in a VM that stays, as run does", commandArgs, func(cmd *cobra.Command, c *client.Client, args []string) error {
		req, err := flags.request(args[1:])
		if err != nil {
			return err
		}
		run, err := c.Exec(context.WithoutCancel(cmd.Context()), args[0], req)
		if err != nil {
			return err
		}
		return flags.attend(cmd, c, run)
	})
	cmd.Annotations, cmd.DisableFlagsInUseLine = runAnnotations, true
	flags.add(cmd)
	return cmd
}

func vmListCommand() *cobra.Command {
	var filter engagement.VMFilter
	cmd := online("list NAME", "List an engagement's VMs", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		page := engagement.Pages(cmd.Context(), c.VMs, args[0], filter)
		return printListing(cmd, page, "ID STATE TOOLKIT FORK-OF WORKER EXPIRES NAME LABELS", func(v engagement.VM) []any {
			var labels []string
			for _, key := range slices.Sorted(maps.Keys(v.Labels)) {
				labels = append(labels, key+"="+v.Labels[key])
			}
			return []any{v.ID, v.State, v.Toolkit, cmp.Or(v.Snapshot, "-"), cmp.Or(v.Worker, "-"), when(v.Expires), cmp.Or(v.Name, "-"), strings.Join(labels, ",")}
		})
	})
	cmd.Flags().BoolVarP(&filter.All, "all", "a", false, "also VMs that have ended, and those of single runs")
	cmd.Flags().StringArrayVar(&filter.Labels, "label", nil, "only VMs with the label `KEY=VALUE`")
	return withJSON(cmd)
}

func vmExtendCommand() *cobra.Command {
	var shorten bool
	cmd := answering("extend VM DURATION", "Give a VM a new time to live, counted from now", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) (v engagement.VM, err error) {
		ttl, err := typed.Duration(args[1])
		if err != nil {
			return v, err
		}
		return c.ExtendVM(cmd.Context(), args[0], engagement.Extension{TTLSeconds: ttl.Seconds(), Shorten: shorten})
	}, func(cmd *cobra.Command, v engagement.VM) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), v.ID, "ends at", when(v.Expires))
		return err
	})
	cmd.Flags().BoolVar(&shorten, "shorten", false, "allow an end that is sooner than the present one")
	return cmd
}

func vmRemoveCommand() *cobra.Command {
	return withWorker(online("rm VM...", "End VMs; their runs and flows stay", cobra.MinimumNArgs(1), func(cmd *cobra.Command, c *client.Client, ids []string) (failures error) {
		for _, id := range ids {
			v, err := c.RemoveVM(cmd.Context(), id)
			if err == nil && !v.State.Final() {
				err = fmt.Errorf("worker %s has not said that %s has ended; it ends it as soon as it hears", v.Worker, id)
			}
			failures = errors.Join(failures, err)
		}
		return failures
	}))
}
