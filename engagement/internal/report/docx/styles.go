package docx

import (
	"fmt"
	"strings"
	"time"

	"github.com/beevik/etree"

	"engage/engagement/internal/report/document"
)

// The names of the styles that a report uses. A template's own of the same name win.
const (
	chapterStyle    = "heading 1"
	headingStyle    = "heading 2"
	subheadingStyle = "heading 3"
	contents1Style  = "toc 1"
	contents2Style  = "toc 2"
	captionStyle    = "caption"
	textStyle       = "Body Text"
	itemStyle       = "Report Item"
	noteStyle       = "Report Note"
	calloutStyle    = "Report Callout"
	quoteStyle      = "Report Quote"
	codeStyle       = "Report Code"
	cellStyle       = "Report Cell"
	headStyle       = "Report Table Head"
	factStyle       = "Report Fact"
)

const monoFont = `<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>`

func spacing(before, after int) string {
	return fmt.Sprintf(`<w:spacing w:before="%d" w:after="%d"/>`, before, after)
}

func colour(c document.Colour) string { return `<w:color w:val="` + string(c) + `"/>` }
func shade(c document.Colour) string {
	return `<w:shd w:val="clear" w:color="auto" w:fill="` + string(c) + `"/>`
}

// size is in half points.
func size(n int) string { return fmt.Sprintf(`<w:sz w:val="%d"/><w:szCs w:val="%[1]d"/>`, n) }

// border is eighths of a point thick, and some points away.
func border(side string, eighths, away int, c document.Colour) string {
	return fmt.Sprintf(`<w:%s w:val="single" w:sz="%d" w:space="%d" w:color="%s"/>`, side, eighths, away, c)
}

func bar(c document.Colour) string { return `<w:pBdr>` + border("left", 24, 6, c) + `</w:pBdr>` }

const (
	bold     = `<w:b/><w:bCs/>`
	keepNext = `<w:keepNext/>`
	inset    = `<w:ind w:left="170"/>`
)

type style struct{ name, paragraph, run string }

var styles = []style{
	{"Title", `<w:pBdr>` + border("bottom", 20, 8, document.Accent) + `</w:pBdr>` + spacing(60, 240), bold + size(60)},
	{"Subtitle", spacing(0, 60), colour(document.Accent) + size(30)},
	{"header", spacing(0, 0), colour(document.Grey) + size(15)},
	{"footer", spacing(0, 0), colour(document.Grey) + size(15)},
	{chapterStyle, keepNext + `<w:pBdr>` + border("bottom", 6, 3, document.Rule) + `</w:pBdr>` + spacing(420, 160) + `<w:outlineLvl w:val="0"/>`, bold + colour(document.Accent) + size(32)},
	{headingStyle, keepNext + `<w:keepLines/>` + spacing(320, 100) + `<w:outlineLvl w:val="1"/>`, bold + size(24)},
	{subheadingStyle, keepNext + spacing(160, 50) + `<w:outlineLvl w:val="2"/>`, bold + colour(document.Accent) + size(20)},
	{contents1Style, spacing(120, 20), bold},
	{contents2Style, spacing(20, 20) + `<w:ind w:left="280"/>`, ""},
	{captionStyle, spacing(40, 160), colour(document.Grey) + size(17)},
	{textStyle, spacing(0, 110), ""},
	{itemStyle, spacing(0, 60), ""},
	{noteStyle, spacing(0, 70), colour(document.Grey) + size(17)},
	{calloutStyle, `<w:keepLines/>` + spacing(120, 160) + inset, ""},
	{quoteStyle, bar(document.Rule) + spacing(40, 110) + inset, ""},
	{codeStyle, bar(document.Rule) + shade(document.Wash) + `<w:spacing w:before="60" w:after="140" w:line="240" w:lineRule="auto"/>` + inset, monoFont + `<w:noProof/>` + size(15)},
	{cellStyle, spacing(50, 50), size(16)},
	{headStyle, keepNext + spacing(50, 40), bold + colour(document.Grey) + size(16)},
	{factStyle, spacing(15, 15), size(18)},
}

func (s style) id() string {
	return strings.ReplaceAll(strings.ToUpper(s.name[:1])+s.name[1:], " ", "")
}

func (s style) xml(id, base string) string {
	return fmt.Sprintf(`<w:style w:type="paragraph" w:styleId="%s"><w:name w:val="%s"/><w:basedOn w:val="%s"/><w:qFormat/><w:pPr>%s</w:pPr><w:rPr>%s</w:rPr></w:style>`,
		id, s.name, escape(base), s.paragraph, s.run)
}

