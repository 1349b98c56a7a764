package docx

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"engage/engagement/internal/report/document"
)

// A small template can ask for a great deal. These bound the elements that are
// repeated, over all findings, and the bytes that are filled in.
const maxCopied, maxFilled = 1_000_000, 256 << 20

func (w *writer) insert(parent *etree.Element, index int, xml string) {
	w.filled += len(xml)
	w.insertLater(parent, index, func() string { return xml })
}

func (w *writer) insertLater(parent *etree.Element, index int, xml func() string) {
	parent.InsertChildAt(index, etree.NewProcInst(w.unique, strconv.Itoa(len(w.chunks))))
	w.chunks = append(w.chunks, xml)
}

func (w *writer) fillAll() error {
	for _, part := range slices.Concat(w.margins, []*etree.Element{w.body}) {
		if err := w.fill(part, nil, w.width); err != nil {
			return err
		}
	}
	if !w.placed { // it is only a letterhead
		end := len(w.body.Child)
		if page := w.body.SelectElement("w:sectPr"); page != nil {
			end = page.Index()
		}
		w.insert(w.body, end, w.blocks(append([]document.Block{w.doc.Cover}, w.doc.Body()...), w.width))
	}
	if w.doc.Draft && !w.told {
		w.insert(w.body, 0, w.block(document.Block{Kind: document.Paragraph, Class: "verdict draft", Text: document.Line{{Text: w.doc.Status, Look: document.Strong}}}, w.width))
	}
	return nil
}

// fill fills in what is below e. f is the finding that e is repeated for, if any.
func (w *writer) fill(e *etree.Element, f *document.Finding, width int) error {
	if e.FullTag() == "w:tc" && e.FindElement("w:tcPr/w:tcW[@w:type='dxa']") != nil {
		width = max(measure(e, "w:tcPr/w:tcW", "w:w", width)-240, 720)
	}
	children := e.ChildElements()
	for i := 0; i < len(children); i++ {
		var err error
		switch child := children[i]; {
		case alone(child) == loopStart:
			end := i + slices.IndexFunc(children[i:], func(e *etree.Element) bool { return alone(e) == loopEnd })
			err = w.repeat(children[i+1:end], children[end], width)
			w.placed = true
			remove(child)
			remove(children[end])
			i = end
		case f == nil && repeatsRow(child):
			err = w.repeat(children[i:i+1], child, width)
			if e.SelectElement("w:tr") == nil && e.FullTag() == "w:tbl" {
				e.Parent().RemoveChild(e)
			}
		default:
			err = w.fillOne(child, f, width)
		}
		if err != nil {
			return err
		}
		if w.filled > maxFilled {
			return fmt.Errorf("filled in, it would hold more than %d MiB of text; ask for each part once, or raise the least severity", maxFilled>>20)
		}
	}
	return nil
}

// repeat replaces some elements by a copy of them for each finding.
func (w *writer) repeat(elements []*etree.Element, before *etree.Element, width int) error {
	parent := before.Parent()
	for _, e := range elements {
		if w.copied += len(w.doc.Findings) * (1 + len(e.FindElements(".//*"))); w.copied > maxCopied {
			return fmt.Errorf("what it repeats is too large for %d findings; make it simpler, or use {{findings}}", len(w.doc.Findings))
		}
	}
	for _, f := range w.doc.Findings {
		for i, e := range elements {
			if strings.HasPrefix(e.Tag, "bookmark") {
				continue
			}
			copied := w.copyOf(e)
			if i == 0 && e.FullTag() != "w:tr" {
				w.insert(parent, before.Index(), w.mark(f.Anchor, ""))
			}
			parent.InsertChildAt(before.Index(), copied)
			if err := w.fillOne(copied, &f, width); err != nil || w.filled > maxFilled {
				return err
			}
		}
	}
	for _, e := range elements {
		parent.RemoveChild(e)
	}
	return nil
}

// copyOf copies an element, but for what a document may have only once.
func (w *writer) copyOf(e *etree.Element) *etree.Element {
	copied := e.Copy()
	for _, e := range append(copied.FindElements(".//*"), copied) {
		e.RemoveAttr("w14:paraId")
		switch e.FullTag() {
		case "w:bookmarkStart", "w:bookmarkEnd":
			e.Parent().RemoveChild(e)
		case "wp:docPr":
			e.CreateAttr("id", strconv.Itoa(w.number()))
		}
	}
	return copied
}

