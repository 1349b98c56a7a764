package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings/export"
	"engage/web/client"
)

const unmaskedUsage = "keep cookies, tokens and passwords; for operators, and logged"

func reportCommand() *cobra.Command {
	var (
		req engagement.ReportRequest
		out string
	)
	cmd := online("report NAME", "Write the report for the client, as HTML or Markdown", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		switch strings.ToLower(cmp.Or(req.Format, strings.TrimPrefix(filepath.Ext(out), "."))) {
		case "md", "markdown":
			req.Format = "markdown"
		case "pdf":
			return errors.New("for a PDF, write the report as HTML and print it from a browser")
		}
		report, err := c.Report(cmd.Context(), args[0], req)
		if err != nil {
			return err
		}
		if out == "" && req.Format != "markdown" && isTerminal(cmd.OutOrStdout()) {
			out = filepath.Base(args[0]) + "-report.html"
		}
		return deliver(cmd, out, report)
	})
	cmd.Long = `Write the report for the client: summary, scope, coverage, findings with their
evidence, clean-up, the attack tree and the verdict.

The HTML is one file that loads nothing and prints well. It goes to standard
output, or to NAME-report.html if that is a terminal.
Cookies, tokens and passwords are masked.`
	cmd.Flags().StringVarP(&out, "output", "o", "", "write it to this `file`; one that ends in .md gets Markdown")
	cmd.Flags().StringVar(&req.Format, "format", "", "html or markdown")
	cmd.Flags().StringVar((*string)(&req.MinSeverity), "min-severity", "", "leave out findings below this `severity`")
	cmd.Flags().BoolVar(&req.Unmasked, "unmasked", false, unmaskedUsage)
	return cmd
}

func findingsExportCommand() *cobra.Command {
	var (
		filter      engagement.FindingFilter
		format, out string
		unmasked    bool
	)
	cmd := online("export NAME", "Write findings, or a log of commands, for another tool", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		for _, f := range export.Formats {
			if format == "" && strings.EqualFold(f.Extension, filepath.Ext(out)) {
				format = f.Name
			}
		}
		write := c.Export
		if unmasked {
			write = c.ExportUnmasked
		}
		file, err := write(cmd.Context(), args[0], cmp.Or(format, "json"), filter)
		if err != nil {
			return err
		}
		return deliver(cmd, out, file)
	})
	cmd.Long = cmd.Short + ".\n"
	for _, f := range export.Formats {
		cmd.Long += fmt.Sprintf("\n  %-12s%s", f.Name, f.Purpose)
	}
	cmd.Flags().StringVar(&format, "format", "", "one of those above; by default the file's extension, or json")
	cmd.Flags().StringVarP(&out, "output", "o", "", "write it to this `file`")
	cmd.Flags().BoolVar(&unmasked, "unmasked", false, unmaskedUsage)
	addFindingFilter(cmd, &filter)
	return cmd
}
