// Package docx writes a document as a Word file, by filling a template: its own,
// or a team's. docs/reports.md lists the placeholders.
//
// Only the parts that hold placeholders, the styles and the lists of parts are
// changed. All else of a template, such as its pictures, is copied as it is.
package docx

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"engage/engagement/internal/report/document"
)

// A TemplateError says what is wrong with a template.
type TemplateError struct{ Err error }

func (e *TemplateError) Error() string { return "the template: " + e.Err.Error() }
func (e *TemplateError) Unwrap() error { return e.Err }

type writer struct {
	*archive
	doc *document.Document
	// main is the part that has the body, and margins the headers, footers and notes.
	main                   string
	body, relations, types *etree.Element
	margins                []*etree.Element
	styles                 map[string]string
	// The page's text, in twentieths of a point.
	width, height int

	// unique begins the names of what is added, so that none is the template's.
	unique  string
	numbers int
	// chunks are XML that takes the place of markers in the body, once that is text again.
	chunks   []func() string
	entries  []document.Block
	marked   map[string]bool
	pictures map[*document.Picture]string
	// copied counts elements, and filled bytes.
	copied, filled int
	// placed is set once the template has said where some of the report goes, and told once it has shown the status.
	placed, told bool
}

// Write returns the document as a DOCX. Without a template it uses the default.
func Write(d *document.Document, template []byte) (_ []byte, err error) {
	if template == nil {
		if template, err = DefaultTemplate(); err != nil {
			return nil, err
		}
	}
	w := &writer{doc: d, unique: "engage" + strings.ToLower(rand.Text()[:8]), marked: map[string]bool{}, pictures: map[*document.Picture]string{}}
	for _, step := range []func() error{func() error { return w.open(template) }, w.check, w.fillAll} {
		if err := step(); err != nil {
			return nil, &TemplateError{err}
		}
	}
	skeleton, err := w.parsed[w.main].WriteToBytes()
	if err != nil {
		return nil, err
	}
	delete(w.parsed, w.main)
	w.put(w.main, regexp.MustCompile(`<\?`+w.unique+` \d+\?>`).ReplaceAllFunc(skeleton, func(marker []byte) []byte {
		n, _ := strconv.Atoi(string(bytes.TrimSuffix(marker[len(w.unique)+3:], []byte("?>")))) // the pattern has checked it
		return []byte(w.chunks[n]())
	}))
	return w.pack(d.Made)
}

func (w *writer) open(template []byte) (err error) {
	if w.archive, err = unpack(template); err != nil {
		return err
	}
	top, err := w.relationsOf("")
	if err != nil {
		return err
	}
	w.main = cmp.Or(related(top, "", "officeDocument")...)
	root, err := w.root(w.main)
	if err != nil {
		return err
	}
	if w.body = root.SelectElement("w:body"); w.body == nil {
		return errNotWord
	}
	if root.NamespaceURI() != wordSpace {
		return errors.New("it is in Strict Open XML; save it as an ordinary Word document")
	}
	if err := w.openTypes(); err != nil {
		return err
	}
	if w.relations, err = w.relationsOf(w.main); err != nil {
		return err
	}
	for _, part := range related(w.relations, w.main, "header", "footer", "footnotes", "endnotes") {
		margin, err := w.root(part)
		if err != nil {
			return err
		}
		w.margins = append(w.margins, margin)
	}
	w.measurePage()
	return w.openStyles()
}

func (w *writer) openTypes() (err error) {
	if w.types, err = w.root(typesPart); err != nil {
		return err
	}
	for _, t := range w.types.ChildElements() {
		switch kind := t.SelectAttrValue("ContentType", ""); {
		case strings.Contains(kind, "macroEnabled") && strings.HasSuffix(kind, ".main+xml"):
			return errors.New("it may hold macros, which no client should be sent; save it as .docx")
		case kind == typeStart+"template.main+xml": // a .dotx
			t.CreateAttr("ContentType", typeStart+"document.main+xml")
		}
	}
	return nil
}

func (w *writer) openStyles() error {
	part := cmp.Or(related(w.relations, w.main, "styles")...)
	if part == "" {
		name := w.unique + "-styles.xml"
		part = w.beside(name)
		w.put(part, []byte("<w:styles"+spaces+"/>"))
		w.types.AddChild(element("Override", "PartName", "/"+part, "ContentType", typeStart+"styles+xml"))
		w.relate("styles", name)
	}
	sheet, err := w.root(part)
	if err != nil {
		return err
	}
	w.styles, err = adoptStyles(sheet)
	return err
}

func measure(e *etree.Element, path, attribute string, otherwise int) int {
	if found := e.FindElement(path); found != nil {
		if n, err := strconv.Atoi(found.SelectAttrValue(attribute, "")); err == nil {
			return n
		}
	}
	return otherwise
}

func (w *writer) measurePage() {
	margin := func(side string) int { return measure(w.body, "w:sectPr/w:pgMar", side, 1440) }
	w.width = max(measure(w.body, "w:sectPr/w:pgSz", "w:w", 11906)-margin("w:left")-margin("w:right"), 1440)
	w.height = max(measure(w.body, "w:sectPr/w:pgSz", "w:h", 16838)-margin("w:top")-margin("w:bottom"), 1440)
}

func (w *writer) check() error {
	known := vocabularyOf(w.doc)
	for _, margin := range w.margins {
		if err := known.check(margin, false, false); err != nil {
			return err
		}
	}
	return known.check(w.body, true, false)
}

func (w *writer) beside(name string) string { return path.Join(path.Dir(w.main), name) }

// number returns one for a bookmark or a picture, far above those that a word processor gives.
func (w *writer) number() int {
	w.numbers++
	return 1<<20 + w.numbers
}

func (w *writer) relate(kind, target string, more ...string) (id string) {
	id = fmt.Sprint(w.unique, w.number())
	w.relations.AddChild(element("Relationship", append([]string{"Id", id, "Type", relations + "/" + kind, "Target", target}, more...)...))
	return id
}
