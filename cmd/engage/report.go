package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings"
	"engage/findings/export"
	"engage/web/client"
)

const unmaskedUsage = "keep cookies, tokens and passwords; for operators, and logged"

// reportFormat returns the format that was named, or else that of the file's extension, or else "".
func reportFormat(named, file string) (string, error) {
	wanted := strings.ToLower(cmp.Or(named, strings.TrimPrefix(filepath.Ext(file), ".")))
	for _, f := range engagement.ReportFormats {
		if wanted == f.Name || "."+wanted == f.Extension {
			return f.Name, nil
		}
	}
	if named != "" || slices.Contains([]string{"doc", "odt", "rtf", "xls", "ods", "csv"}, wanted) {
		return "", fmt.Errorf("a report cannot be %.40q: use pdf, docx, xlsx, html or md", wanted)
	}
	return "", nil
}

// deliverReport keeps what a terminal cannot show off it.
func deliverReport(cmd *cobra.Command, out, name, format string, report io.ReadCloser) error {
	if out == "" && format != "markdown" && isTerminal(cmd.OutOrStdout()) {
		out = filepath.Base(name) + "." + format
	}
	return deliver(cmd, out, report)
}

// readTemplate returns nil for no path.
func readTemplate(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the template: %w", err)
	}
	defer f.Close()
	template, err := io.ReadAll(io.LimitReader(f, engagement.MaxTemplateBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the template: %w", err)
	case len(template) == 0:
		return nil, fmt.Errorf("the template %s is empty", path)
	case len(template) > engagement.MaxTemplateBytes:
		return nil, fmt.Errorf("the template %s is larger than %d MiB", path, engagement.MaxTemplateBytes>>20)
	}
	return template, nil
}

func addReportFlags(cmd *cobra.Command, template *string, least *findings.Severity, since *int) {
	cmd.Flags().StringVar(template, "template", "", "fill this Word `file` for the DOCX")
	cmd.Flags().StringVar((*string)(least), "min-severity", "", "leave out findings below this `severity`")
	cmd.Flags().IntVar(since, "since", 0, "make it a retest report, of this issued `version`")
}

func addReportOutput(cmd *cobra.Command, out, format *string) {
	cmd.Flags().StringVarP(out, "output", "o", "", "write it to this `file`, in the format of its extension")
	cmd.Flags().StringVar(format, "format", "", "pdf, docx, xlsx, html or markdown")
}

func reportCommand() *cobra.Command {
	var (
		req           engagement.ReportRequest
		out, template string
	)
	cmd := online("report NAME", "Write a draft of the report for the client", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if sameFile(out, template) {
			return fmt.Errorf("the report would replace its own template, %s", template)
		}
		if req.Template, err = readTemplate(template); err != nil {
			return err
		}
		if req.Format, err = reportFormat(req.Format, out); err != nil {
			return err
		}
		req.Format = cmp.Or(req.Format, map[bool]string{true: "docx", false: "html"}[template != ""])
		report, err := c.Report(cmd.Context(), args[0], req)
		if err != nil {
			return err
		}
		warnOfDrafts(cmd, c, args[0])
		return deliverReport(cmd, out, args[0]+"-report", req.Format, report)
	})
	cmd.Long = `Write the report for the client, as PDF, DOCX, XLSX, HTML or Markdown. It is
marked as a draft: "engage reports issue" makes the final one.

Without -o it is HTML, and goes to standard output, or to NAME-report.html if
that is a terminal. Cookies, tokens and passwords are masked.`
	addReportOutput(cmd, &out, &req.Format)
	addReportFlags(cmd, &template, &req.MinSeverity, &req.Since)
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
