package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"engage/engagement"
	"engage/findings"
	"engage/internal/textfile"
	"engage/web/client"
)

// writing is the flags that add and edit share.
type writing struct {
	engagement.FindingEdit
	cmd *cobra.Command
}

// longFields can also be read from a file, by a flag that ends in -file.
var longFields = []struct{ name, usage string }{
	{"description", "what is wrong, in Markdown"},
	{"impact", "what that lets someone do, in Markdown"},
	{"steps", "how to reproduce it, in Markdown"},
	{"remediation", "what to do about it, in Markdown"},
	{"evidence", "what shows it, as plain text"},
}

func (w *writing) addFlags(cmd *cobra.Command) {
	w.cmd = cmd
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.String("title", "", "its title")
	flags.StringVar((*string)(&w.Severity), "severity", "", "info, low, medium, high or critical (default that of --cvss)")
	flags.String("cvss", "", "a `vector` of CVSS 3.1 or 4.0, or a bare score")
	flags.StringArrayVar(&w.AddTargets, "target", nil, "add a place: an `address` or a name, as in 203.0.113.7:443/tcp, or a URL; repeat it for more")
	flags.StringVar(&w.Writeup, "writeup", "", "take what the other flags leave out from the library's write-up of this `name`")
	for _, field := range longFields {
		flags.String(field.name, "", field.usage)
		flags.String(field.name+"-file", "", "read the "+field.name+" from this `file`; - is standard input")
		cmd.MarkFlagsMutuallyExclusive(field.name, field.name+"-file")
	}
	flags.Int64SliceVar(&w.Requests, "request", nil, "add the recorded request with this `ID`, and its answer, to the evidence")
	flags.StringSliceVar(&w.CVEs, "cve", nil, "its `CVEs`")
	flags.StringSliceVar(&w.CWEs, "cwe", nil, "its `CWEs`")
	flags.StringArrayVar(&w.References, "reference", nil, "a `URL` that says more; repeat it for each")
	flags.StringVar(&w.Note, "internal-note", "", "a `note` for the team, which reaches no viewer, report, export or bundle")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "remedy", "remediation", 1))
	})
}

// read completes the edit from the flags that were given.
func (w *writing) read() (err error) {
	flags, piped := w.cmd.Flags(), false
	for _, name := range findings.Fields {
		if flag := flags.Lookup(name); flag != nil && flag.Changed {
			w.SetField(name, findings.Clean(flag.Value.String())) // JSON would replace what is not UTF-8
		}
		file := flags.Lookup(name + "-file")
		if file == nil || !file.Changed {
			continue
		}
		path := file.Value.String()
		if path == "-" && piped {
			return errors.New("only one field can be read from standard input")
		}
		text, err := readField(w.cmd, name, path)
		if err != nil {
			return err
		}
		piped = piped || path == "-"
		w.SetField(name, text)
	}
	if w.Severity != "" {
		w.Severity, err = findings.ParseSeverity(string(w.Severity))
	}
	return err
}

// readField reads text as a shell or an editor saves it. In evidence, bytes that
// are not UTF-8 are spelled out: they are what the target sent.
func readField(cmd *cobra.Command, field, path string) (string, error) {
	in, err := openInput(cmd, path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, 1<<20))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	text, bad := textfile.Decode(data)
	if field == "evidence" {
		raw, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(data))) // memory does not fail
		text = string(raw)
	} else if bad != nil {
		return "", fmt.Errorf("%s:%d: %w; save it as UTF-8 text", path, bad.Line, bad)
	}
	if err := new(findings.Finding).SetField(field, text); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return findings.Clean(text), nil
}

func findingsAddCommand() *cobra.Command {
	var (
		w     writing
		cites []string
		draft bool
	)
	cmd := online("add NAME [TITLE]", "Add a finding, and print its ID", cobra.RangeArgs(1, 2), func(cmd *cobra.Command, c *client.Client, args []string) error {
		if err := w.read(); err != nil {
			return err
		}
		if len(args) == 2 && w.Title != nil {
			return errors.New("give the title once: as an argument, or with --title")
		} else if len(args) == 2 {
			w.SetField("title", findings.Clean(args[1]))
		}
		req, err := w.Request()
		if err != nil {
			return err
		}
		req.Citations, req.Requests, req.Draft = citations(cites), w.Requests, draft
		f, err := c.AddFinding(cmd.Context(), args[0], req)
		if err != nil {
			return err
		}
		if remarkOn(cmd, f); wantsJSON(cmd) {
			return printJSON(cmd.OutOrStdout(), f)
		}
		return printIDs(cmd.OutOrStdout(), []string{f.ID})
	})
	w.addFlags(cmd)
	cmd.Flags().StringArrayVar(&cites, "cite", nil, citeUsage)
	cmd.Flags().BoolVar(&draft, "draft", false, "keep it from the client until it is confirmed, as an agent's always is")
	cmd.MarkFlagsOneRequired("severity", "cvss", "writeup")
	return withJSON(cmd)
}

