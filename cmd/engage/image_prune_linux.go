package main

import (
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/images"
	"engage/internal/prose"
	"engage/vm"
)

func imageHostCommands() []*cobra.Command {
	return []*cobra.Command{imageImportCommand(), {
		Use:   "prune",
		Short: "Remove the images that nothing needs",
		Long: `Remove the images that nothing needs, and their templates.

The newest image of each toolkit stays, and so does each that a VM or a snapshot
of any worker on this host boots from.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := workerConfig()
			if err != nil {
				return err
			}
			removed, freed, err := images.Prune(cmd.Context(), config.VM.Cache, func() ([]string, error) { return vm.ImagesInUse(config.VM) })
			if err != nil {
				return err
			}
			templates, err := vm.RemoveTemplates(config.VM.Cache, removed)
			say(cmd, "removed %s, and freed %s", prose.Count(len(removed), "image"), humanize.IBytes(uint64(freed+templates)))
			return err
		},
	}}
}
