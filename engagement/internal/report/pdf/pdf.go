// Package pdf writes a document as a PDF, with a cover, contents, bookmarks and
// page numbers. It runs no other program.
//
// Text is shaped and ordered by go-text/typesetting, and its fonts are embedded.
// Blocks become strips, and strips pages.
package pdf

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-text/typesetting/font"

	"engage/engagement/internal/report/document"
	"engage/internal/safe"
)

// A place is where an anchor is: a page, from 0, and a height on it.
type place struct {
	page int
	y    float64
}

type writer struct {
	layout
	*document.Document
	file     *file
	pageRefs []ref
	places   map[string]place
}

// Write returns the document as a PDF.
func Write(d *document.Document) (_ []byte, err error) {
	w := &writer{Document: d, file: newFile(), places: map[string]place{}}
	if w.fonts, err = newFonts(); err != nil {
		return nil, err
	}
	w.glyphs = glyphs{builtIn: w.fonts.faces, codes: map[glyph]code{}, filling: map[*font.Face]int{}}
	blocks := d.Body()
	var strips []strip
	for _, b := range blocks {
		strips = append(strips, w.block(b)...)
	}
	// The contents are as long without their numbers as with them.
	entries, cover, body := document.Contents(blocks), paginate(w.cover()), paginate(strips)
	w.locate(body, len(cover)+len(paginate(w.contents(entries))))
	return w.write(slices.Concat(cover, paginate(w.contents(entries)), body), entries), nil
}

func (w *writer) locate(pages []page, first int) {
	for i, p := range pages {
		y := pageHeight - topMargin
		for _, s := range p {
			if s.anchor != "" {
				w.places[s.anchor] = place{first + i, y}
			}
			y -= s.height
		}
	}
}

func (w *writer) status(size float64) style {
	if w.Draft {
		tone, _ := document.Tone("draft")
		return style{size: size, cut: bold, colour: tone}
	}
	return style{size: size, colour: document.Grey}
}

func (w *writer) cover() []strip {
	return slices.Concat([]strip{{height: 150}},
		w.across(document.Plain(w.Title), style{size: 15, colour: document.Accent}),
		w.across(document.Plain(w.Client), style{size: 30, cut: bold, colour: document.Ink}),
		[]strip{{height: 8}, rule(2.5, document.Accent), {height: 12}},
		w.across(document.Plain(w.Status), w.status(13)), []strip{{height: 36}},
		w.block(w.Cover), []strip{{height: 36}},
		w.across(document.Plain("Confidential"), smallStyle))
}

func (w *writer) contents(entries []document.Block) []strip {
	strips := w.block(document.Block{Kind: document.Chapter, Text: document.Plain("Contents")})
	for _, b := range entries {
		s, x, space := style{size: 9.3, colour: document.Ink}, 14.0, 1.5
		if b.Kind == document.Chapter {
			s.cut, x, space = bold, 0, 6
		}
		title := w.lines(b.Text, s, x, textWidth-x-40)
		s.align = 1
		entry := beside(title, w.across(document.Plain(strconv.Itoa(w.places[b.ID].page+1)), s))
		for i := range entry {
			entry[i].links = []link{{0, textWidth, "#" + b.ID}}
		}
		strips = append(append(strips, gap(space)), together(entry, 3)...)
	}
	return strips
}

// margins returns the lines above and below a page's text.
func (w *writer) margins(number, of int) (header, footer strip) {
	left, status := style{size: 7.5, colour: document.Grey}, w.status(7.5)
	right := left
	right.align, status.align = 1, 1
	title := safe.Shorten(w.Title+": "+strings.Join(strings.Fields(w.Client), " "), 90)
	return beside(w.lines(document.Plain(title), left, 0, textWidth-70), w.across(document.Plain(w.Status), status))[0],
		beside(w.across(document.Plain("Confidential"), left), w.across(document.Plain(fmt.Sprintf("Page %d of %d", number, of)), right))[0]
}

