package attacktree

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"regexp"
	"strings"
)

// The drawing's measures, in pixels but for svgColumns.
const (
	svgColumns = 44
	fontSize   = 12
	charWidth  = 7.3 // of a monospace font at fontSize, rounded up
	rowHeight  = 17
	padding    = 10
	markWidth  = 5
	gapX       = 32
	gapY       = 12
	margin     = 4
	portY      = padding + rowHeight/2 // where edges meet a card
)

// These colours show on white and on near-black. They mark and outline; text
// is always the page's own colour, and says the same in words.
const keptColour = "#2a9d5c"

var severityColours = map[string]string{
	"info": "#8b949e", "low": "#3b8eea", "medium": "#c99700", "high": "#e8690b", "critical": "#e5384f",
}

// A card is a node's place in the drawing.
type card struct {
	rows       []row
	x, y, w, h int
}

// layout puts each depth in a column, and each node level with its first child.
func (t *Tree) layout() (cards []card, width, height int) {
	cards = make([]card, len(t.entries))
	var widths []int
	for i, e := range t.entries {
		c := &cards[i]
		c.rows = e.rows()
		c.h = len(c.rows)*rowHeight + 2*padding
		if e.depth == len(widths) {
			widths = append(widths, 0)
		}
		for _, r := range c.rows {
			widths[e.depth] = max(widths[e.depth], int(float64(columnsOf(r.fit(svgColumns)))*charWidth)+2*padding+markWidth)
		}
	}
	height = margin - gapY
	for i, e := range t.entries {
		c := &cards[i]
		c.x, c.y, c.w = margin, height+gapY, widths[e.depth]
		if e.parent >= 0 {
			parent := cards[e.parent]
			if c.x = parent.x + parent.w + gapX; i == e.parent+1 {
				c.y = parent.y
			}
		}
		width, height = max(width, c.x+c.w), max(height, c.y+c.h)
	}
	return cards, width + margin, max(height, 0) + margin
}

// safeLink admits a path, a query, a fragment or a web URL, and so no script.
var safeLink = regexp.MustCompile(`^(?:https?://|/[\w?#]|[?#])[!-~]*$`)

// WriteSVG draws the tree as one <svg> element, which is also a whole file.
//
// It has no style, script or id, so a page under a strict content security
// policy can embed it. It is drawn in currentColor on no background, which
// suits light and dark pages, and a stylesheet can restyle it by the classes
// that start with "tree-".
//
// If link is not nil, each node links to what it returns: a path from the root,
// a query, a fragment or an http(s) URL. Anything else gives no link.
func (t *Tree) WriteSVG(w io.Writer, link func(Node) string) error {
	out := bufio.NewWriter(w)
	cards, width, height := t.layout()
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" class="tree-drawing" role="group" aria-label="Attack tree" `+
		`width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="ui-monospace, Menlo, Consolas, monospace" `+
		`font-size="%[3]d" fill="currentColor">`+"\n", width, height, fontSize)
	for i, e := range t.entries {
		if e.parent >= 0 {
			from, to := cards[e.parent], cards[i]
			fmt.Fprintf(out, `<path class="tree-edge" d="M%d %dH%dV%dH%d" fill="none" stroke="%s" stroke-width="1.5"/>`+"\n",
				from.x+from.w, from.y+portY, to.x-gapX/2, to.y+portY, to.x, severityColours["info"])
		}
	}
	for i, e := range t.entries {
		drawing := drawCard(e.Node, cards[i])
		if link != nil {
			if href := link(e.Node); safeLink.MatchString(href) {
				drawing = `<a href="` + html.EscapeString(href) + `">` + drawing + "</a>"
			}
		}
		fmt.Fprintln(out, drawing)
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}

func drawCard(n Node, c card) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<g class="tree-node tree-%s tree-%s" transform="translate(%d %d)"><title>`,
		n.Kind, strings.ReplaceAll(string(n.Outcome), "_", "-"), c.x, c.y)
	for _, r := range c.rows {
		fmt.Fprintln(&b, html.EscapeString(r.fit(4*textColumns)))
	}
	radius, paint := 3, `fill-opacity="0.04" stroke="currentColor" stroke-opacity="0.45"`
	if n.Kind == Snapshot {
		radius = 16
	}
	switch n.Outcome {
	case Kept:
		paint = `fill="` + keptColour + `" fill-opacity="0.1" stroke="` + keptColour + `" stroke-width="2"`
	case DeadEnd:
		paint = `fill-opacity="0" stroke="currentColor" stroke-opacity="0.45" stroke-dasharray="4 3"`
	}
	fmt.Fprintf(&b, `</title><rect class="tree-box" width="%d" height="%d" rx="%d" %s/>`, c.w, c.h, radius, paint)
	// An inner <svg> clips, so no glyph, however wide, covers another node.
	fmt.Fprintf(&b, `<svg width="%d" height="%d">`, c.w, c.h)
	for i, r := range c.rows {
		y, look := padding+i*rowHeight, ""
		if colour, isFinding := severityColours[r.class]; isFinding {
			fmt.Fprintf(&b, `<rect class="tree-mark tree-%s" x="%d" y="%d" width="3" height="%d" fill="%s"/>`,
				r.class, markWidth+1, y+2, rowHeight-4, colour)
		}
		switch r.class {
		case "name":
			look = ` font-weight="bold"`
		case "standing", "note", "more":
			look = ` fill-opacity="0.72"`
		}
		fmt.Fprintf(&b, `<text class="tree-%s" x="%d" y="%d"%s>%s</text>`,
			r.class, padding+markWidth/2, y+fontSize+1, look, html.EscapeString(r.fit(svgColumns)))
	}
	return b.String() + "</svg></g>"
}
