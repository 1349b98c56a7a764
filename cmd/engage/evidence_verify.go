package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/engagement/evidence"
	"engage/internal/prose"
	"engage/internal/safe"
)

func verifyCommand() *cobra.Command {
	var keys, checkpoints []string
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a bundle offline, and judge its traffic again",
		Long: `Check a bundle offline, and judge its traffic again. It needs no server or root.

Give the server's key with --key, unless this machine's own server signed it.

Exit status: 0 in scope, 1 violation, 2 incomplete, 3 if the bundle has been
changed, its signer is unknown, or it cannot be checked.`,
		Args:        cobra.ExactArgs(1),
		Annotations: map[string]string{failureStatus: "3"},
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := verifyOptions(keys, checkpoints)
			if err != nil {
				return err
			}
			bundle, err := openInput(cmd, args[0])
			if err != nil {
				return err
			}
			defer bundle.Close()
			report, err := evidence.Verify(interruptible{cmd.Context().Err, bundle}, options)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			trust := "which is the key that you gave"
			switch {
			case report.SignerChecked:
			case report.Signer.Key == ownEvidenceKey():
				report.SignerChecked, trust = true, "which is this machine's own server"
			default:
				trust = "unchecked: anybody could have made this bundle"
			}
			if wantsJSON(cmd) {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				printVerified(cmd.OutOrStdout(), report, trust)
			}
			switch {
			case err != nil:
				return err
			case !report.SignerChecked:
				return exitError{status: 3, cause: errUnknownSigner}
			case report.Verdict.Result == engagement.InScope:
				return nil
			case report.Verdict.Result == engagement.Violation:
				return exitError{status: 1}
			}
			return exitError{status: 2}
		},
	}
	cmd.Flags().StringArrayVar(&keys, "key", nil, "the server's public `key`, its fingerprint, or a file that holds either; may be repeated")
	cmd.Flags().StringArrayVar(&checkpoints, "checkpoint", nil, "a `file` with an earlier checkpoint; may be repeated")
	return withJSON(cmd)
}

var errUnknownSigner = errors.New("this proves nothing until the signer is known; give --key what `engage evidence key` printed on the testers' server")

// ownEvidenceKey returns the public key of the server in ENGAGE_HOME, or "" if
// there is none that this user can read. It starts nothing.
func ownEvidenceKey() string {
	home, err := homeDir()
	if err != nil {
		return ""
	}
	private, _ := os.ReadFile(filepath.Join(home, "server", evidenceKeyFile))
	public, _ := evidence.PublicKey(string(private))
	return public
}

func verifyOptions(keys, checkpoints []string) (o evidence.Options, err error) {
	for _, key := range keys {
		if _, err := os.Stat(key); err == nil || !strings.Contains(key, "+") && !strings.HasPrefix(key, "SHA256:") {
			if key, err = readKept(key, "key"); err != nil {
				return o, fmt.Errorf("--key: %w", err)
			}
		}
		o.Keys = append(o.Keys, key)
	}
	for _, path := range checkpoints {
		note, err := readKept(path, "note")
		if err != nil {
			return o, fmt.Errorf("--checkpoint: %w", err)
		}
		o.Checkpoints = append(o.Checkpoints, note)
	}
	return o, nil
}

// readKept reads a key or a checkpoint, or that field of its --json form.
func readKept(path, field string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	var fields map[string]any
	if json.Unmarshal([]byte(text), &fields) == nil {
		text, _ = fields[field].(string)
	}
	return text, nil
}

func printVerified(w io.Writer, r *evidence.Report, trust string) {
	row := func(name, format string, args ...any) {
		fmt.Fprintf(w, "%-12s%s\n", name, safe.Line(fmt.Sprintf(format, args...)))
	}
	row("Engagement", "%s, %s", strings.TrimSpace(r.Name+" "+r.Engagement), r.State)
	row("Signed", "%s", when(&r.Signed))
	row("Signer", "%s, %s", r.Signer.Fingerprint, trust)
	if r.Pinned > 0 {
		row("Log", "%d entries, intact; the first %d are as your checkpoint has them", r.Entries, r.Pinned)
	} else {
		row("Log", "%d entries, intact; no earlier checkpoint was given", r.Entries)
	}
	if p := r.Purge; p != nil {
		row("Purged", "%s by %s; the server's verdict then was: %s", when(&p.At), p.Actor, p.Verdict.Result)
	} else {
		row("Holds", "%s, %s, %s, %s, %s", prose.Count(r.Runs, "run"), prose.Count(r.Flows, "flow"), prose.Count(r.Queries, "DNS lookup"), prose.Count(r.Requests, "HTTP request"), prose.Count(r.Files, "file"))
	}
	for _, s := range r.Scopes {
		row("Scope", "revision %d, %s by %s, SHA-256 %s", s.Number, when(&s.Created), s.Actor, s.SHA256)
	}
	if len(r.Resolvers) > 0 {
		row("Resolvers", "%s", strings.Trim(fmt.Sprint(r.Resolvers), "[]"))
	}
	fmt.Fprintln(w)
	printVerdict(w, r.Verdict)
}
