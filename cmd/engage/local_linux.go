package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"engage/cmd/engage/internal/local"
	"engage/images"
	"engage/web/client"
)

// hostCommands are those that run or inspect engage on this machine.
func hostCommands() []*cobra.Command {
	return []*cobra.Command{serverCommand(), uplinkCommand(), doctorCommand(), backupCommand(), restoreCommand(), downCommand()}
}

func localStack(cmd *cobra.Command) (local.Stack, error) {
	home, homeErr := homeDir()
	cache, cacheErr := cacheDir()
	program, err := os.Executable()
	// The daemons work in another folder, so paths are made absolute for them.
	env := append(os.Environ(), "ENGAGE_CACHE="+cache, "ENGAGE_CA=", "ENGAGE_TOKEN=")
	if dir := policyDir(); dir != "" && err == nil {
		dir, err = filepath.Abs(dir)
		env = append(env, "ENGAGE_POLICIES="+dir)
	}
	return local.Stack{Home: home, Program: program, Env: env, Progress: cmd.ErrOrStderr(), Prepare: func(ctx context.Context) error {
		if err := requireFit(ctx); err != nil {
			return err
		}
		return buildToolkit(cmd, images.Default)
	}}, errors.Join(homeErr, cacheErr, err)
}

func startLocal(cmd *cobra.Command, n need) (client.Config, error) {
	stack, err := localStack(cmd)
	if err != nil {
		return client.Config{}, err
	}
	wish := local.Never
	if n.worker {
		wish = local.Always
	} else if cmd.Annotations[ordersWorker] != "" {
		wish = local.IfUsed
	}
	config, err := stack.Up(cmd.Context(), wish)
	for _, name := range n.toolkits {
		if err == nil && name != "" && name != images.Default {
			err = buildToolkit(cmd, name)
		}
	}
	return config, err
}

func localWorkerRuns(cmd *cobra.Command) bool {
	stack, err := localStack(cmd)
	return err == nil && stack.WorkerRunning(cmd.Context())
}

func buildToolkit(cmd *cobra.Command, name string) error {
	dir, dirErr := toolkitDir()
	builder, err := imageBuilder(cmd.ErrOrStderr())
	if err = errors.Join(dirErr, err); err != nil {
		return err
	}
	recipe, err := images.Find(dir, name)
	if err != nil {
		return err
	}
	image, err := builder.Build(cmd.Context(), recipe)
	if err != nil {
		return err
	}
	noteStale(cmd, image)
	return nil
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the local server, its worker and their VMs; data and snapshots stay",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stack, err := localStack(cmd)
			if err != nil {
				return err
			}
			running, err := stack.Down(cmd.Context())
			if err == nil && !running {
				say(cmd, "nothing was running in %s", stack.Home)
			}
			return err
		},
	}
}
