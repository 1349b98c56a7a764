package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/internal/typed"
	"engage/web/client"
)

func findingsImportCommand() *cobra.Command {
	var req engagement.ImportRequest
	var scannedAt string
	cmd := online("import NAME FILE", "Take hosts, services and findings from a scanner's report", cobra.ExactArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		var err error
		if req.ScannedAt, err = parseScanTime(scannedAt); err != nil {
			return fmt.Errorf("--scanned-at: %w", err)
		}
		result, err := importReport(cmd, c, args[0], args[1], req)
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			say(cmd, "%s: warning: %s", args[1], warning)
		}
		if result.OutOfScope > 0 {
			say(cmd, "%s: warning: outside the scope, and flagged so: %s", args[1], prose.Count(result.OutOfScope, "record"))
		}
		if wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), result)
		}
		news := strings.Join([]string{prose.Count(result.NewHosts, "new host"), prose.Count(result.NewServices, "new service"), prose.Count(result.NewFindings, "new finding")}, ", ")
		if result.Repeated {
			news = "read before, so nothing changed"
		} else if result.Reopened > 0 {
			news += fmt.Sprintf(", %d reopened", result.Reopened)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), safe.Line(fmt.Sprintf("%s (%s): %s", result.ID, result.Format, news)))
		return err
	})
	cmd.Long = `Keep a scanner's report, and take hosts, services and findings from it.

FILE holds at most 512 MiB; - is standard input. It is stored whole or not at
all, and importing it twice changes nothing. What lies outside the scope is kept
and flagged. No host is contacted.

` + knownFormats()
	addTargetFlag(cmd, &req.Target)
	cmd.Flags().StringVar(&scannedAt, "scanned-at", "", "the date or `time` of the scan, for a report that gives none (default now)")
	return withJSON(cmd)
}

// parseScanTime takes a bare date for its start, and nothing for the zero time.
func parseScanTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	return typed.Time(text, time.Now())
}

func importReport(cmd *cobra.Command, c *client.Client, name, path string, req engagement.ImportRequest) (result engagement.Import, err error) {
	send := func(fileName string, report io.Reader) (engagement.Import, error) {
		req.File = fileName
		result, err := c.ImportScan(cmd.Context(), name, req, report)
		switch code := engagement.CodeOf(err); {
		case code == engagement.CodeInvalid:
			return result, fmt.Errorf("%s: %w", path, err)
		case code == "" && err != nil:
			return result, fmt.Errorf("the import of %s was interrupted; %s (%w)", path, engagement.ImportAgain, err)
		}
		return result, err
	}
	if path == "-" {
		return send("standard input", cmd.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	switch info, err := file.Stat(); {
	case err != nil:
		return result, err
	case info.IsDir():
		return result, fmt.Errorf("%s is a folder; import each report in it", path)
	case info.Size() > engagement.MaxImportBytes:
		return result, fmt.Errorf("%s is larger than the limit of %d MiB; split it", path, engagement.MaxImportBytes>>20)
	}
	return send(filepath.Base(path), file)
}

func findingsSourcesCommand() *cobra.Command {
	var get, out string
	cmd := online("sources NAME", "List the scanners' reports that were read, or fetch one", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if get != "" {
			file, err := c.SourceFile(cmd.Context(), get)
			if err != nil {
				return err
			}
			return deliver(cmd, out, file)
		}
		page := engagement.Pages(cmd.Context(), c.Sources, args[0], engagement.Paging{})
		return printListing(cmd, page, "ID FROM FORMAT SIZE SERVICES FINDINGS WARNINGS NAME", func(s engagement.Source) []any {
			return []any{s.ID, cmp.Or(s.Run, "import"), cmp.Or(s.Format, "-"), humanize.IBytes(uint64(s.Size)), s.Services, s.Findings, len(s.Warnings), safe.Shorten(s.Name, 60)}
		})
	})
	cmd.Flags().StringVar(&get, "get", "", "print the report with this `ID`, as it came")
	cmd.Flags().StringVarP(&out, "output", "o", "", "with --get, write it to this `file`")
	withJSON(cmd).MarkFlagsMutuallyExclusive("get", "json")
	return cmd
}
