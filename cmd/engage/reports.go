package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/safe"
	"engage/web/client"
)

func reportsCommand() *cobra.Command {
	return group("reports", "Write a report's summary, issue it, and fetch what was issued",
		reportsEditCommand(), reportsTextsCommand(), reportsIssueCommand(), reportsListCommand(), reportsGetCommand(), reportsTemplateCommand())
}

func printReportTexts(cmd *cobra.Command, t engagement.ReportTexts) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "SUMMARY\n%s\n\nMETHOD\n%s\n\nNOT TESTED\n%s\n", safe.Text(cmp.Or(t.Summary, "-")), safe.Text(cmp.Or(t.Method, "-")), safe.Text(cmp.Or(t.NotTested, "-")))
	return err
}

func reportsTextsCommand() *cobra.Command {
	return answering("texts NAME", "Show the parts of the report that a person writes", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.ReportTexts, error) {
		return c.ReportTexts(cmd.Context(), args[0])
	}, printReportTexts)
}

func reportsEditCommand() *cobra.Command {
	var (
		edit  engagement.ReportEdit
		parts = map[string]**string{"summary": &edit.Summary, "method": &edit.Method, "not-tested": &edit.NotTested}
	)
	cmd := answering("edit NAME", "Set the parts of the report that a person writes, from Markdown files", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (none engagement.ReportTexts, _ error) {
		for flag, part := range parts {
			if f := cmd.Flag(flag); f.Changed {
				text, err := readText(f.Value.String())
				if err != nil {
					return none, fmt.Errorf("--%s takes a file: %w", flag, err)
				}
				*part = &text
			}
		}
		if edit == (engagement.ReportEdit{}) {
			return none, errors.New("give --summary, --method or --not-tested")
		}
		return c.EditReport(cmd.Context(), args[0], edit)
	}, func(cmd *cobra.Command, _ engagement.ReportTexts) error {
		say(cmd, "saved")
		return nil
	})
	cmd.Flags().String("summary", "", "the `file` that opens the report")
	cmd.Flags().String("method", "", "a `file` on how the test was done")
	cmd.Flags().String("not-tested", "", "a `file` on what was left out, and why")
	return cmd
}

func reportsIssueCommand() *cobra.Command {
	var (
		req      engagement.IssueRequest
		template string
	)
	cmd := answering("issue NAME", "Freeze the report in every format, and hash it into the log", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (issued engagement.IssuedReport, err error) {
		if req.Template, err = readTemplate(template); err != nil {
			return issued, err
		}
		if issued, err = c.IssueReport(cmd.Context(), args[0], req); err == nil {
			say(cmd, "issued version %d; fetch it with: engage reports get %s %[1]d -o FILE.pdf", issued.Version, args[0])
			warnOfDrafts(cmd, c, args[0])
		}
		return issued, err
	}, func(cmd *cobra.Command, issued engagement.IssuedReport) error {
		return printTable(cmd.OutOrStdout(), "FORMAT BYTES SHA256", issued.Files, func(f engagement.ReportFile) []any { return []any{f.Format, f.Size, f.SHA256} })
	})
	addReportFlags(cmd, &template, &req.MinSeverity, &req.Since)
	return cmd
}

func reportsListCommand() *cobra.Command {
	return withJSON(online("list NAME", "List the issued reports", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		return printListing(cmd, func(engagement.Paging) (engagement.Page[engagement.IssuedReport], error) {
			issued, err := c.IssuedReports(cmd.Context(), args[0])
			return engagement.Page[engagement.IssuedReport]{Items: issued}, err
		}, "VERSION ISSUED BY RETEST_OF", func(r engagement.IssuedReport) []any {
			since := "-"
			if r.Since > 0 {
				since = strconv.Itoa(r.Since)
			}
			return []any{r.Version, when(&r.Issued), r.Actor, since}
		})
	}))
}

func reportsGetCommand() *cobra.Command {
	var out, format string
	cmd := online("get NAME VERSION", "Fetch an issued report, unchanged; by default the PDF", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		version, err := strconv.Atoi(args[1])
		if err != nil {
			return fmt.Errorf("%.40q is no version; see `engage reports list %s`", args[1], args[0])
		}
		if format, err = reportFormat(format, out); err != nil {
			return err
		}
		format = cmp.Or(format, "pdf")
		report, err := c.IssuedFile(cmd.Context(), args[0], version, format)
		if err != nil {
			return err
		}
		return deliverReport(cmd, out, fmt.Sprint(args[0], "-report-", version), format, report)
	})
	addReportOutput(cmd, &out, &format)
	return cmd
}

func reportsTemplateCommand() *cobra.Command {
	var out string
	cmd := online("template", "Write the default Word template, to make your own from", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		template, err := c.ReportTemplate(cmd.Context())
		if err != nil {
			return err
		}
		return deliverReport(cmd, out, "default-template", "docx", template)
	})
	cmd.Flags().StringVarP(&out, "output", "o", "", "write it to this `file`")
	return cmd
}
