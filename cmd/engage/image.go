package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/images"
)

func imageCommand() *cobra.Command {
	return group("image", "Build, import, publish, list and prune toolkit images",
		append(imageHostCommands(), imageBuildCommand(), imagePublishCommand(), imageWithdrawCommand(), imageListCommand())...)
}

// guestPath is where the guest agent is installed: beside this program.
func guestPath() (string, error) {
	self, err := os.Executable()
	return filepath.Join(filepath.Dir(self), "engage-guest"), err
}

// toolkitDir is where a team keeps its own recipes.
func toolkitDir() (string, error) {
	home, err := homeDir()
	return filepath.Join(home, "toolkits"), err
}

// imageBuilder returns the builder that the environment describes.
func imageBuilder(progress io.Writer) (images.Builder, error) {
	cache, err := cacheDir()
	if err != nil {
		return images.Builder{}, err
	}
	guest, err := guestPath()
	return images.Builder{Cache: cache, Guest: guest, Mirror: os.Getenv("ENGAGE_MIRROR"), Progress: progress}, err
}

// recipeArgument reads the recipe that a NAME or FILE argument stands for. No
// toolkit's name holds a dot or a slash.
func recipeArgument(arg string) (images.Recipe, error) {
	if strings.ContainsAny(arg, `./\`) {
		return images.ReadRecipe(arg)
	}
	dir, err := toolkitDir()
	if err != nil {
		return images.Recipe{}, err
	}
	return images.Find(dir, arg)
}

func noteStale(cmd *cobra.Command, list ...*images.Image) {
	for _, image := range list {
		if notice := image.Notice(); notice != "" {
			say(cmd, "%s", notice)
		}
	}
}

// buildImage builds the toolkit that a NAME or FILE argument stands for, unless it is cached.
func buildImage(cmd *cobra.Command, arg string, refresh bool) (*images.Image, images.Builder, error) {
	builder, err := imageBuilder(cmd.ErrOrStderr())
	if err != nil {
		return nil, builder, err
	}
	recipe, err := recipeArgument(arg)
	if err != nil {
		return nil, builder, err
	}
	builder.Refresh = refresh
	image, err := builder.Build(cmd.Context(), recipe)
	if err == nil {
		noteStale(cmd, image)
	}
	return image, builder, err
}

func imageBuildCommand() *cobra.Command {
	var refresh bool
	cmd := &cobra.Command{
		Use:   "build [NAME|FILE]",
		Short: "Build a toolkit, unless it is cached, and print its digest",
		Long: `Build a toolkit, unless it is cached, and print its digest.

NAME is a recipe in ENGAGE_HOME/toolkits, or a built-in one: recon (the
default), web or test. Packages come from this host's Debian sources, or from
the mirror that ENGAGE_MIRROR names.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			image, _, err := buildImage(cmd, append(args, images.Default)[0], refresh)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), image.Digest)
			return err
		},
	}
	cmd.Flags().BoolVar(&refresh, "refresh", false, "build again from the archive's current packages")
	return cmd
}

func imageListCommand() *cobra.Command {
	var fleet bool
	cmd := withJSON(&cobra.Command{
		Use:   "list",
		Short: "List the images built on this host",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if fleet {
				return listFleetImages(cmd)
			}
			cache, err := cacheDir()
			if err != nil {
				return err
			}
			list, err := images.List(cache)
			if err != nil {
				return err
			}
			noteStale(cmd, images.Newest(list)...)
			if wantsJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), list)
			}
			return printTable(cmd.OutOrStdout(), "NAME DIGEST KERNEL SIZE BUILT", list, func(i *images.Image) []any {
				return []any{i.Name, i.Digest, i.KernelRelease, humanize.IBytes(uint64(i.Size)), when(&i.Built)}
			})
		},
	})
	cmd.Flags().BoolVar(&fleet, "fleet", false, "list instead what is published, and what the server's workers have")
	return cmd
}
