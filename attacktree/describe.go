package attacktree

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"engage/internal/safe"
)

// What a drawing shows of one node. The JSON holds everything.
const (
	shownRuns     = 5 // the last ones
	shownFindings = 5 // the worst ones
)

var severities = []string{"info", "low", "medium", "high", "critical"}

// A row is one line of a node in a drawing.
type row struct {
	class      string // from this package's fixed set, never from input
	text, tail string // the tail stays when the text is cut
}

// fit returns the row as safe text of at most that many columns.
func (r row) fit(columns int) string {
	tail := fit(r.tail, columns/2)
	return fit(r.text, columns-columnsOf(tail)) + tail
}

// rows describes a node: its name, its standing, and then the details.
func (n Node) rows() []row {
	standing := []string{string(n.Kind), strings.ReplaceAll(string(n.Outcome), "_", " ")}
	if n.Parent == "" && n.Kind == Branch {
		standing[0] = "vm"
	}
	if n.State != "" {
		standing = append(standing, n.State)
	} else if n.Freed {
		standing = append(standing, "freed")
	}
	name := row{class: "name", text: n.ID}
	if n.Label != "" {
		name.text, name.tail = n.Label, " ("+n.ID+")"
	}
	rows := []row{name, {class: "standing", text: strings.Join(standing, ", ")}}
	if n.Note != "" {
		rows = append(rows, row{class: "note", text: "# " + n.Note})
	}
	hidden := max(0, len(n.Runs)-shownRuns)
	if hidden > 0 {
		rows = append(rows, row{class: "more", text: fmt.Sprintf("… %d earlier", hidden)})
	}
	for _, r := range n.Runs[hidden:] {
		result := cmp.Or(r.State, "no status")
		if r.Exit != nil {
			result = "exit " + strconv.Itoa(*r.Exit)
		}
		rows = append(rows, row{class: "run", text: "$ " + r.Command, tail: " → " + result})
	}
	worst := slices.SortedStableFunc(slices.Values(n.Findings), func(a, b Finding) int {
		return slices.Index(severities, b.Severity) - slices.Index(severities, a.Severity)
	})
	for _, f := range worst[:min(len(worst), shownFindings)] {
		class := severities[max(0, slices.Index(severities, f.Severity))]
		rows = append(rows, row{class: class, text: "! " + f.Severity + ": " + f.Title})
	}
	if len(worst) > shownFindings {
		rows = append(rows, row{class: "more", text: fmt.Sprintf("… %d more", len(worst)-shownFindings)})
	}
	return rows
}

// fit returns s on one line of at most that many columns. Whatever is not
// visible is spelled out, so that text cannot move a cursor, reverse its
// neighbours, forge a line of the drawing or make XML invalid.
func fit(s string, columns int) string {
	var b strings.Builder
	used, cut := 0, 0
	for _, piece := range safe.Characters(s, "") {
		if used += columnsOf(piece); used > columns {
			return b.String()[:cut] + "…"
		}
		if b.WriteString(piece); used < columns {
			cut = b.Len()
		}
	}
	return b.String()
}

// columnsOf counts a combining mark as a column, which bounds a pile of them.
func columnsOf(s string) int {
	n := 0
	for _, r := range s {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}
