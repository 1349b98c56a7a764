package cells

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// styles reads how a workbook's cells look. excelize tells that only from a sheet
// that it has loaded whole, with every blank cell written out, and its stream of
// rows ends without an error at damaged XML. So this reads each sheet beside it.
type styles struct {
	book   *excelize.File
	parts  map[string]string // by the ID of a relationship
	marks  map[string]Mark   // by the ID of a style
	struck map[string]bool   // the shared strings of which a part is struck through
}

func newStyles(book *excelize.File) (*styles, error) {
	s := &styles{book, map[string]string{}, map[string]Mark{}, map[string]bool{}}
	var list struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	if err := xml.Unmarshal(s.part("xl/_rels/workbook.xml.rels"), &list); err != nil || book.WorkBook == nil {
		return nil, errors.New("it has no list of sheets")
	}
	for _, r := range list.Relationship {
		if s.parts[r.ID] = path.Join("xl", r.Target); path.IsAbs(r.Target) {
			s.parts[r.ID] = r.Target[1:]
		}
	}
	if book.Styles != nil && book.Styles.CellXfs != nil {
		for id := range min(len(book.Styles.CellXfs.Xf), maxStyles) {
			s.marks[strconv.Itoa(id)] = s.mark(id)
		}
		s.marks[""] = s.marks["0"] // a cell without a style has the first
	}
	shared, index := s.part("xl/sharedStrings.xml"), -1
	if !bytes.Contains(shared, []byte("strike")) {
		return s, nil
	}
	return s, eachElement(shared, func(e xml.StartElement, _ *xml.Decoder) {
		if e.Name.Local == "si" {
			index++
		} else if strikes(e) {
			s.struck[strconv.Itoa(index)] = true
		}
	})
}

func (s *styles) part(name string) []byte {
	stored, _ := s.book.Pkg.Load(name)
	data, _ := stored.([]byte)
	return data
}

func eachElement(data []byte, visit func(xml.StartElement, *xml.Decoder)) error {
	d := xml.NewDecoder(bytes.NewReader(data))
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if e, ok := token.(xml.StartElement); ok {
			visit(e, d)
		}
	}
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func strikes(e xml.StartElement) bool {
	return e.Name.Local == "strike" && attribute(e, "val") != "0" && attribute(e, "val") != "false"
}

func hides(e xml.StartElement) bool {
	return attribute(e, "hidden") == "1" || attribute(e, "hidden") == "true"
}

// maxStyles is Excel's own limit.
const maxStyles = 65490

func (s *styles) mark(id int) (mark Mark) {
	if style, err := s.book.GetStyle(id); err == nil {
		font := style.Font
		switch {
		case font != nil && font.Strike:
			mark = Struck
		case font != nil && isRedOrGrey(s.book.GetBaseColor(font.Color, font.ColorIndexed, font.ColorTheme), font), len(style.Fill.Color) > 0 && isRed(style.Fill.Color[0]):
			mark = Coloured
		}
	}
	return mark
}

// isRedOrGrey takes in text that is greyed out, also as a tint of black or white.
func isRedOrGrey(colour string, font *excelize.Font) bool {
	if font.ColorTheme != nil && len(colour) == 6 {
		colour = excelize.ThemeColor(colour, font.ColorTint)
	}
	rgb, err := hex.DecodeString(colour[max(0, len(colour)-6):])
	return isRed(colour) || err == nil && len(rgb) == 3 && rgb[0] == rgb[1] && rgb[1] == rgb[2] && rgb[0] >= 0x7f && rgb[0] < 0xe0
}

// isRed takes in the pink of Excel's style "Bad", and leaves out orange.
func isRed(colour string) bool {
	rgb, err := hex.DecodeString(colour[max(0, len(colour)-6):])
	if err != nil || len(rgb) != 3 {
		return false
	}
	r, g, b := int(rgb[0]), int(rgb[1]), int(rgb[2])
	return r > 120 && r-max(g, b) > 35 && g-b < 25
}

type position struct{ line, column int }

// An area is the first column of a merged cell.
type area struct{ column, top, bottom int }

