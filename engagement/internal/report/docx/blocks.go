package docx

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"engage/engagement/internal/report/document"
)

func escape(s string) string { return html.EscapeString(s) }

// field is one that the reader's program works out. A stale one is worked out when the file is opened.
func field(instruction string, stale bool) string {
	return fmt.Sprintf(`<w:r><w:fldChar w:fldCharType="begin" w:dirty="%t"/></w:r><w:r><w:instrText xml:space="preserve"> %s </w:instrText></w:r>`+
		`<w:r><w:fldChar w:fldCharType="separate"/></w:r><w:r><w:t>–</w:t></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>`, stale, instruction)
}

// bookmark names an anchor as Word allows. With the underscore it is hidden from a writer's list.
func bookmark(id string) string { return "_" + strings.ReplaceAll(id, "-", "_") }

var breaks = strings.NewReplacer("\n", `</w:t><w:br/><w:t xml:space="preserve">`, "\t", "    ")

func run(text, properties string) string {
	if document.RightToLeft(text) {
		properties += `<w:rtl/>`
	}
	return `<w:r><w:rPr>` + properties + `</w:rPr><w:t xml:space="preserve">` + breaks.Replace(escape(text)) + `</w:t></w:r>`
}

func (w *writer) runs(line document.Line) string {
	var out strings.Builder
	for _, s := range line {
		var properties string
		switch s.Look {
		case document.Code:
			properties = monoFont + `<w:noProof/>`
		case document.Strong:
			properties = bold
		case document.Emphasis:
			properties = `<w:i/><w:iCs/>`
		case document.Muted:
			properties = colour(document.Grey)
		case document.Tag:
			tone, tint := document.Tone(s.Class)
			s.Text, properties = strings.ReplaceAll(" "+s.Text+" ", " ", "\u00a0"), bold+`<w:caps/>`+colour(tone)+size(14)+shade(tint)
		}
		switch anchor, inside := strings.CutPrefix(s.Link, "#"); {
		case inside:
			fmt.Fprintf(&out, `<w:hyperlink w:anchor="%s">%s</w:hyperlink>`, bookmark(anchor), run(s.Text, properties))
		case s.Link != "":
			fmt.Fprintf(&out, `<w:hyperlink xmlns:r="%s" r:id="%s">%s</w:hyperlink>`, relations, w.relate("hyperlink", s.Link, "TargetMode", "External"), run(s.Text, colour(document.Accent)))
		default:
			out.WriteString(run(s.Text, properties))
		}
	}
	return out.String()
}

// A look is what a paragraph has beyond its style. The format fixes the order of the properties.
type look struct {
	keep, newPage, rightToLeft bool
	frame, layout              string
}

func (w *writer) paragraph(style string, l look, runs string) string {
	flag := func(set bool, xml string) string { return map[bool]string{true: xml}[set] }
	return `<w:p><w:pPr><w:pStyle w:val="` + escape(w.styles[style]) + `"/>` + flag(l.keep, keepNext) + flag(l.newPage, `<w:pageBreakBefore/>`) +
		l.frame + flag(l.rightToLeft, `<w:bidi/>`) + l.layout + `</w:pPr>` + runs + `</w:p>`
}

func (w *writer) mark(id, runs string) string {
	if id == "" || w.marked[id] {
		return runs
	}
	w.marked[id] = true
	return fmt.Sprintf(`<w:bookmarkStart w:id="%d" w:name="%s"/>%s<w:bookmarkEnd w:id="%[1]d"/>`, w.number(), bookmark(id), runs)
}

// blocks returns blocks for a column so many twentieths of a point wide. It ends with a paragraph, as a cell must.
func (w *writer) blocks(blocks []document.Block, width int) string {
	w.entries = append(w.entries, document.Contents(blocks)...)
	var out strings.Builder
	for _, b := range blocks {
		out.WriteString(w.block(b, width))
	}
	return out.String()
}