func (w *writer) fillOne(e *etree.Element, f *document.Finding, width int) error {
	if e.FullTag() != "w:p" {
		return w.fill(e, f, width)
	}
	if err := w.fill(e, f, width); err != nil { // its text boxes
		return err
	}
	name, at := alone(e), e.Index()+1
	if name != "" && endsPage(e) {
		at--
	}
	if blocks, ok := w.part(name, f); ok {
		w.insert(e.Parent(), at, w.blocks(blocks, width))
		remove(e)
		return nil
	}
	if name == "contents" {
		w.filled += maxFilled / 16 // its size is not known yet
		w.insertLater(e.Parent(), at, func() string { return w.contents(width) })
		remove(e)
		return nil
	}
	substitute(e, func(name string) string {
		value := w.doc.Fields[name]
		if field, ok := strings.CutPrefix(name, ofFinding); ok {
			value = f.Fields[field]
		}
		if w.filled += len(value); w.filled > maxFilled {
			return "" // fill refuses it
		}
		w.told = w.told || name == "status"
		return value
	})
	w.listHeading(e)
	return nil
}

// part returns the blocks that a placeholder stands for, if it stands for any.
func (w *writer) part(name string, f *document.Finding) ([]document.Block, bool) {
	if part, ok := strings.CutPrefix(name, ofFinding); ok {
		return f.Parts[part], slices.Contains(document.FindingParts, part)
	}
	switch i := slices.IndexFunc(w.doc.Sections, func(s document.Section) bool { return s.Name == name }); {
	case name == "cover":
		return []document.Block{w.doc.Cover}, true
	case name == "report":
		w.placed = true
		return w.doc.Body(), true
	case i >= 0:
		w.placed = true
		return w.doc.Sections[i].Blocks, true
	}
	return nil, false
}

// endsPage reports whether a section or a page ends after the paragraph's text.
// LibreOffice saves a break before one paragraph at the end of the one before.
func endsPage(p *etree.Element) (ends bool) {
	for _, run := range p.SelectElements("w:r") {
		for _, e := range run.ChildElements() {
			ends = e.FullTag() == "w:br" && e.SelectAttrValue("w:type", "") == "page" || ends && e.FullTag() != "w:t"
		}
	}
	return ends || p.FindElement("w:pPr/w:sectPr") != nil
}

// remove takes a placeholder's paragraph out, or only its text if the paragraph does more.
func remove(p *etree.Element) {
	substitute(p, func(string) string { return "" })
	for _, more := range []string{"w:pPr/w:sectPr", "w:pPr/w:pageBreakBefore", ".//w:br[@w:type='page']", ".//w:drawing", ".//w:pict"} {
		if p.FindElement(more) != nil {
			return
		}
	}
	parent := p.Parent()
	if parent.FullTag() != "w:body" && p.NextSibling() == nil { // a cell ends with a paragraph
		parent.AddChild(p)
		thin := element("w:spacing", "w:before", "0", "w:after", "0", "w:line", "20", "w:lineRule", "exact")
		p.Child = nil
		p.CreateElement("w:pPr").AddChild(thin)
		return
	}
	parent.RemoveChild(p)
}

// listHeading puts one of the template's own headings in the contents.
func (w *writer) listHeading(p *etree.Element) {
	style, text := p.FindElement("w:pPr/w:pStyle"), textOf(p)
	if style == nil || strings.TrimSpace(text) == "" {
		return
	}
	kind, ok := map[string]document.Kind{w.styles[chapterStyle]: document.Chapter, w.styles[headingStyle]: document.Heading}[style.SelectAttrValue("w:val", "")]
	if ok && w.inBody(p) {
		b := document.Block{Kind: kind, ID: fmt.Sprint("heading-", len(w.entries)), Text: document.Plain(text)}
		w.entries = append(w.entries, b)
		w.insert(p, style.Parent().Index()+1, w.mark(b.ID, ""))
	}
}

func (w *writer) inBody(e *etree.Element) bool {
	for e != nil && e != w.body {
		e = e.Parent()
	}
	return e != nil
}
