// Package document is a report before it has a format, and writes it as HTML,
// Markdown and XLSX. Packages docx and pdf write the other two.
//
// A document holds no markup. Its text has been through [safe.Text], and each
// writer escapes it for its own format, in one place.
package document

import (
	"html/template"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/bidi"
)

// A Document is one report.
type Document struct {
	// Title says what kind of report it is, and Status that it is a draft, or its version.
	Title, Client, Status string
	Draft                 bool
	Made                  time.Time
	// Cover is a block of Facts.
	Cover    Block
	Sections []Section

	// Fields and Findings are for a template that lays these out in its own way.
	Fields   map[string]string
	Findings []Finding
	// Sheets are what a spreadsheet holds.
	Sheets []Sheet
}

// A Section is left out if it has no blocks. Name is its placeholder in a template.
type Section struct {
	Name, Title string
	// NewPage starts it on a page of its own.
	NewPage bool
	Blocks  []Block
}

// A Finding has a value for each of [FindingFields], and blocks for each of [FindingParts].
type Finding struct {
	Anchor string
	Fields map[string]string
	Parts  map[string][]Block
}

// The names of what a template may ask of a finding.
var (
	FindingFields = []string{"number", "title", "severity", "status", "cvss", "vector", "cves", "cwes", "places", "ids"}
	FindingParts  = []string{"description", "impact", "steps", "remedy", "references", "pictures", "evidence"}
)

// A Kind is a kind of block.
type Kind string

// The kinds of block.
const (
	Chapter    Kind = "h2" // a section's title
	Heading    Kind = "h3" // listed in the contents if it has an ID
	Subheading Kind = "h4"
	Paragraph  Kind = "p"
	Item       Kind = "item"  // of a list
	Facts      Kind = "facts" // rows of a name and a value
	Table      Kind = "table"
	Tiles      Kind = "tiles" // a count for each of Head
	Pre        Kind = "pre"
	Drawing    Kind = "drawing" // SVG in HTML, and Pre elsewhere
	Figure     Kind = "figure"  // a picture, with Text as its caption
)

// A Block is a paragraph, a table or the like.
type Block struct {
	Kind Kind
	// ID and Class are the composer's own words, and never the input's.
	ID, Class string
	Text      Line
	Head      []string
	Rows      [][]Line
	Pre       string
	SVG       template.HTML
	Picture   *Picture
	// Marker is an item's bullet or number, or "" where an item goes on. Depth counts from 0.
	Marker string
	Depth  int
}

// Is reports whether the block has a class.
func (b Block) Is(class string) bool { return slices.Contains(strings.Fields(b.Class), class) }

// Leads reports whether the block belongs on one page with the next.
func (b Block) Leads() bool {
	return b.Kind == Chapter || b.Kind == Heading || b.Kind == Subheading || b.Is("place") || b.Is("how")
}

// A Line is a run of spans.
type Line []Span

// A Look is how a span is set.
type Look string

// The looks, besides the plain one.
const (
	Code     Look = "code"
	Strong   Look = "strong"
	Emphasis Look = "em"
	Muted    Look = "muted"
	Tag      Look = "tag"
)

// A Span is text with one look.
type Span struct {
	Text string
	Look Look
	// Class colours a tag.
	Class string
	// Link is a block's ID after "#", or an http or https URL.
	Link string
}

// Plain returns a line of one span.
func Plain(s string) Line { return Line{{Text: s}} }

func (l Line) String() string {
	var b strings.Builder
	for _, s := range l {
		b.WriteString(s.Text)
	}
	return b.String()
}

// RightToLeft reports whether the first letter of s is of a script that is written so.
func RightToLeft(s string) bool {
	for _, r := range s {
		if p, _ := bidi.LookupRune(r); p.Class() == bidi.L {
			return false
		} else if p.Class() == bidi.R || p.Class() == bidi.AL {
			return true
		}
	}
	return false
}

// Body returns every section that has something to say, each under its title.
func (d *Document) Body() (blocks []Block) {
	for _, s := range d.Sections {
		if len(s.Blocks) == 0 {
			continue
		}
		title := Block{Kind: Chapter, ID: strings.ReplaceAll(s.Name, "_", "-"), Text: Plain(s.Title)}
		if s.NewPage {
			title.Class = "new-page"
		}
		blocks = append(append(blocks, title), s.Blocks...)
	}
	return blocks
}

// Contents returns the blocks that a table of contents lists.
func Contents(body []Block) []Block {
	return slices.DeleteFunc(slices.Clone(body), func(b Block) bool { return b.Kind != Chapter && (b.Kind != Heading || b.ID == "") })
}

// Words returns the text of blocks, with a line for each paragraph or row.
func Words(blocks []Block) string {
	var lines []string
	for _, b := range blocks {
		lines = append(lines, strings.TrimSpace(b.Marker+" "+b.Text.String()+b.Pre+strings.Join(b.Head, "; ")))
		for _, row := range b.Rows {
			var cells []string
			for _, cell := range row {
				cells = append(cells, cell.String())
			}
			lines = append(lines, strings.Join(cells, "; "))
		}
	}
	return strings.Join(slices.DeleteFunc(lines, func(s string) bool { return s == "" }), "\n")
}