func (w *writer) block(b document.Block, width int) string {
	style, l := textStyle, look{keep: b.Leads(), newPage: b.Is("new-page")}
	l.rightToLeft = len(b.Text) > 0 && b.Text[0].Look != document.Code && document.RightToLeft(b.Text.String())
	tone, tint := document.Tone(b.Class)
	switch b.Kind {
	case document.Chapter:
		style = chapterStyle
	case document.Heading:
		if style = headingStyle; b.Is("issue") {
			l.frame, l.layout = bar(tone)+shade(document.Wash), inset
		}
	case document.Subheading:
		style = subheadingStyle
	case document.Item:
		l.layout = fmt.Sprintf(`<w:ind w:left="%d" w:hanging="360"/>`, 440+360*b.Depth)
		return w.paragraph(itemStyle, l, run(b.Marker, "")+`<w:r><w:tab/></w:r>`+w.runs(b.Text))
	case document.Facts, document.Table:
		return w.table(b, width)
	case document.Tiles:
		return w.tiles(b, width)
	case document.Pre, document.Drawing:
		if b.Pre == "" {
			return ""
		}
		if strings.Count(b.Pre, "\n") < 10 {
			l.frame = `<w:keepLines/>`
		}
		return w.paragraph(codeStyle, l, run(b.Pre, ""))
	case document.Figure:
		return w.picture(b, width) + w.paragraph(captionStyle, l, w.runs(b.Text))
	case document.Paragraph:
		switch {
		case b.Is("verdict"):
			style, l.frame = calloutStyle, `<w:pBdr>`+border("top", 4, 4, tint)+border("left", 24, 6, tone)+border("bottom", 4, 4, tint)+`</w:pBdr>`+shade(tint)
		case b.Is("quote"):
			style = quoteStyle
		case b.Is("aside"):
			style = noteStyle
		case b.Is("place"):
			l.layout = spacing(60, 30)
		}
	}
	return w.paragraph(style, l, w.mark(b.ID, w.runs(b.Text)))
}

// A cell is a table cell's properties after its width, and its paragraphs.
type cell struct{ properties, content string }

func grid(shares []float64, width int, properties string, rows [][]cell, head bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, `<w:tbl><w:tblPr><w:tblW w:w="%d" w:type="dxa"/>%s<w:tblLayout w:type="fixed"/>`+
		`<w:tblCellMar><w:left w:w="0" w:type="dxa"/><w:right w:w="110" w:type="dxa"/></w:tblCellMar></w:tblPr><w:tblGrid>`, width, properties)
	for _, share := range shares {
		fmt.Fprintf(&out, `<w:gridCol w:w="%.0f"/>`, share*float64(width))
	}
	out.WriteString(`</w:tblGrid>`)
	for i, row := range rows {
		out.WriteString(`<w:tr><w:trPr>`)
		// A row that is kept whole loses what does not fit a page.
		if !slices.ContainsFunc(row, func(c cell) bool { return len(c.content) > 1200 }) {
			out.WriteString(`<w:cantSplit/>`)
		}
		if head && i == 0 {
			out.WriteString(`<w:tblHeader/>`)
		}
		out.WriteString(`</w:trPr>`)
		for j, c := range row {
			fmt.Fprintf(&out, `<w:tc><w:tcPr><w:tcW w:w="%.0f" w:type="dxa"/>%s</w:tcPr>%s</w:tc>`, shares[j]*float64(width), c.properties, c.content)
		}
		out.WriteString(`</w:tr>`)
	}
	return out.String() + `</w:tbl><w:p><w:pPr><w:spacing w:before="0" w:after="0" w:line="140" w:lineRule="exact"/></w:pPr></w:p>`
}

func (w *writer) table(b document.Block, width int) string {
	var rows [][]cell
	style, lines := factStyle, ""
	if b.Kind == document.Table {
		style, lines = cellStyle, `<w:tblBorders>`+border("bottom", 4, 0, document.Rule)+border("insideH", 4, 0, document.Rule)+`</w:tblBorders>`
		var head []cell
		for _, name := range b.Head {
			head = append(head, cell{`<w:tcBorders>` + border("bottom", 6, 0, document.Ink) + `</w:tcBorders>`, w.paragraph(headStyle, look{}, run(name, ""))})
		}
		rows = append(rows, head)
	}
	for n, row := range b.Rows {
		var cells []cell
		together := look{keep: (b.Kind == document.Facts || b.Is("short")) && n < len(b.Rows)-1}
		for i, text := range row {
			if b.Kind == document.Facts && i == 0 {
				text = document.Line{{Text: text.String(), Look: document.Muted}}
			}
			cells = append(cells, cell{content: w.paragraph(style, together, w.runs(text))})
		}
		rows = append(rows, cells)
	}
	if len(rows) == 0 {
		return ""
	}
	return grid(b.Shares(), width, lines, rows, b.Kind == document.Table)
}

