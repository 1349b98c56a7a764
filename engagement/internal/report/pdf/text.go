package pdf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-text/typesetting/di"
	"github.com/go-text/typesetting/shaping"
	"golang.org/x/image/math/fixed"

	"engage/engagement/internal/report/document"
)

// A style is the type of a paragraph, which its spans' looks then vary.
type style struct {
	size   float64
	cut    cut
	colour document.Colour
	// align is 0 for the left, 0.5 for the middle and 1 for the right.
	align float64
}

func (s style) leading() float64 { return s.size * 1.42 }

func (s style) of(span document.Span) style {
	switch span.Look {
	case document.Code:
		s.size, s.cut = s.size*0.92, map[bool]cut{false: mono, true: monoBold}[s.cut == bold]
	case document.Strong:
		s.cut = bold
	case document.Emphasis:
		s.cut = italic
	case document.Muted:
		s.colour = document.Grey
	case document.Tag:
		s.size, s.cut = min(s.size*0.8, 8), bold
		s.colour, _ = document.Tone(span.Class)
	}
	if span.Link != "" {
		s.colour = document.Accent
	}
	return s
}

// The shaper rounds sizes to whole units, so it is given twentieths of a point.
const unitsInPoint = 20

func units(points float64) fixed.Int26_6 { return fixed.I(int(math.Round(points * unitsInPoint))) }
func points(u fixed.Int26_6) float64     { return float64(u) / 64 / unitsInPoint }

// maxCluster bounds the text that a glyph is copied as. Readers refuse more, and only a heap of accents has it.
const maxCluster = 16

// A typesetter shapes text, and breaks it into lines.
type typesetter struct {
	fonts     *fonts
	glyphs    glyphs
	segmenter shaping.Segmenter
	shaper    shaping.HarfbuzzShaper
	wrapper   shaping.LineWrapper
}

// lines sets text between x and x+width, with a strip for each line.
func (t *typesetter) lines(text document.Line, s style, x, width float64) (strips []strip) {
	var paragraph document.Line
	for _, span := range text {
		if span.Look == document.Tag {
			span.Text = strings.ReplaceAll(" "+strings.ToUpper(span.Text)+" ", " ", "\u00a0")
		}
		for i, part := range strings.Split(strings.ReplaceAll(span.Text, "\t", "    "), "\n") {
			if i > 0 {
				strips, paragraph = append(strips, t.paragraph(paragraph, s, x, width)...), nil
			}
			if span.Text = part; part != "" {
				paragraph = append(paragraph, span)
			}
		}
	}
	return append(strips, t.paragraph(paragraph, s, x, width)...)
}

func (t *typesetter) paragraph(spans document.Line, s style, x, width float64) (strips []strip) {
	if len(spans) == 0 {
		return []strip{{height: s.leading()}}
	}
	direction := di.DirectionLTR
	if s.cut != mono && spans[0].Look != document.Code && document.RightToLeft(spans.String()) {
		direction, s.align = di.DirectionRTL, 1-s.align
	}
	var (
		runes []rune
		ends  []int
		runs  []shaping.Output
	)
	// Each span is ordered by itself, so that a target's text cannot move its neighbours.
	for _, span := range spans {
		look := s.of(span)
		t.fonts.cut = look.cut
		own, start := t.fonts.spell(span.Text), len(runes)
		runes = append(runes, own...)
		ends = append(ends, len(runes))
		for _, input := range t.segmenter.Split(shaping.Input{Text: runes, RunStart: start, RunEnd: len(runes), Direction: direction, Size: units(look.size)}, t.fonts) {
			runs = append(runs, t.shaper.Shape(input))
		}
	}
	wrapped, _ := t.wrapper.WrapParagraphF(shaping.WrapConfig{Direction: direction}, units(max(width, 2*s.size)), runes, shaping.NewSliceIterator(runs))
	for _, line := range wrapped {
		slices.SortFunc(line, func(a, b shaping.Output) int { return cmp.Compare(a.VisualIndex, b.VisualIndex) })
		spare := width
		for _, run := range line {
			spare -= points(run.Advance)
		}
		out, pen := strip{height: s.leading()}, x+spare*s.align
		for _, run := range line {
			i, _ := slices.BinarySearch(ends, run.Runes.Offset+1)
			t.draw(&out, run, runes, spans[i], s, pen)
			pen += points(run.Advance)
		}
		strips = append(strips, out)
	}
	return strips
}

func (t *typesetter) draw(out *strip, run shaping.Output, runes []rune, span document.Span, base style, pen float64) {
	s, baseline, width := base.of(span), base.size*1.05, points(run.Advance)
	if span.Look == document.Tag {
		_, tint := document.Tone(span.Class)
		baseline -= (base.size - s.size) * 0.3
		out.box(pen, baseline-s.size*1.05, width, s.size*1.4, tint)
	}
	if span.Link != "" {
		out.links = append(out.links, link{pen, width, span.Link})
	}
	ink := fmt.Appendf(out.ink, "BT %s rg", rgb(s.colour))
	font, next, open := -1, math.Inf(1), false
	end := func() {
		if open {
			ink, open = append(ink, ">Tj"...), false
		}
	}
	for i, g := range run.Glyphs {
		text := ""
		if i == 0 || g.TextIndex() != run.Glyphs[i-1].TextIndex() {
			text = strings.ReplaceAll(string(runes[g.TextIndex():g.TextIndex()+min(g.RunesCount(), maxCluster)]), "\u00a0", " ")
		}
		c, x := t.glyphs.code(glyph{run.Face, g.GlyphID, text}), pen+points(g.XOffset)
		if c.font != font {
			end()
			ink, font = fmt.Appendf(ink, "/F%d %.2f Tf", c.font, points(run.Size)), c.font
		}
		if math.Abs(x-next) > 0.1 || g.YOffset != 0 {
			end()
			ink, next = fmt.Appendf(ink, " 1 0 0 1 %.2f %.2f Tm", x, points(g.YOffset)-baseline), x
		}
		if !open {
			ink, open = append(ink, '<'), true
		}
		ink = append(ink, c.char...)
		pen, next = pen+points(g.Advance), next+c.width*points(run.Size)/em
		if g.YOffset != 0 {
			next = math.Inf(1)
		}
	}
	end()
	ink = append(ink, " ET\n"...)
	out.ink = ink
}

func rgb(c document.Colour) string {
	n, _ := strconv.ParseUint(string(c), 16, 24) // one of the document's constants
	return fmt.Sprintf("%.3f %.3f %.3f", float64(n>>16)/255, float64(n>>8&255)/255, float64(n&255)/255)
}
