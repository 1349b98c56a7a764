package main

import (
	"strings"

	"github.com/spf13/cobra"

	"engage/scope"
	"engage/scope/draft"
)

func initCommand() *cobra.Command {
	var d draft.Draft
	var exclusions []string
	cmd := &cobra.Command{
		Use:     "init TARGET...",
		Short:   "Print a commented scope file with a plan",
		Example: "  engage init 203.0.113.0/24 app.example.com --reference SOW-114 > scope.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, host := range args {
				e, err := scope.ParseTarget(host)
				if err != nil {
					return err
				}
				d.Targets = append(d.Targets, e)
			}
			for _, host := range exclusions {
				e, err := scope.ParseEntry(host)
				if err != nil {
					return err
				}
				if strings.Contains(host, "://") {
					say(cmd, "notice: %s excludes %s, whole", host, &e)
				}
				d.Exclude = append(d.Exclude, e)
			}
			return printDraft(cmd, &d)
		},
	}
	addDraftFlags(cmd, &d)
	cmd.Flags().StringArrayVar(&exclusions, "exclude", nil, "a `host` to exclude; may be repeated")
	return cmd
}

func addDraftFlags(cmd *cobra.Command, d *draft.Draft) {
	cmd.Flags().StringVar(&d.Name, "name", "my-engagement", "the engagement's name")
	cmd.Flags().StringVar(&d.Reference, "reference", "", "the contract or letter that permits the test")
	cmd.Flags().StringVar(&d.Uplink, "uplink", "", "the way out, which private targets need; host is the worker's own routes")
}

// printDraft prints a draft even if it would be refused, since editing it is
// the way on, but then says why and fails.
func printDraft(cmd *cobra.Command, d *draft.Draft) error {
	source := d.YAML()
	if _, err := cmd.OutOrStdout().Write(source); err != nil || len(d.Targets) == 0 {
		return err
	}
	_, err := admitScope(cmd.Context(), source)
	return reportScopeProblems(cmd, "(output)", err, 1)
}
