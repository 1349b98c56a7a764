// Package markup reads the Markdown that people write: CommonMark, with tables.
// A write-up quotes targets, so HTML in it is text, a picture is never fetched,
// and a link leads only to an http or https URL.
package markup

import (
	"bytes"
	"net/url"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"engage/internal/safe"
)

// dialect has goldmark's own parsers, less the two for HTML.
var dialect = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListParser(), 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewBlockquoteParser(), 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)),
	goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
)

// Parse returns the tree of a text, and the source that its segments point into.
// It holds no HTML and no image, and each Link and AutoLink is to a web URL.
func Parse(markdown string) (ast.Node, []byte) {
	source := []byte(safe.Text(markdown))
	tree := dialect.Parser().Parse(text.NewReader(source))
	disarm(tree, source)
	return tree, source
}

// disarm turns images, and links to anything but the web, back into text.
func disarm(parent ast.Node, source []byte) {
	for n := parent.FirstChild(); n != nil; {
		next := n.NextSibling()
		disarm(n, source)
		switch n := n.(type) {
		case *ast.Image:
			spellOut(n, "![", "]("+string(n.Destination)+")")
		case *ast.Link:
			if !isWeb(n.Destination) {
				spellOut(n, "[", "]("+string(n.Destination)+")")
			}
		case *ast.AutoLink:
			if !isWeb(n.URL(source)) {
				spellOut(n, "<"+string(n.Label(source)), ">")
			}
		}
		n = next
	}
}

// spellOut replaces a node by its children, between two texts.
func spellOut(n ast.Node, before, after string) {
	parent := n.Parent()
	parent.InsertBefore(parent, n, ast.NewString([]byte(before)))
	for n.HasChildren() {
		parent.InsertBefore(parent, n, n.FirstChild())
	}
	parent.ReplaceChild(parent, n, ast.NewString([]byte(after)))
}

func isWeb(destination []byte) bool {
	u, err := url.Parse(string(destination))
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// HTML renders a text for the inside of a page. Its headings are h4 and lower.
func HTML(markdown string) string {
	tree, source := Parse(markdown)
	_ = ast.Walk(tree, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // this walker never fails
		if h, ok := n.(*ast.Heading); ok && entering {
			h.Level = min(h.Level+3, 6)
		}
		return ast.WalkContinue, nil
	})
	var out bytes.Buffer
	_ = dialect.Renderer().Render(&out, source, tree) // a buffer takes all
	return out.String()
}
