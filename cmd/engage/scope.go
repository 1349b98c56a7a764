package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"engage/internal/safe"
	"engage/policies"
	"engage/scope"
)

func scopeCommands() []*cobra.Command {
	cmd := group("scope", "Check, explain, compare and import scope files",
		scopeCheckCommand(), scopeExplainCommand(), scopeDiffCommand(), scopeImportCommand(), scopeRenderCommand(), scopeSchemaCommand())
	addPoliciesFlag(cmd)
	return []*cobra.Command{initCommand(), cmd}
}

// policiesFlag holds --policies, for whichever command is running.
var policiesFlag string

// addPoliciesFlag gives cmd, and the commands below it, the flag that policyDir reads.
func addPoliciesFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&policiesFlag, "policies", "", "`folder` of the team's Rego, which can only refuse more (default $ENGAGE_POLICIES)")
}

// policyDir returns the folder of the team's policies, or "" if there is none.
func policyDir() string {
	if policiesFlag != "" {
		return policiesFlag
	}
	return os.Getenv("ENGAGE_POLICIES")
}

// readScopeInput reads a scope file or a list, or standard input for "-". It
// stops one byte past the limit, which is enough for the parser to refuse it.
func readScopeInput(cmd *cobra.Command, path string) ([]byte, error) {
	in, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(in, scope.MaxBytes+1))
}

// admitScope parses and admits a scope. A refusal is scope.Problems.
func admitScope(ctx context.Context, source []byte) (*scope.Scope, error) {
	set, err := policies.Load(ctx, policyDir())
	if err != nil {
		return nil, err
	}
	s, err := scope.Parse(source)
	if err != nil {
		return nil, err
	}
	return s, set.AdmitScope(ctx, s)
}

// loadScope returns the admitted scope at path. If it is refused, loadScope
// prints the reasons and returns an error that exits with the given status.
func loadScope(cmd *cobra.Command, path string, refused int) (*scope.Scope, error) {
	source, err := readScopeInput(cmd, path)
	if err != nil {
		return nil, err
	}
	s, err := admitScope(cmd.Context(), source)
	return s, reportScopeProblems(cmd, path, err, refused)
}

// reportScopeProblems prints err at FILE:LINE if it is scope.Problems.
func reportScopeProblems(cmd *cobra.Command, path string, err error, status int) error {
	var problems scope.Problems
	if !errors.As(err, &problems) {
		return err
	}
	printAtLines(cmd.ErrOrStderr(), path, "", problems)
	return exitError{status: status}
}

func printAtLines(w io.Writer, path, label string, problems []scope.Problem) {
	for _, p := range problems {
		fmt.Fprintln(w, safe.Line(fmt.Sprintf("%s:%d: %s%s", path, p.Line, label, p.Message())))
	}
}

func scopeDiffCommand() *cobra.Command {
	var failIfWider bool
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Say what widens and what narrows between two scope files",
		Long: `Say what widens and what narrows between two scope files. It compares what they
mean, so reordering or regrouping entries is no change.

Exit status: 0 compared, 1 wider under --fail-if-wider, 2 a file is refused,
3 any other failure.`,
		Args:        cobra.ExactArgs(2),
		Annotations: map[string]string{failureStatus: "3"},
		RunE: func(cmd *cobra.Command, args []string) error {
			before, err := loadScope(cmd, args[0], 2)
			if err != nil {
				return err
			}
			after, err := loadScope(cmd, args[1], 2)
			if err != nil {
				return err
			}
			diff := scope.Diff(before, after, time.Now())
			if wantsJSON(cmd) {
				err = printJSON(cmd.OutOrStdout(), diff)
			} else {
				err = printDifference(cmd.OutOrStdout(), diff)
			}
			if err == nil && failIfWider && diff.Widens {
				return exitError{status: 1}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&failIfWider, "fail-if-wider", false, "exit with 1 if anything widens")
	return withJSON(cmd)
}

func printDifference(w io.Writer, diff scope.Difference) error {
	if len(diff.Changes) == 0 {
		_, err := fmt.Fprintln(w, "The two scopes mean the same.")
		return err
	}
	err := printTable(w, "EFFECT WHAT BEFORE AFTER", diff.Changes, func(c scope.Change) []any {
		return []any{c.Effect, c.Subject, c.Before, c.After}
	})
	if diff.Omitted > 0 {
		fmt.Fprintf(w, "%d more changes are not listed.\n", diff.Omitted)
	}
	return err
}

func scopeSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the scope file's JSON Schema, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), scope.Schema())
			return err
		},
	}
}