// adoptStyles adds those that a template lacks, and returns the ID of each by
// its name. Word translates the IDs of its own styles, but not their names.
func adoptStyles(sheet *etree.Element) (map[string]string, error) {
	ids, taken := map[string]string{"normal": "Normal"}, map[string]bool{}
	for _, s := range sheet.SelectElements("w:style") {
		id := s.SelectAttrValue("w:styleId", "")
		taken[id] = true
		if name := s.SelectElement("w:name"); name != nil && s.SelectAttrValue("w:type", "") == "paragraph" {
			ids[strings.ToLower(name.SelectAttrValue("w:val", ""))] = id
		}
	}
	for _, s := range styles {
		id, ok := ids[strings.ToLower(s.name)]
		if !ok {
			for id = s.id(); taken[id]; {
				id += "x"
			}
			added := etree.NewDocument()
			if err := added.ReadFromString(s.xml(id, ids["normal"])); err != nil {
				return nil, err
			}
			sheet.AddChild(added.Root())
		}
		ids[s.name] = id
	}
	return ids, nil
}

const spaces = ` xmlns:w="` + wordSpace + `" xmlns:r="` + relations + `"`

// DefaultTemplate returns the template that is used when none is given. A team can make its own from it.
func DefaultTemplate() ([]byte, error) {
	text := func(s string) string { return `<w:r><w:t xml:space="preserve">` + s + `</w:t></w:r>` }
	p := func(style, more, runs string) string {
		return `<w:p><w:pPr><w:pStyle w:val="` + style + `"/>` + more + `</w:pPr>` + runs + `</w:p>`
	}
	const toRight, tab = `<w:tabs><w:tab w:val="right" w:pos="9746"/></w:tabs>`, `<w:r><w:tab/></w:r>`
	sheet := `<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/>` + colour(document.Ink) + size(19) + `<w:lang w:val="en-GB"/></w:rPr></w:rPrDefault>` +
		`<w:pPrDefault><w:pPr><w:spacing w:line="276" w:lineRule="auto"/></w:pPr></w:pPrDefault></w:docDefaults>` +
		`<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/><w:qFormat/><w:pPr><w:widowControl/></w:pPr></w:style>`
	for _, s := range styles {
		sheet += s.xml(s.id(), "Normal")
	}
	body := p("Subtitle", spacing(3000, 60), text("{{title}}")) + p("Title", "", text("{{client}}")) + p("Subtitle", spacing(0, 700), text("{{status}}")) +
		p("Normal", "", text("{{cover}}")) + p("ReportNote", spacing(700, 0), text("Confidential")) +
		p("Normal", `<w:pageBreakBefore/>`+spacing(0, 160), `<w:r><w:rPr>`+bold+colour(document.Accent)+size(32)+`</w:rPr><w:t>Contents</w:t></w:r>`) +
		p("Normal", "", text("{{contents}}")) + p("Normal", "", text("{{report}}")) +
		`<w:sectPr><w:headerReference w:type="default" r:id="header"/><w:footerReference w:type="default" r:id="footer"/><w:pgSz w:w="11906" w:h="16838"/>` +
		`<w:pgMar w:top="1320" w:right="1080" w:bottom="1320" w:left="1080" w:header="640" w:footer="640" w:gutter="0"/><w:titlePg/></w:sectPr>`

	a := &archive{files: map[string][]byte{}}
	a.put(typesPart, nil) // by custom the first
	const declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	relation := func(kind, target string) string {
		return `<Relationship Id="` + kind + `" Type="` + relations + "/" + kind + `" Target="` + target + `"/>`
	}
	var types, list string
	for _, part := range []struct{ name, root, kind, content string }{
		{"document", "document", "document.main", `<w:body>` + body + `</w:body>`},
		{"styles", "styles", "styles", sheet},
		{"settings", "settings", "settings", `<w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>`},
		{"header", "hdr", "header", p("Header", toRight, text("{{title}}: {{client}}")+tab+text("{{status}}"))},
		{"footer", "ftr", "footer", p("Footer", toRight, text("Confidential")+tab+text("Page ")+field("PAGE", false)+text(" of ")+field("NUMPAGES", false))},
	} {
		a.put("word/"+part.name+".xml", []byte(declaration+"<w:"+part.root+spaces+">"+part.content+"</w:"+part.root+">"))
		types += `<Override PartName="/word/` + part.name + `.xml" ContentType="` + typeStart + part.kind + `+xml"/>`
		if part.name != "document" {
			list += relation(part.name, part.name+".xml")
		}
	}
	a.put("_rels/.rels", []byte(declaration+relationList(relation("officeDocument", "word/document.xml"))))
	a.put("word/_rels/document.xml.rels", []byte(declaration+relationList(list)))
	a.put(typesPart, []byte(declaration+`<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">`+
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>`+types+`</Types>`))
	return a.pack(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
}