func (w *writer) tiles(b document.Block, width int) string {
	var row []cell
	for i, count := range b.Text {
		tone, tint := document.Tone(count.Class)
		centred := func(before, after int) look { return look{layout: spacing(before, after) + `<w:jc w:val="center"/>`} }
		row = append(row, cell{`<w:tcBorders>` + border("top", 16, 0, tone) + `</w:tcBorders>` + shade(tint),
			w.paragraph(cellStyle, centred(100, 0), run(count.Text, bold+colour(tone)+size(38))) + w.paragraph(cellStyle, centred(0, 100), run(b.Head[i], bold+`<w:caps/>`+colour(tone)))})
	}
	return grid(slices.Repeat([]float64{1 / float64(len(row))}, len(row)), width, `<w:tblBorders>`+border("insideV", 48, 0, "FFFFFF")+`</w:tblBorders>`, [][]cell{row}, false)
}

func (w *writer) picture(b document.Block, width int) string {
	const drawing, unitsInPoint = "http://schemas.openxmlformats.org/drawingml/2006/", 12700
	id, ok := w.pictures[b.Picture]
	if !ok {
		name := fmt.Sprintf("media/%s-%d.%s", w.unique, len(w.pictures)+1, b.Picture.Format)
		w.put(w.beside(name), b.Picture.File)
		w.types.AddChild(element("Override", "PartName", "/"+w.beside(name), "ContentType", "image/"+b.Picture.Format))
		id = w.relate("image", name)
		w.pictures[b.Picture] = id
	}
	x, y := b.Picture.Fit(float64(width)/20-2, float64(w.height)/20*0.7)
	extent := fmt.Sprintf(`cx="%.0f" cy="%.0f"`, x*unitsInPoint, y*unitsInPoint)
	return w.paragraph(textStyle, look{keep: true, layout: `<w:spacing w:before="120" w:after="0" w:line="240" w:lineRule="auto"/>`}, fmt.Sprintf(
		`<w:r><w:drawing><wp:inline distT="0" distB="0" distL="0" distR="0" xmlns:wp="%[1]swordprocessingDrawing" xmlns:a="%[1]smain" xmlns:pic="%[1]spicture" xmlns:r="%[2]s">`+
			`<wp:extent %[3]s/><wp:docPr id="%[4]d" name="Picture %[4]d" descr="%[5]s"/><a:graphic><a:graphicData uri="%[1]spicture"><pic:pic>`+
			`<pic:nvPicPr><pic:cNvPr id="%[4]d" name="Picture %[4]d"/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill><a:blip r:embed="%[6]s"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill>`+
			`<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext %[3]s/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom><a:ln w="6350"><a:solidFill><a:srgbClr val="%[7]s"/></a:solidFill></a:ln></pic:spPr>`+
			`</pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>`,
		drawing, relations, extent, w.number(), escape(b.Text.String()), id, document.Rule))
}

// contents lists the headings. Only the reader's program knows their pages.
func (w *writer) contents(width int) string {
	var out strings.Builder
	for _, b := range w.entries {
		style := map[bool]string{true: contents1Style, false: contents2Style}[b.Kind == document.Chapter]
		out.WriteString(w.paragraph(style, look{frame: fmt.Sprintf(`<w:tabs><w:tab w:val="right" w:leader="dot" w:pos="%d"/></w:tabs>`, width)},
			w.runs(b.Text)+`<w:r><w:tab/></w:r>`+field("PAGEREF "+bookmark(b.ID)+` \h`, true)))
	}
	return out.String()
}
