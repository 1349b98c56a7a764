package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"engage/engagement"
	"engage/findings/library"
	"engage/internal/prose"
	"engage/internal/safe"
	"engage/web/client"
)

func libraryCommand() *cobra.Command {
	return group("library", "Keep the team's standard write-ups",
		answering("list", "List the write-ups", cobra.NoArgs, func(cmd *cobra.Command, c *client.Client, _ []string) ([]library.Writeup, error) {
			return c.Library(cmd.Context())
		}, printWriteups),
		libraryShowCommand(),
		libraryFromCommand(),
		libraryCheckCommand(),
		libraryLoadCommand(),
		libraryApplyCommand(),
	)
}

func printWriteups(cmd *cobra.Command, all []library.Writeup) error {
	return printTable(cmd.OutOrStdout(), "NAME FROM SEVERITY TITLE", all, func(w library.Writeup) []any {
		from := "team"
		if w.Shipped {
			from = "engage"
		}
		return []any{w.Name, from, cmp.Or(w.Severity, "-"), safe.Shorten(w.Title(), 70)}
	})
}

func printWriteup(cmd *cobra.Command, w library.Writeup) error {
	_, err := guarded(cmd.OutOrStdout()).Write(w.Text())
	return err
}

func libraryShowCommand() *cobra.Command {
	return answering("show WRITEUP", "Print a write-up as a file", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) (library.Writeup, error) {
		all, err := c.Library(cmd.Context())
		if err != nil {
			return library.Writeup{}, err
		}
		return library.Find(all, args[0])
	}, printWriteup)
}

func libraryFromCommand() *cobra.Command {
	return online("from FINDING", "Print a finding's words as a write-up, without its places and evidence", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) error {
		f, err := c.Finding(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if f.Fields == nil {
			return errors.New("this takes the role agent")
		}
		say(cmd, "take out what names the client before you keep this")
		return printWriteup(cmd, library.Writeup{Severity: f.Severity, Fields: f.Fields})
	})
}

// readLibrary reads each .md file in a folder and below it, but for a README and what is hidden.
func readLibrary(dir string) (files []library.File, err error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name the folder that holds all of the team's write-ups", dir)
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.ToLower(entry.Name())
		switch hidden := path != "." && strings.HasPrefix(name, "."); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || filepath.Ext(name) != ".md" || name == "readme.md":
			return nil
		}
		text, err := readText(filepath.Join(dir, path))
		files = append(files, library.File{Name: path, Text: text})
		return err
	})
	if err == nil && files == nil {
		return nil, fmt.Errorf("%s holds no write-up: each is a file that ends in .md", dir)
	}
	return files, err
}

func libraryCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check DIR",
		Short: "Check a folder of write-ups, with no server",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := readLibrary(args[0])
			if err != nil {
				return err
			}
			all, err := library.ParseAll(files)
			if err != nil {
				return err
			}
			return printWriteups(cmd, all)
		},
	}
}

func libraryLoadCommand() *cobra.Command {
	cmd := answering("load DIR", "Replace the team's write-ups by those in a folder", cobra.ExactArgs(1), func(cmd *cobra.Command, c *client.Client, args []string) ([]library.Writeup, error) {
		files, err := readLibrary(args[0])
		if err != nil {
			return nil, err
		}
		return c.LoadLibrary(cmd.Context(), files)
	}, printWriteups)
	cmd.Long = `Replace the team's write-ups on the server by the .md files in a folder and below it.
If one is wrong, none is loaded. Findings keep the words that they have.`
	return cmd
}

func libraryApplyCommand() *cobra.Command {
	cmd := answering("apply NAME", "Give scanners' findings the team's write-ups that cover them", cobra.ExactArgs(1), about((*client.Client).ApplyLibrary), func(cmd *cobra.Command, changed []engagement.Finding) error {
		if say(cmd, "%s changed", prose.Count(len(changed), "finding")); len(changed) == 0 {
			return nil
		}
		return printFindings(cmd.OutOrStdout(), changed)
	})
	cmd.Long = `Give each scanner's finding in an engagement the words and the rating of the team's
write-up that covers it. Its title stays, and so does all that a person wrote or rated.`
	return cmd
}
