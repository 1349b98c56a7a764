package pdf

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/font/opentype"
)

// A glyph is a shape, and the text that a reader gets by copying it.
type glyph struct {
	face *font.Face
	id   font.GID
	text string
}

// em is the height of a glyph's square, in the units of an embedded font.
const em = 1000

func (g glyph) width() float64 {
	return math.Round(float64(g.face.HorizontalAdvance(g.id)) * em / float64(g.face.Upem()))
}

// A code is a glyph's place among the embedded fonts.
type code struct {
	font  int
	char  string // in hexadecimal
	width float64
}

// glyphs gathers those that a document uses. A built-in font is embedded as it
// is. The machine's fonts are large and of many kinds, so their glyphs go into
// Type 3 fonts, which hold up to 256 plain outlines each.
type glyphs struct {
	builtIn []*font.Face
	codes   map[glyph]code
	filling map[*font.Face]int
	fonts   [][]glyph
}

func (gs *glyphs) code(g glyph) code {
	if c, ok := gs.codes[g]; ok {
		return c
	}
	digits := 2
	if slices.Contains(gs.builtIn, g.face) {
		digits = 4
	}
	n, ok := gs.filling[g.face]
	if !ok || len(gs.fonts[n]) == 1<<(4*digits) {
		n, gs.fonts = len(gs.fonts), append(gs.fonts, nil)
		gs.filling[g.face] = n
	}
	gs.codes[g] = code{n, fmt.Sprintf("%0*x", digits, len(gs.fonts[n])), g.width()}
	gs.fonts[n] = append(gs.fonts[n], g)
	return gs.codes[g]
}

// embed writes the fonts, and returns their entries for a page's resources.
func (gs *glyphs) embed(f *file) string {
	var entries strings.Builder
	for n, members := range gs.fonts {
		var texts, widths bytes.Buffer
		digits := len(gs.codes[members[0]].char)
		fmt.Fprintf(&texts, "/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName /Texts def /CMapType 2 def\n1 begincodespacerange <%s> <%s> endcodespacerange\n",
			strings.Repeat("0", digits), strings.Repeat("f", digits))
		for _, g := range members {
			fmt.Fprintf(&widths, "%.0f ", g.width())
			fmt.Fprintf(&texts, "1 beginbfchar <%s> <%s> endbfchar\n", gs.codes[g].char, hex16(g.text))
		}
		texts.WriteString("endcmap CMapName currentdict /CMap defineresource pop end end")
		var shapes string
		if i := slices.Index(gs.builtIn, members[0].face); i >= 0 {
			shapes = trueType(f, cut(i), members, widths.String())
		} else {
			shapes = type3(f, members, widths.String())
		}
		fmt.Fprintf(&entries, "/F%d %s", n, f.add("<</Type/Font%s/ToUnicode %s>>", shapes, f.stream("", texts.Bytes())))
	}
	return entries.String()
}

const fontBox = "/FontBBox[-1000 -400 2000 1100]"

func trueType(f *file, c cut, members []glyph, widths string) string {
	var ids []byte
	for _, g := range members {
		ids = binary.BigEndian.AppendUint16(ids, uint16(g.id))
	}
	name := [...]string{"GoRegular", "Go-Bold", "Go-Italic", "GoMono", "GoMono-Bold"}[c]
	descriptor := f.add("<</Type/FontDescriptor/FontName/%s/Flags 4%s/ItalicAngle 0/Ascent 945/Descent -211/CapHeight 723/StemV 80/FontFile2 %s>>",
		name, fontBox, f.stream(fmt.Sprint("/Length1 ", len(builtInFiles[c])), builtInFiles[c]))
	return fmt.Sprintf("/Subtype/Type0/BaseFont/%s/Encoding/Identity-H/DescendantFonts[%s]", name, f.add(
		"<</Type/Font/Subtype/CIDFontType2/BaseFont/%s/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>/FontDescriptor %s/W[0[%s]]/CIDToGIDMap %s>>",
		name, descriptor, widths, f.stream("", ids)))
}

func type3(f *file, members []glyph, widths string) string {
	var names, procedures strings.Builder
	for char, g := range members {
		fmt.Fprintf(&names, "/g%d", char)
		fmt.Fprintf(&procedures, "/g%d %s", char, f.stream("", g.outline()))
	}
	return fmt.Sprintf("/Subtype/Type3%s/FontMatrix[.001 0 0 .001 0 0]/FirstChar 0/LastChar %d/Widths[%s]/Encoding<</Differences[0%s]>>/CharProcs<<%s>>",
		fontBox, len(members)-1, widths, &names, &procedures)
}

func (g glyph) outline() []byte {
	outline, _ := g.face.GlyphDataOutline(g.id) // a space has none
	scale := em / float32(g.face.Upem())
	var (
		path          bytes.Buffer
		at, low, high opentype.SegmentPoint
	)
	through := func(operator string, points ...opentype.SegmentPoint) {
		for _, at = range points {
			fmt.Fprintf(&path, "%.1f %.1f ", at.X*scale, at.Y*scale)
			low.X, low.Y, high.X, high.Y = min(low.X, at.X), min(low.Y, at.Y), max(high.X, at.X), max(high.Y, at.Y)
		}
		path.WriteString(operator)
	}
	towards := func(from, to opentype.SegmentPoint) opentype.SegmentPoint {
		return opentype.SegmentPoint{X: from.X + (to.X-from.X)*2/3, Y: from.Y + (to.Y-from.Y)*2/3}
	}
	for _, s := range outline.Segments {
		switch s.Op {
		case opentype.SegmentOpMoveTo:
			through("m\n", s.Args[0])
		case opentype.SegmentOpLineTo:
			through("l\n", s.Args[0])
		case opentype.SegmentOpQuadTo:
			through("c\n", towards(at, s.Args[0]), towards(s.Args[1], s.Args[0]), s.Args[1])
		case opentype.SegmentOpCubeTo:
			through("c\n", s.Args[:]...)
		}
	}
	if path.Len() > 0 {
		path.WriteString("f")
	}
	return fmt.Appendf(nil, "%.0f 0 %.0f %.0f %.0f %.0f d1\n%s", g.width(), low.X*scale-1, low.Y*scale-1, high.X*scale+1, high.Y*scale+1, &path)
}
