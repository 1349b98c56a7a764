package report

import (
	"fmt"
	"html/template"
	"strings"

	"engage/internal/prose"
	"engage/internal/safe"
)

// A document is a report before it has a format. Its fields are exported for the HTML template.
type document struct {
	Title    string
	Blocks   []block
	Contents []span
}

// A block is one of: h2, h3, h4, p, contents, facts, table, pre, tiles and picture.
type block struct {
	Kind string
	// ID and Class are the composer's own words, and never the input's.
	ID, Class string
	Text      line
	Head      []string
	Rows      [][]line
	// Pre is preformatted text; for a picture, what stands in for it in Markdown.
	Pre     string
	Picture template.HTML
}

// A line is a run of spans.
type line []span

// A span is text with one look: plain, code, strong, muted or a tag.
type span struct {
	Text, Look string
	// Class colours a tag.
	Class string
	// Link is a fragment, or a web URL that package findings has checked.
	Link string
}

func code(s string) span   { return span{Text: s, Look: "code"} }
func strong(s string) span { return span{Text: s, Look: "strong"} }
func muted(s string) span  { return span{Text: s, Look: "muted"} }

// tag shows a severity, a status or a state, as in "cut short".
func tag[S ~string](word S) span {
	return span{Text: strings.ReplaceAll(string(word), "_", " "), Look: "tag", Class: strings.ReplaceAll(string(word), " ", "_")}
}

// text joins strings, spans and lines, and cleans each of control characters.
func text(parts ...any) (l line) {
	for _, part := range parts {
		switch p := part.(type) {
		case line:
			l = append(l, p...)
		case span:
			if p.Text = safe.Text(p.Text); p.Text != "" {
				l = append(l, p)
			}
		default:
			l = append(l, text(span{Text: fmt.Sprint(p)})...)
		}
	}
	return l
}

func row(cells ...any) (r []line) {
	for _, cell := range cells {
		r = append(r, text(cell))
	}
	return r
}

func (d *document) add(b block) { d.Blocks = append(d.Blocks, b) }

func (d *document) section(title string) {
	id := strings.ToLower(strings.ReplaceAll(title, " ", "-"))
	d.Contents = append(d.Contents, span{Text: title, Link: "#" + id})
	d.add(block{Kind: "h2", ID: id, Text: text(title)})
}

func (d *document) heading(title string)   { d.add(block{Kind: "h4", Text: text(title)}) }
func (d *document) paragraph(parts ...any) { d.add(block{Kind: "p", Text: text(parts...)}) }
func (d *document) aside(parts ...any) {
	d.add(block{Kind: "p", Class: "aside", Text: text(parts...)})
}

// facts adds pairs of a name and a value, leaving out those without a value.
func (d *document) facts(pairs ...any) {
	b := block{Kind: "facts"}
	for i := 0; i < len(pairs); i += 2 {
		if r := row(pairs[i], pairs[i+1]); len(r[1]) > 0 {
			b.Rows = append(b.Rows, r)
		}
	}
	if len(b.Rows) > 0 {
		d.add(b)
	}
}

// maxRows bounds a table, so that a report stays something that can be printed.
const maxRows = 500

// table adds a table whose columns' names have "|" between them. It says how
// many rows it leaves out, counting more that never came.
func table[T any](d *document, class, head string, items []T, more int, cells func(T) []line) {
	if len(items) == 0 {
		return
	}
	b := block{Kind: "table", Class: class, Head: strings.Split(head, "|")}
	for _, item := range items[:min(len(items), maxRows)] {
		b.Rows = append(b.Rows, cells(item))
	}
	if len(b.Rows) <= 8 {
		b.Class += " short" // stays on one page
	}
	d.add(b)
	if more += len(items) - len(b.Rows); more > 0 {
		d.aside("This table leaves out ", prose.Count(more, "more row"), ".")
	}
}
