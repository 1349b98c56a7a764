package attacktree

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

const (
	jsonVersion = 1
	textColumns = 100
	dotColumns  = 60
)

type document struct {
	Version int    `json:"version"`
	Nodes   []Node `json:"nodes"`
}

// WriteJSON writes the whole tree, in the format of the package comment.
func (t *Tree) WriteJSON(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(document{jsonVersion, t.Nodes()})
}

// WriteText draws the tree for a terminal.
func (t *Tree) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	margins := make([]string, len(t.entries)) // what precedes the lines below each node
	for i, e := range t.entries {
		lead := ""
		switch {
		case e.parent < 0:
		case e.last:
			lead, margins[i] = margins[e.parent]+"└─ ", margins[e.parent]+"   "
		default:
			lead, margins[i] = margins[e.parent]+"├─ ", margins[e.parent]+"│  "
		}
		rows := e.rows()
		fmt.Fprintf(out, "%s%s  [%s]\n", lead, rows[0].fit(textColumns), rows[1].fit(textColumns))
		stem := "   "
		if e.end > i+1 {
			stem = "│  "
		}
		for _, r := range rows[2:] {
			fmt.Fprintln(out, margins[i]+stem+r.fit(textColumns))
		}
	}
	return out.Flush()
}

// In a quoted label Graphviz expands backslash escapes and HTML entities.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// WriteDOT writes the tree for Graphviz. Its nodes are numbered, so input
// reaches nothing but labels.
func (t *Tree) WriteDOT(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, "digraph attacktree {\n  rankdir=LR;\n  node [shape=box, fontname=\"monospace\", fontsize=10];\n")
	for i, e := range t.entries {
		var label strings.Builder
		for _, r := range e.rows() {
			label.WriteString(dotEscapes.Replace(r.fit(dotColumns)) + `\l`)
		}
		style, colour := "solid", "black"
		switch e.Outcome {
		case Kept:
			style, colour = "bold", "darkgreen"
		case DeadEnd:
			style, colour = "dashed", "gray40"
		}
		if e.Kind == Snapshot {
			style += ",rounded"
		}
		fmt.Fprintf(out, "  n%d [label=\"%s\", style=%q, color=%s];\n", i, &label, style, colour)
		if e.parent >= 0 {
			fmt.Fprintf(out, "  n%d -> n%d;\n", e.parent, i)
		}
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
