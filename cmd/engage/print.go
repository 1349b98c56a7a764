package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"engage/internal/prose"
	"engage/internal/safe"
)

// printJSON writes v as indented JSON.
func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

// printTable writes one aligned row for each item, under a header of
// space-separated column names. Every cell is made plain.
func printTable[T any](w io.Writer, header string, items []T, row func(T) []any) error {
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(tw, strings.ReplaceAll(header, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, cell := range row(item) {
			cells = append(cells, safe.Line(fmt.Sprint(cell)))
		}
		fmt.Fprintln(tw, strings.Join(cells, "\t"))
	}
	return tw.Flush()
}

func printIDs(w io.Writer, ids []string) error {
	for _, id := range ids {
		if _, err := fmt.Fprintln(w, id); err != nil {
			return err
		}
	}
	return nil
}

// say writes a line of progress or a notice. It is made plain.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), safe.Line(fmt.Sprintf(format, args...)))
}

// when shows a time in the local zone, which it names, and a dash for none.
func when(t *time.Time) string {
	if t == nil || t.IsZero() {
		return "-"
	}
	return prose.Time(t.Local())
}
