package document

import (
	"bufio"
	"fmt"
	"html"
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
	tables "github.com/yuin/goldmark/extension/ast"
	markdownhtml "github.com/yuin/goldmark/renderer/html"

	"engage/internal/markup"
	"engage/internal/safe"
)

const (
	maxDepth   = 4 // of lists; deeper ones are set at this depth
	maxColumns = 12
)

var webLink = regexp.MustCompile(`^https?://[!-~]+$`)

// Prose reads the Markdown that a person wrote. A link shows where it leads, as paper needs.
func Prose(markdown string) []Block {
	tree, source := markup.Parse(markdown)
	p := prose{source: source}
	p.children(tree, Block{Kind: Paragraph})
	return p.blocks
}

type prose struct {
	source []byte
	blocks []Block
}

// children adds what is in a node. Its paragraphs take the form of like.
func (p *prose) children(parent ast.Node, like Block) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Heading:
			p.blocks = append(p.blocks, Block{Kind: Subheading, Text: p.inline(n, "")})
		case *ast.Paragraph, *ast.TextBlock:
			if like.Text = p.inline(n, ""); len(like.Text) > 0 {
				p.blocks = append(p.blocks, like)
			}
		case *ast.Blockquote:
			p.children(n, Block{Kind: Paragraph, Class: "quote"})
		case *ast.List:
			p.list(n, like)
		case *tables.Table:
			p.table(n)
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			p.blocks = append(p.blocks, Block{Kind: Pre, Pre: strings.TrimRight(string(n.Lines().Value(p.source)), "\n")})
		}
		like.Marker = ""
	}
}

func (p *prose) list(list *ast.List, within Block) {
	item := Block{Kind: Item, Marker: "•"}
	if within.Kind == Item {
		item.Depth = min(within.Depth+1, maxDepth)
	}
	number := list.Start
	for node := list.FirstChild(); node != nil; node = node.NextSibling() {
		if list.IsOrdered() {
			item.Marker = fmt.Sprint(number, ".")
			number++
		}
		if first := node.FirstChild(); first == nil || first.Kind() != ast.KindParagraph && first.Kind() != ast.KindTextBlock {
			p.blocks = append(p.blocks, item) // or its number would be lost
		}
		p.children(node, item)
	}
}

func (p *prose) table(table *tables.Table) {
	b := Block{Kind: Table}
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []Line
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			if len(cells) < maxColumns {
				cells = append(cells, p.inline(cell, ""))
			} else { // no page is that wide
				cells[maxColumns-1] = append(append(cells[maxColumns-1], Span{Text: "; "}), p.inline(cell, "")...)
			}
		}
		b.Rows = append(b.Rows, cells)
	}
	for _, name := range b.Rows[0] {
		b.Head = append(b.Head, name.String())
	}
	b.Rows = b.Rows[1:]
	p.blocks = append(p.blocks, b)
}

func (p *prose) inline(parent ast.Node, look Look) (l Line) {
	add := func(s string) {
		if last := len(l) - 1; last >= 0 && l[last].Look == look && l[last].Link == "" {
			l[last].Text += safe.Text(s)
		} else if s != "" {
			l = append(l, Span{Text: safe.Text(s), Look: look})
		}
	}
	link := func(url string) { l = append(l, Link(url)) }
	labelled := func(n ast.Node, destination []byte) {
		label, url := p.inline(n, look), unescape(destination)
		if label.String() == url {
			link(url)
			return
		}
		l = append(l, label...)
		add(" (")
		link(url)
		add(")")
	}
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			if n.IsRaw() {
				add(strings.ReplaceAll(string(n.Value(p.source)), "\n", " "))
			} else {
				add(unescape(n.Value(p.source)))
			}
			if n.HardLineBreak() {
				add("\n")
			} else if n.SoftLineBreak() {
				add(" ")
			}
		case *ast.CodeSpan:
			l = append(l, p.inline(n, Code)...)
		case *ast.Emphasis:
			l = append(l, p.inline(n, map[int]Look{1: Emphasis, 2: Strong}[n.Level])...)
		case *ast.String:
			add(string(n.Value))
		case *ast.AutoLink:
			link(string(n.Label(p.source)))
		case *ast.Link:
			labelled(n, n.Destination)
		}
	}
	return l
}

// unescape resolves backslashes and entities, which goldmark does only on the way to HTML.
func unescape(source []byte) string {
	var out strings.Builder
	w := bufio.NewWriterSize(&out, 64)
	markdownhtml.DefaultWriter.Write(w, source)
	_ = w.Flush() // a Builder does not fail
	return html.UnescapeString(out.String())
}

// Link returns a span that shows a URL, and leads there if it is of the web.
func Link(url string) Span {
	if !webLink.MatchString(url) {
		return Span{Text: safe.Text(url)}
	}
	return Span{Text: url, Link: url}
}
