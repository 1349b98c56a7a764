package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"engage/images/oci"
)

func imageImportCommand() *cobra.Command {
	var source oci.Source
	cmd := &cobra.Command{
		Use:   "import NAME SOURCE",
		Short: "Make a toolkit of a container image, and print its digest",
		Long: `Make a toolkit of a container image, and print its digest.

SOURCE is a registry's reference, the folder of an OCI layout, or an archive
from "docker save". Nothing of the image runs on this host. The toolkit is this
host's; "engage image publish" sends it to every worker.`,
		Example: `  engage image import kali kalilinux/kali-rolling
  docker save tool:1.2 | engage image import tool /dev/stdin`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			recipes, err := toolkitDir()
			if err != nil {
				return err
			}
			builder, err := imageBuilder(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			source.Location, source.Progress = args[1], cmd.ErrOrStderr()
			image, err := builder.Import(cmd.Context(), recipes, args[0], source.Unpack)
			if err != nil {
				return fmt.Errorf("importing %s: %w", source.Location, err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), image.Digest)
			return err
		},
	}
	cmd.Flags().StringArrayVar(&source.Tags, "tag", nil, "a further `name` that Docker clients may use; the first also picks one of a file's images")
	return cmd
}
