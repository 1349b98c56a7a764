package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"engage/findings"
	"engage/findings/formats"
	"engage/internal/safe"
)

func findingsParseCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "parse FILE",
		Short: "Show the services and findings in a scanner's report, offline",
		Long: `Show the services and findings in a scanner's report, one for each record.

FILE is nmap or masscan XML, nuclei JSON or JSON lines, or SARIF 2.1; - is
standard input. A report that is cut off or partly bad gives its good records
and a warning. Nothing is stored, and no host is contacted.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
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
			summary, err := show(out, interruptible{cmd.Context().Err, in})
			if err = cmp.Or(err, out.Flush()); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			for _, warning := range summary.Warnings {
				cmd.PrintErrf("%s: warning: %s\n", safe.Line(args[0]), safe.Line(warning))
			}
			if !wantsJSON(cmd) {
				cmd.PrintErrf("format: %s, services: %d, findings: %d\n", summary.Format, summary.Services, summary.Findings)
			}
			return nil
		},
	})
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

func printReportText(w io.Writer, report io.Reader) (findings.Summary, error) {
	row := func(kind string, asset findings.Asset, words ...string) error {
		what := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
		text := fmt.Sprintf("%-8s  %-26s  %s", kind, safe.Line(cmp.Or(asset.Endpoint(), "-")), safe.Line(what))
		_, err := fmt.Fprintln(w, strings.TrimRight(text, " "))
		return err
	}
	return formats.Read(report, formats.Origin{}, findings.Handler{
		Service: func(s findings.Service) error { return row("open", s.Asset, s.Name, s.Product, s.Version) },
		Finding: func(f findings.Finding) error { return row(string(f.Severity), f.Asset, f.Title, f.Location) },
	})
}

// printReportJSON prints services at once. Findings come among them but belong
// in a list of their own, so they wait in a temporary file.
func printReportJSON(w io.Writer, report io.Reader) (findings.Summary, error) {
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
	summary, err := formats.Read(report, formats.Origin{}, findings.Handler{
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
	if err := cmp.Or(services.end(), found.end(), later.Flush()); err != nil {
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
