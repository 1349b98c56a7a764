package report

import (
	"fmt"
	"strings"

	"engage/engagement/internal/report/document"
	"engage/internal/prose"
	"engage/internal/safe"
)

type (
	block = document.Block
	line  = document.Line
	span  = document.Span
)

func code(s string) span   { return span{Text: s, Look: document.Code} }
func strong(s string) span { return span{Text: s, Look: document.Strong} }
func muted(s string) span  { return span{Text: s, Look: document.Muted} }

// tag shows a severity, a status or a state, as in "cut short".
func tag[S ~string](word S) span {
	return span{Text: strings.ReplaceAll(string(word), "_", " "), Look: document.Tag, Class: strings.ReplaceAll(string(word), " ", "_")}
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

// A flow is blocks that follow each other: a section, or a part of a finding.
type flow struct{ blocks []block }

func (d *flow) add(b ...block) { d.blocks = append(d.blocks, b...) }

// take returns the blocks so far, and begins again.
func (d *flow) take() (blocks []block) {
	blocks, d.blocks = d.blocks, nil
	return blocks
}

func (d *flow) heading(title string)   { d.add(block{Kind: document.Subheading, Text: text(title)}) }
func (d *flow) paragraph(parts ...any) { d.add(block{Kind: document.Paragraph, Text: text(parts...)}) }
func (d *flow) aside(parts ...any) {
	d.add(block{Kind: document.Paragraph, Class: "aside", Text: text(parts...)})
}

// facts adds pairs of a name and a value, leaving out those without a value.
func (d *flow) facts(pairs ...any) {
	b := block{Kind: document.Facts}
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
func table[T any](d *flow, class, head string, items []T, more int, cells func(T) []line) {
	if len(items) == 0 {
		return
	}
	b := block{Kind: document.Table, Class: class, Head: strings.Split(head, "|")}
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
