package pdf

import (
	"fmt"
	"slices"
	"strings"

	"engage/engagement/internal/report/document"
)

var (
	bodyStyle  = style{size: 9.5, colour: document.Ink}
	smallStyle = style{size: 8.3, colour: document.Grey}
	cellStyle  = style{size: 8.3, colour: document.Ink}
	preStyle   = style{size: 7.6, cut: mono, colour: document.Ink}
)

// A layout turns blocks into strips.
type layout struct {
	typesetter
	pictures []*document.Picture
}

func (l *layout) across(text document.Line, s style) []strip { return l.lines(text, s, 0, textWidth) }

func rule(thickness float64, c document.Colour) strip {
	s := strip{height: thickness}
	s.box(0, 0, textWidth, thickness, c)
	return s
}

// panel puts strips on a coloured ground, with a bar at its left.
func panel(strips []strip, padding float64, bar, ground document.Colour) []strip {
	strips = slices.Concat([]strip{{height: padding}}, strips, []strip{{height: padding}})
	for i := range strips {
		// Each reaches a little into the one above, or a reader would show seams.
		strips[i].box(0, -0.4, 3, strips[i].height+0.4, bar)
		strips[i].box(0, -0.4, textWidth, strips[i].height+0.4, ground)
	}
	return together(strips, 7)
}

func (l *layout) block(b document.Block) []strip {
	before, strips, after := l.parts(b)
	if len(strips) == 0 {
		return nil
	}
	strips[0].anchor = b.ID
	strips = slices.Concat([]strip{gap(before)}, strips, []strip{gap(after)})
	strips[0].keep, strips[0].newPage = true, b.Is("new-page")
	if b.Leads() {
		return leading(strips)
	}
	return strips
}

// parts returns a block's strips, and the space before and after them.
func (l *layout) parts(b document.Block) (before float64, strips []strip, after float64) {
	tone, tint := document.Tone(b.Class)
	switch b.Kind {
	case document.Chapter:
		return 20, append(l.across(b.Text, style{size: 16, cut: bold, colour: document.Accent}), strip{height: 2}, rule(0.7, document.Rule)), 7
	case document.Heading:
		s := style{size: 11.5, cut: bold, colour: document.Ink}
		if b.Is("issue") {
			return 18, panel(l.lines(b.Text, s, 10, textWidth-16), 4, tone, document.Wash), 5
		}
		return 11, l.across(b.Text, s), 2
	case document.Subheading:
		return 6, l.across(b.Text, style{size: 9.8, cut: bold, colour: document.Accent}), 1
	case document.Item:
		x, marker := 4+float64(b.Depth)*18, document.Plain(b.Marker)
		if document.RightToLeft(b.Text.String()) {
			return 0, together(beside(l.lines(marker, style{size: bodyStyle.size, colour: document.Ink, align: 1}, 0, textWidth-x), l.lines(b.Text, bodyStyle, 0, textWidth-x-18)), 2), 2.5
		}
		return 0, together(beside(l.lines(marker, bodyStyle, x, 80), l.lines(b.Text, bodyStyle, x+18, textWidth-x-18)), 2), 2.5
	case document.Facts, document.Table:
		return 2, l.table(b), 7
	case document.Tiles:
		return 4, l.tiles(b), 9
	case document.Pre, document.Drawing:
		if b.Pre != "" {
			return 2, panel(l.lines(document.Plain(b.Pre), preStyle, 9, textWidth-14), 4, document.Rule, document.Wash), 6
		}
	case document.Figure:
		return 5, l.figure(b), 7
	case document.Paragraph:
		switch {
		case b.Is("verdict"):
			return 3, panel(l.lines(b.Text, bodyStyle, 11, textWidth-19), 5, tone, tint), 7
		case b.Is("quote"):
			return 2, panel(l.lines(b.Text, bodyStyle, 11, textWidth-19), 1, document.Rule, "FFFFFF"), 6
		case b.Is("aside"):
			return 0, together(l.across(b.Text, smallStyle), 2), 3
		case b.Is("place"):
			return 3, l.across(b.Text, style{size: bodyStyle.size, cut: bold, colour: document.Ink}), 1
		}
		return 1, together(l.across(b.Text, bodyStyle), 2), 4.5
	}
	return 0, nil, 0
}

func (l *layout) table(b document.Block) (strips []strip) {
	shares := b.Shares()
	row := func(cells []document.Line, first, rest style, padding float64, below strip) []strip {
		columns, x, s := make([][]strip, len(cells)), 0.0, first
		for i, cell := range cells {
			columns[i] = l.lines(cell, s, x, shares[i]*textWidth-7)
			x, s = x+shares[i]*textWidth, rest
		}
		return together(slices.Concat([]strip{{height: padding}}, beside(columns...), []strip{{height: padding}, below}), 7)
	}
	if b.Kind == document.Facts {
		for _, cells := range b.Rows {
			strips = append(strips, row(cells, style{size: 9, colour: document.Grey}, style{size: 9, colour: document.Ink}, 1, strip{})...)
		}
		return strips
	}
	var names []document.Line
	for _, name := range b.Head {
		names = append(names, document.Plain(name))
	}
	headStyle := style{size: 7.8, cut: bold, colour: document.Grey}
	head := leading(row(names, headStyle, headStyle, 2.5, rule(0.7, document.Ink)))
	strips = slices.Clone(head)
	for _, cells := range b.Rows {
		for _, s := range row(cells, cellStyle, cellStyle, 3, rule(0.4, document.Rule)) {
			s.head = head
			strips = append(strips, s)
		}
	}
	return strips
}

func (l *layout) tiles(b document.Block) []strip {
	const between = 7
	width := (textWidth+between)/float64(len(b.Head)) - between
	var columns [][]strip
	for i, count := range b.Text {
		x := float64(i) * (width + between)
		tone, tint := document.Tone(count.Class)
		column := slices.Concat([]strip{{height: 5}},
			l.lines(document.Plain(count.Text), style{size: 19, cut: bold, colour: tone, align: 0.5}, x, width),
			l.lines(document.Plain(strings.ToUpper(b.Head[i])), style{size: 7.5, cut: bold, colour: tone, align: 0.5}, x, width), []strip{{height: 6}})
		column[0].box(x, 0, width, 2, tone)
		for j := range column {
			column[j].box(x, 0, width, column[j].height+0.4, tint)
		}
		columns = append(columns, column)
	}
	return together(beside(columns...), 4)
}

func (l *layout) figure(b document.Block) []strip {
	w, h := b.Picture.Fit(textWidth, textHeight*0.7)
	picture := strip{height: h + 4, keep: true}
	picture.ink = fmt.Appendf(nil, "q %.2f 0 0 %.2f 0 %.2f cm/P%d Do Q %s RG 0.5 w 0 %.2[3]f %.2[1]f %.2[2]f re S\n", max(w, 0.1), max(h, 0.1), -h, len(l.pictures), rgb(document.Rule))
	l.pictures = append(l.pictures, b.Picture)
	return append([]strip{picture}, together(l.across(b.Text, smallStyle), 2)...)
}