func (w *writer) write(pages []page, entries []document.Block) []byte {
	f := w.file
	tree, resources := f.reserve(), f.reserve()
	for range pages {
		w.pageRefs = append(w.pageRefs, f.reserve())
	}
	for i, p := range pages {
		var ink, links bytes.Buffer
		put := func(s strip, y float64) {
			if len(s.ink) > 0 {
				fmt.Fprintf(&ink, "q 1 0 0 1 %.2f %.2f cm\n%sQ\n", margin, y, s.ink)
			}
			for _, l := range s.links {
				if action := w.action(l.to); action != "" {
					fmt.Fprintf(&links, "%s ", f.add("<</Type/Annot/Subtype/Link/Border[0 0 0]/Rect[%.2f %.2f %.2f %.2f]%s>>", margin+l.x, y-s.height, margin+l.x+l.width, y, action))
				}
			}
		}
		y := pageHeight - topMargin
		for _, s := range p {
			put(s, y)
			y -= s.height
		}
		if i > 0 {
			header, footer := w.margins(i+1, len(pages))
			put(header, pageHeight-32)
			put(footer, 42)
		}
		f.set(w.pageRefs[i], "<</Type/Page/Parent %s/Resources %s/Contents %s/Annots[%s]>>", tree, resources, f.stream("", ink.Bytes()), &links)
	}
	f.set(tree, "<</Type/Pages/MediaBox[0 0 %.2f %.2f]/Count %d/Kids%v>>", pageWidth, pageHeight, len(pages), w.pageRefs)
	f.set(resources, "<</Font<<%s>>/XObject<<%s>>>>", w.glyphs.embed(f), w.embedPictures())
	root := f.add("<</Type/Catalog/Pages %s/Outlines %s/Lang(en)/ViewerPreferences<</DisplayDocTitle true>>>>", tree, w.bookmarks(entries))
	return f.finish(root, f.add("<</Title%s/Producer(engage)/CreationDate(D:%sZ)>>", literal(w.Title+": "+w.Client), w.Made.UTC().Format("20060102150405")))
}

// action returns the entry that makes a link or a bookmark lead somewhere.
func (w *writer) action(to string) string {
	anchor, inside := strings.CutPrefix(to, "#")
	if !inside {
		return fmt.Sprintf("/A<</S/URI/URI<%x>>>", to)
	}
	at, ok := w.places[anchor]
	if !ok {
		return ""
	}
	return fmt.Sprintf("/Dest[%s/XYZ 0 %.2f null]", w.pageRefs[at.page], at.y+10)
}

func (w *writer) embedPictures() string {
	var entries strings.Builder
	size := 0
	for _, p := range w.pictures {
		size += len(p.Stream)
	}
	w.file.Grow(size + size/16)
	for i, p := range w.pictures {
		filter := "/DCTDecode"
		if p.Format == "png" {
			filter = fmt.Sprintf("/FlateDecode/DecodeParms<</Predictor 15/Colors 3/Columns %d>>", p.Width)
		}
		fmt.Fprintf(&entries, "/P%d %s", i, w.file.packed(fmt.Sprintf("/Subtype/Image/Width %d/Height %d/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter%s", p.Width, p.Height, filter), p.Stream))
	}
	return entries.String()
}

// bookmarks writes the outline: the chapters, each closed over its headings.
func (w *writer) bookmarks(entries []document.Block) ref {
	root := w.file.reserve()
	children, count := w.outline(root, entries)
	w.file.set(root, "<</Type/Outlines%s/Count %d>>", children, count)
	return root
}

// outline writes the entries that are of the first one's kind, and returns what their parent says of them.
func (w *writer) outline(parent ref, entries []document.Block) (ends string, count int) {
	var (
		starts []int
		refs   []ref
	)
	for i, b := range entries {
		if b.Kind == entries[0].Kind {
			starts, refs = append(starts, i), append(refs, w.file.reserve())
		}
	}
	if len(refs) == 0 {
		return "", 0
	}
	starts = append(starts, len(entries))
	for i, r := range refs {
		b := entries[starts[i]]
		more, below := w.outline(r, entries[starts[i]+1:starts[i+1]])
		if below > 0 {
			more += fmt.Sprint("/Count -", below)
		}
		if i > 0 {
			more += "/Prev " + refs[i-1].String()
		}
		if i+1 < len(refs) {
			more += "/Next " + refs[i+1].String()
		}
		w.file.set(r, "<</Title%s/Parent %s%s%s>>", literal(b.Text.String()), parent, w.action("#"+b.ID), more)
	}
	return fmt.Sprintf("/First %s/Last %s", refs[0], refs[len(refs)-1]), len(refs)
}
