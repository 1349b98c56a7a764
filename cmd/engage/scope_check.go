package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"engage/internal/prose"
	"engage/scope"
	"engage/scope/plan"
)

// A scopeCheck is the result of scope check. A refused file has only problems.
type scopeCheck struct {
	Admitted bool           `json:"admitted"`
	Problems scope.Problems `json:"problems,omitempty"`
	Summary  *scope.Summary `json:"summary,omitempty"`
	Plan     *plannedWork   `json:"plan,omitempty"`
	// SHA256 is the hash that the evidence will hold of the file.
	SHA256 string `json:"sha256,omitempty"`
	sources
}

type plannedWork struct {
	Runs            int              `json:"runs"`
	Stages          []string         `json:"stages"`
	EstimateSeconds float64          `json:"estimate_seconds"`
	Untested        []scope.Untested `json:"untested"`

	estimate string
}

func scopeCheckCommand() *cobra.Command {
	var startWorker bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Admit or refuse a scope file, and print a summary to sign off",
		Long: `Admit or refuse a scope file, and print a summary to sign off. It needs no
server, root or network. The summary ends with the file's hash, and with the
addresses to allow-list if there is a worker to ask. Nothing is sent to a target.

Exit status: 0 admitted, 1 refused, with each reason at FILE:LINE.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := readScopeInput(cmd, args[0])
			if err != nil {
				return err
			}
			s, err := admitScope(cmd.Context(), source)
			var result scopeCheck
			if errors.As(err, &result.Problems) && wantsJSON(cmd) {
				if err := printJSON(cmd.OutOrStdout(), result); err != nil {
					return err
				}
			}
			if err != nil {
				return reportScopeProblems(cmd, args[0], err, 1)
			}
			summary, schedule := s.Summary(), plan.Of(s)
			result = scopeCheck{Admitted: true, Summary: &summary, Plan: &plannedWork{
				len(schedule.Batches), plan.StageNames(s), schedule.Estimate.Seconds(), schedule.Untested, schedule.Estimate.String(),
			}}
			text, err := asUTF8(source)
			if err != nil {
				return err
			}
			result.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
			if result.sources, err = findSources(cmd, text, startWorker); err != nil {
				return err
			}
			printAtLines(cmd.ErrOrStderr(), args[0], "notice: ", s.Notices)
			if wantsJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), result)
			}
			err = errors.Join(printScopeSummary(cmd.OutOrStdout(), summary), result.Plan.print(cmd.OutOrStdout()))
			fmt.Fprintf(cmd.OutOrStdout(), "\nSHA-256 of the scope: %s\n", result.SHA256)
			result.print(cmd.OutOrStdout())
			return err
		},
	}
	cmd.Flags().BoolVar(&startWorker, "sources", false, "start the local worker if need be, and fail unless the source addresses are known")
	return withJSON(cmd)
}

func printScopeSummary(w io.Writer, sum scope.Summary) error {
	var counts []string
	count := func(n any, noun string) {
		if fmt.Sprint(n) != "0" {
			counts = append(counts, prose.Count(n, noun))
		}
	}
	count(sum.IPv4Addresses, "IPv4 address")
	count(sum.IPv6Addresses, "IPv6 address")
	count(sum.Names, "name")
	count(sum.Wildcards, "wildcard")
	if counts == nil {
		counts = []string{"nothing"}
	}
	fmt.Fprintf(w, "%s is admitted. It allows %s.\n\n", sum.Name, strings.Join(counts, ", "))

	err := printTable(w, "LINE STATUS KEY CLAUSE", sum.Clauses, func(c scope.Clause) []any {
		return []any{lineOrDash(c.Line), c.Status, c.Key, c.Text}
	})
	if err == nil && len(sum.CutOut) > 0 {
		fmt.Fprintln(w, "\nCut out of the targets:")
		err = printTable(w, "LINE ADDRESSES PORTS WHY", sum.CutOut, func(c scope.Cut) []any {
			return []any{lineOrDash(c.Line), c.Addresses, c.Ports, c.Reason}
		})
	}
	if sum.Omitted > 0 {
		fmt.Fprintf(w, "\n%d more entries are not listed here, and apply all the same.\n", sum.Omitted)
	}
	return err
}

func lineOrDash(line int) any {
	if line == 0 {
		return "-"
	}
	return line
}

func (p *plannedWork) print(w io.Writer) error {
	switch {
	case p.Runs > 0 && len(p.Stages) > 1:
		fmt.Fprintf(w, "\nStages in the plan: %s. If every host answers, its scans take about %s.\n", strings.Join(p.Stages, "; "), p.estimate)
	case p.Runs == 0:
		fmt.Fprintln(w, "\nThe plan has nothing to run, so start will send nothing.")
	case p.EstimateSeconds == 0:
		fmt.Fprintf(w, "\nRuns in the plan: %d.\n", p.Runs)
	default:
		fmt.Fprintf(w, "\nRuns in the plan: %d. Its scans take about %s.\n", p.Runs, p.estimate)
	}
	if len(p.Untested) == 0 {
		return nil
	}
	fmt.Fprintln(w, "\nLeft untested by the plan:")
	return printTable(w, "LINE STEP TARGET WHY", p.Untested, func(u scope.Untested) []any {
		return []any{u.Line, u.Step, u.Target, u.Reason}
	})
}