func remarkOn(cmd *cobra.Command, f engagement.Finding) {
	switch {
	case f.OutOfScope && len(f.Places) == 1:
		say(cmd, "warning: %s is outside the scope, and is flagged so", f.Endpoint())
	case f.OutOfScope:
		say(cmd, "warning: one of its places is outside the scope, and it is flagged so")
	}
	if f.Draft {
		say(cmd, "it is a draft until an operator runs `engage findings triage %s --status confirmed`", f.ID)
	}
}

// warnOfDrafts keeps a finding from being left out of a report unnoticed.
func warnOfDrafts(cmd *cobra.Command, c *client.Client, name string) {
	waiting := engagement.FindingFilter{Paging: engagement.Paging{Limit: 1}, Drafts: engagement.OnlyDrafts, Status: engagement.StandingStatuses()}
	if page, err := c.Findings(cmd.Context(), name, waiting); err != nil {
		say(cmd, "warning: cannot tell whether drafts wait for a person: %v", err)
	} else if len(page.Items) > 0 {
		say(cmd, "warning: the report leaves out findings that nobody has confirmed; see `engage findings list %s --drafts`", name)
	}
}

func printChanged(cmd *cobra.Command, f engagement.FindingDetail) error {
	remarkOn(cmd, f.Finding)
	remarkOnCopies(cmd, f)
	return printFindings(cmd.OutOrStdout(), []engagement.Finding{f.Finding})
}

func findingsEditCommand() *cobra.Command {
	var w writing
	var version int
	cmd := answering("edit ID", "Change a finding's words, rating or places", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.FindingDetail, error) {
		if err := w.read(); err != nil {
			return engagement.FindingDetail{}, err
		}
		if cmd.Flags().Changed("if-version") {
			w.Version = &version
		}
		return c.EditFinding(cmd.Context(), args[0], w.FindingEdit)
	}, printChanged)
	cmd.Long = `Change a finding's words, rating or places. Only the fields that you name change,
and no later scan replaces them. What they were stays in engage findings history.

--cve, --cwe and --reference each replace their whole list.`
	w.addFlags(cmd)
	cmd.Flags().StringArrayVar(&w.RemoveTargets, "remove-target", nil, "remove a `place`")
	cmd.Flags().StringSliceVar(&w.Reset, "reset", nil, "have these `fields` say again what the scanner, or the first writer, says")
	cmd.Flags().IntVar(&version, "if-version", 0, "refuse to replace what somebody wrote after this `version`, which show prints")
	return cmd
}

func findingsMergeCommand() *cobra.Command {
	cmd := answering("merge ID OTHER...", "Merge other findings into one", cobra.MinimumNArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) (engagement.FindingDetail, error) {
		return c.MergeFindings(cmd.Context(), args[0], args[1:]...)
	}, printChanged)
	cmd.Long = `Merge other findings into the first. It keeps its own words, and gains their places,
evidence and attachments. Later scans still reach each of them, and split undoes it.`
	return cmd
}

func findingsSplitCommand() *cobra.Command {
	cmd := answering("split ID PART...", "Split places or merged findings off", cobra.MinimumNArgs(2), func(cmd *cobra.Command, c *client.Client, args []string) ([]engagement.Finding, error) {
		return c.SplitFinding(cmd.Context(), args[0], args[1:]...)
	}, func(cmd *cobra.Command, parted []engagement.Finding) error {
		return printFindings(cmd.OutOrStdout(), parted)
	})
	cmd.Long = `Split parts off a finding. Each is one of its places, or the ID of a finding that was
merged into it. A merged finding comes back whole. Other places go to one new finding
with the same words.`
	return cmd
}
