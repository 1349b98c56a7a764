package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"engage/internal/prose"
	"engage/internal/safe"
	"engage/scope/draft"
)

func scopeImportCommand() *cobra.Command {
	var d draft.Draft
	var opts draft.Options
	var exclusions []string
	var accountPath string
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Turn a client's lists into a scope file",
		Long: `Turn a client's lists into a scope file: workbooks (.xlsx), CSV, plain and nmap -iL
lists, Burp's scope, and the scopes of HackerOne, Bugcrowd, Intigriti and YesWeHack.

Whatever is not understood, and could mean "do not touch", stops the import at its
line, with the flags that answer it. Otherwise the scope goes to standard output,
and an account of what became of each row to standard error.`,
		Example: `  engage scope import assets.xlsx --reference SOW-114 --account account.csv > scope.yaml
  engage scope import hosts.csv --exclude do-not-scan.txt --column 'Test?=in-scope'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args)+len(exclusions) == 0 {
				return errors.New("name a file to import, or - for standard input")
			}
			var files []draft.File
			for i, path := range append(args, exclusions...) {
				data, err := readScopeInput(cmd, path)
				if err != nil {
					return err
				}
				if sameFile(path, accountPath) {
					return fmt.Errorf("the account would overwrite %s", path)
				}
				files = append(files, draft.File{Name: path, Data: data, Exclusions: i >= len(args)})
			}
			result, err := draft.Import(files, opts)
			if err != nil {
				return err
			}
			if len(result.Questions) > 0 {
				printQuestions(cmd.ErrOrStderr(), result.Questions)
				return exitError{status: 1}
			}
			if err := saveAccount(accountPath, result.Account); err != nil {
				return err
			}
			printAccount(cmd.ErrOrStderr(), result)
			d.Targets, d.Exclude = result.Targets, result.Exclude
			return printDraft(cmd, &d)
		},
	}
	addDraftFlags(cmd, &d)
	flags := cmd.Flags()
	flags.StringArrayVar(&exclusions, "exclude", nil, "a `file` whose hosts are all exclusions; may be repeated")
	flags.StringVar(&accountPath, "account", "", "write what became of each row to this CSV `file`, for the client")
	flags.StringVar(&opts.Encoding, "encoding", "", "the `name` of the encoding of text that is not Unicode, such as windows-1252")
	flags.BoolVar(&opts.Nmap, "nmap", false, "read the target 192.0.2.133/29 as nmap does, as the network that holds it")
	for about, usage := range map[draft.Subject]string{
		draft.AboutRow:    "what a row means, or all that are struck, hidden, coloured or blank: `[SHEET:]ROW=MEANING`",
		draft.AboutColumn: "what a column holds, by header or letter: `[SHEET:]COLUMN=MEANING`",
		draft.AboutSheet:  "what a sheet or a file lists: `NAME=MEANING`",
		draft.AboutRemark: "what a remark means, wherever it stands: `TEXT=MEANING`",
	} {
		flags.Func(string(about), usage+", one of "+strings.Join(about.Meanings(), ", "), func(value string) error {
			i := strings.LastIndexByte(value, '=')
			if i < 1 {
				return errors.New("write what it is about, an = and the meaning")
			}
			opts.Answers = append(opts.Answers, draft.Answer{About: about, Which: value[:i], Meaning: value[i+1:]})
			return nil
		})
	}
	return cmd
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// maxImportLines bounds the questions, or the rows of the account, on a terminal.
const maxImportLines = 100

func printQuestions(w io.Writer, questions []draft.Question) {
	for _, q := range questions[:min(len(questions), maxImportLines)] {
		text := fmt.Sprintf("%s: %s", q.Place, q.Text)
		if q.More > 0 {
			text += " (and " + prose.Count(q.More, "more row") + ")"
		}
		fmt.Fprintln(w, safe.Line(text))
		var flags []string
		for _, a := range q.Answers {
			flags = append(flags, a.Flag())
		}
		if flags != nil {
			fmt.Fprintln(w, safe.Line("    answer with "+strings.Join(flags, "  or  ")))
		}
	}
	if more := len(questions) - maxImportLines; more > 0 {
		fmt.Fprintf(w, "And at least %s.\n", prose.Count(more, "more question"))
	}
}

// printAccount prints every row of a short list, and of a long one those that the
// scope does not keep as they stand.
func printAccount(w io.Writer, result *draft.Result) {
	shown, notices := 0, 0
	for _, row := range result.Account {
		if row.Notice {
			notices++
		}
		if row.Why == "" || len(result.Account) > maxImportLines && (!row.Notice || shown == maxImportLines) {
			continue
		}
		shown++
		became := row.Became()
		if entries := slices.Concat(row.Targets, row.Exclude); len(row.Targets) > 0 && len(row.Exclude) > 0 {
			became = "target " + strings.Join(row.Targets, ", ") + ", exclusion " + strings.Join(row.Exclude, ", ")
		} else if len(entries) > 0 {
			became += " " + strings.Join(entries, ", ")
		}
		label := ""
		if row.Notice {
			label = "notice: "
		}
		fmt.Fprintln(w, safe.Line(fmt.Sprintf("%s: %s%s: %s", row.Place, label, safe.Shorten(became, 200), row.Why)))
	}
	fmt.Fprintf(w, "%s gave %s and %s, with %s.\n", prose.Count(len(result.Account), "row"),
		prose.Count(len(result.Targets), "target"), prose.Count(len(result.Exclude), "exclusion"), prose.Count(notices, "notice"))
	if len(result.Account) > maxImportLines {
		fmt.Fprintln(w, "Not every row is shown: --account FILE writes them all.")
	}
	if len(result.Targets) == 0 {
		fmt.Fprintln(w, "There are only exclusions: add them to a scope file that has targets.")
	}
}

func saveAccount(path string, account draft.Account) error {
	if path == "" {
		return nil
	}
	var b bytes.Buffer
	if err := account.WriteCSV(&b); err != nil {
		return err
	}
	if err := os.WriteFile(path, b.Bytes(), 0o600); err != nil {
		return fmt.Errorf("writing the account: %w", err)
	}
	return nil
}
