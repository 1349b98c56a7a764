package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"engage/scope/draft"
)

func scopeImportCommand() *cobra.Command {
	var d draft.Draft
	var opts draft.Options
	var exclusions []string
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Turn a client's lists into a scope file",
		Long: `Turn a client's lists into a scope file: plain and nmap -iL lists, CSV (HackerOne's
export too), and Burp's scope JSON.

A target that cannot be used is left out, and listed with its line. An exclusion
that cannot be kept exactly is an error, and nothing is printed.`,
		Example: "  engage scope import hosts.csv --exclude do-not-scan.txt --reference SOW-114 > scope.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args)+len(exclusions) == 0 {
				return errors.New("name a file to import, or - for standard input")
			}
			var failed error
			for i, path := range append(args, exclusions...) {
				data, err := readScopeInput(cmd, path)
				if err != nil {
					return err
				}
				opts.Exclusions = i >= len(args)
				list, notes, err := draft.Import(data, opts)
				printAtLines(cmd.ErrOrStderr(), path, "", notes)
				if err != nil {
					failed = reportScopeProblems(cmd, path, err, 1)
					continue
				}
				d.Add(list)
			}
			if failed != nil {
				return failed
			}
			if len(d.Targets) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "There are only exclusions: add them to a scope file that has targets.")
			}
			return printDraft(cmd, &d)
		},
	}
	addDraftFlags(cmd, &d)
	cmd.Flags().StringArrayVar(&exclusions, "exclude", nil, "a `file` whose hosts are all exclusions; may be repeated")
	cmd.Flags().BoolVar(&opts.Nmap, "nmap", false, "read 192.0.2.133/29 as nmap does, as the network that holds it")
	cmd.Flags().BoolVar(&opts.WidenExclusions, "widen-exclusions", false, "where a URL path is excluded, exclude its whole port")
	return cmd
}