type looks struct {
	cells         map[position]Mark
	hiddenRows    map[int]bool
	hiddenColumns [maxColumns]bool
	merged        []area
	// lastLine is that of the last row so far. flaw is a row that excelize would drop or misplace.
	lastLine int
	flaw     error
}

func (s *styles) partOfSheet(index int) string {
	return s.parts[s.book.WorkBook.Sheets.Sheet[index].ID]
}

// looksOf reads a sheet's XML. It does not use the workbook, so it can run beside excelize.
func (s *styles) looksOf(data []byte) (*looks, error) {
	if len(data) == 0 {
		return nil, errors.New("its part is missing")
	}
	l := &looks{cells: map[position]Mark{}, hiddenRows: map[int]bool{}}
	var at position
	shared := false
	err := eachElement(data, func(e xml.StartElement, d *xml.Decoder) {
		switch e.Name.Local {
		case "row":
			at = position{at.line + 1, -1}
			if n, err := strconv.Atoi(attribute(e, "r")); err == nil {
				at.line = n
			}
			if at.line <= l.lastLine || at.line > excelize.TotalRows {
				l.flaw = fmt.Errorf("row %d is out of order, or beyond the end of a sheet", at.line)
			}
			if l.lastLine = at.line; hides(e) || attribute(e, "ht") == "0" {
				l.hiddenRows[at.line] = true
			}
		case "c":
			at.column++
			if column, _, err := excelize.CellNameToCoordinates(attribute(e, "r")); err == nil {
				at.column = column - 1
			}
			if mark := s.marks[attribute(e, "s")]; mark != "" {
				l.cells[at] = mark
			}
			shared = attribute(e, "t") == "s" && len(s.struck) > 0
		case "v":
			var value string
			if shared && d.DecodeElement(&value, &e) == nil && s.struck[value] {
				l.cells[at] = Struck
			}
		case "strike":
			if strikes(e) {
				l.cells[at] = Struck
			}
		case "col":
			l.addColumns(e)
		case "mergeCell":
			l.addMerged(attribute(e, "ref"))
		}
	})
	return l, cmp.Or(err, l.flaw)
}

// textBoxes returns the paragraphs that float above the sheets.
func (s *styles) textBoxes() (lines []string, err error) {
	var names []string
	for name := range s.book.Pkg.Range {
		if name, _ := name.(string); path.Dir(name) == "xl/drawings" && path.Ext(name) == ".xml" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		err = errors.Join(err, eachElement(s.part(name), func(e xml.StartElement, d *xml.Decoder) {
			var paragraph struct {
				Runs []string `xml:"r>t"`
			}
			if e.Name.Local == "p" && d.DecodeElement(&paragraph, &e) == nil && len(paragraph.Runs) > 0 {
				lines = append(lines, tidy(strings.Join(paragraph.Runs, "")))
			}
		}))
	}
	return lines, err
}

func (l *looks) addColumns(e xml.StartElement) {
	first, _ := strconv.Atoi(attribute(e, "min")) // what is no number hides nothing
	last, _ := strconv.Atoi(attribute(e, "max"))
	for i := max(first, 1); hides(e) && i <= min(last, maxColumns); i++ {
		l.hiddenColumns[i-1] = true
	}
}

func (l *looks) addMerged(ref string) {
	from, to, _ := strings.Cut(ref, ":")
	column, top, errFrom := excelize.CellNameToCoordinates(from)
	_, bottom, errTo := excelize.CellNameToCoordinates(to)
	if errFrom == nil && errTo == nil {
		l.merged = append(l.merged, area{column - 1, top, bottom})
	}
}

// markOf counts colour and a hidden column only in a cell that may hold a host.
func (l *looks) markOf(row Row) (mark Mark) {
	if l.hiddenRows[row.Line] {
		return Hidden
	}
	for i, cell := range row.Cells {
		own := l.cells[position{row.Line, i}]
		switch {
		case cell != "" && own == Struck:
			return Struck
		case !strings.ContainsAny(cell, ".:"):
		case l.hiddenColumns[i]:
			mark = Hidden
		case own != "":
			mark = own
		}
	}
	return mark
}
