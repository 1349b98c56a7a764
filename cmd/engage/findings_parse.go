package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/findings"
	"engage/findings/formats"
	"engage/internal/safe"
)

func findingsParseCommand() *cobra.Command {
	var origin formats.Origin
	cmd := withJSON(&cobra.Command{
		Use:   "parse FILE",
		Short: "Show the services and findings in a scanner's report, offline",
		Long: `Show the services and findings in a scanner's report, one for each record.

FILE may be -, for standard input. A report that is cut off or partly bad gives
its good records and a warning. Nothing is stored, and no host is contacted.

` + knownFormats(),
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, _, err := findings.ParseTarget(origin.Target); origin.Target != "" && err != nil {
				return err
			}
			in, err := openInput(cmd, args[0])
			if err != nil {
				return err
			}
			defer in.Close()
			// A report can be larger than memory, so records are printed as they come.
			show := printReportText
			if wantsJSON(cmd) {
				show = printReportJSON
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			summary, err := show(out, interruptible{cmd.Context().Err, in}, origin)
			_ = out.Flush() // main reports output that is lost
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			for _, warning := range summary.Warnings {
				cmd.PrintErrf("%s: warning: %s\n", safe.Line(args[0]), safe.Line(warning))
			}
			if summary.NeedsTarget {
				say(cmd, "--target says what was scanned")
			}
			if !wantsJSON(cmd) {
				cmd.PrintErrf("format: %s, services: %d, findings: %d\n", summary.Format, summary.Services, summary.Findings)
			}
			return nil
		},
	})
	addTargetFlag(cmd, &origin.Target)
	return cmd
}

func addTargetFlag(cmd *cobra.Command, target *string) {
	cmd.Flags().StringVar(target, "target", "", "the `URL`, or host and port, that was scanned, for a report that names none")
}

// knownFormats is a paragraph of help.
func knownFormats() string {
	text := "The format is told from the content:"
	for names := range slices.Chunk(formats.Names(), 7) {
		text += "\n  " + strings.Join(names, "  ")
	}
	return text
}

// An interruptible reader ends with the command, which Ctrl-C cancels.
type interruptible struct {
	cancelled func() error
	r         io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.cancelled(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}

func printReportText(w io.Writer, report io.Reader, origin formats.Origin) (findings.Summary, error) {
	row := func(kind string, asset findings.Asset, words ...string) error {
		what := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
		text := fmt.Sprintf("%-8s  %-26s  %s", kind, safe.Line(cmp.Or(asset.Endpoint(), "-")), safe.Line(what))
		_, err := fmt.Fprintln(w, strings.TrimRight(text, " "))
		return err
	}
	return formats.Read(report, origin, findings.Handler{
		Service: func(s findings.Service) error {
			if err := row("open", s.Asset, s.Name, s.Product, s.Version); err != nil {
				return err
			}
			for _, t := range s.Technologies {
				if err := row("runs", s.Asset, t.String()); err != nil {
					return err
				}
			}
			for _, p := range s.Paths {
				if err := row("path", s.Asset, p.String()); err != nil {
					return err
				}
			}
			return nil
		},
		Finding: func(f findings.Finding) error { return row(string(f.Severity), f.Asset, f.Title, f.Location) },
	})
}

// printReportJSON prints services at once. Findings come among them but belong
// in a list of their own, so they wait in a temporary file.
func printReportJSON(w io.Writer, report io.Reader, origin formats.Origin) (findings.Summary, error) {
	file, err := os.CreateTemp("", "engage-findings-")
	if err != nil {
		return findings.Summary{}, err
	}
	// Unlinked at once, a client's findings cannot outlive a kill. Windows refuses that.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()
	later := bufio.NewWriter(file)
	services := jsonList{w: w, before: "{\n  \"version\": 1,\n  \"services\": ["}
	found := jsonList{w: later, before: ",\n  \"findings\": ["}
	summary, err := formats.Read(report, origin, findings.Handler{
		Service: func(s findings.Service) error {
			return services.add(struct {
				Key string `json:"key"`
				findings.Service
			}{s.Key(), s})
		},
		Finding: func(f findings.Finding) error {
			return found.add(struct {
				Key string `json:"key"`
				findings.Finding
			}{f.Key(), f})
		},
	})
	if err != nil {
		return summary, err
	}
	if err := errors.Join(services.end(), found.end(), later.Flush()); err != nil {
		return summary, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return summary, err
	}
	if _, err := io.Copy(w, file); err != nil {
		return summary, err
	}
	warnings, err := json.Marshal(summary.Warnings)
	if err == nil {
		_, err = fmt.Fprintf(w, ",\n  \"format\": %q,\n  \"partial\": %t,\n  \"warnings\": %s\n}\n", summary.Format, summary.Partial, warnings)
	}
	return summary, err
}

// A jsonList writes a JSON array, an item to a line. It writes nothing before
// its first item or its end, so a file that is no report prints only its error.
type jsonList struct {
	w      io.Writer
	before string // what precedes the next item
}

func (l *jsonList) add(item any) error {
	b, err := json.Marshal(item)
	if err == nil {
		_, err = fmt.Fprintf(l.w, "%s\n    %s", l.before, b)
	}
	l.before = ","
	return err
}

func (l *jsonList) end() error {
	if l.before == "," {
		l.before = "\n  "
	}
	_, err := io.WriteString(l.w, l.before+"]")
	return err
}
