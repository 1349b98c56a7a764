// Package cells turns a file into sheets of rows of text. It gives them no meaning.
package cells

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/htmlindex"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/width"

	"engage/internal/textfile"
	"engage/scope"
)

// Limits on a file.
const (
	maxUnpacked = 96 << 20
	maxRows     = 2 * scope.MaxEntries
	maxColumns  = 500
	maxCells    = 5_000_000
	maxCell     = 1 << 20
)

// A File has Sheets, or is Burp's scope.
type File struct {
	Sheets []Sheet
	Burp   []BurpRule
}

// Rows counts the rows of all sheets.
func (f File) Rows() (n int) {
	for _, sheet := range f.Sheets {
		n += len(sheet.Rows)
	}
	return n
}

// A Sheet is a worksheet, a whole text file, or one list in a JSON document.
type Sheet struct {
	Name   string
	Hidden bool
	// Published is set for a bug bounty platform's JSON.
	Published bool
	// Aside is set for a workbook's text boxes, and the comments that are on no host.
	Aside bool
	Rows  []Row
}

// A Row has at least one cell that is not empty.
type Row struct {
	Line  int
	Cells []string
	Mark  Mark
	// Comment is the text of the comments on a worksheet's cells.
	Comment string
}

// A Mark is how a row of a worksheet is set apart.
type Mark string

// The marks.
const (
	Struck   Mark = "struck"
	Hidden   Mark = "hidden"
	Coloured Mark = "coloured"
)

// Words returns what a row with the mark is.
func (m Mark) Words() string {
	return map[Mark]string{Struck: "struck through", Hidden: "hidden", Coloured: "marked in red or grey"}[m]
}

// Text returns the filled cells, with semicolons between them.
func (r Row) Text() string { return strings.Join(r.Filled(), ";") }

// Filled returns the cells that are not empty.
func (r Row) Filled() []string {
	filled := make([]string, 0, len(r.Cells))
	for _, cell := range r.Cells {
		if cell != "" {
			filled = append(filled, cell)
		}
	}
	return filled
}

// Cell returns a cell, which is empty beyond the row's end.
func (r Row) Cell(i int) string {
	if i < len(r.Cells) {
		return r.Cells[i]
	}
	return ""
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*[{"])|"target"\s*:\s*\{`)
	fence     = regexp.MustCompile("(?m)^```\\w*$") // from a chat or a wiki
	markup    = regexp.MustCompile(`^\s*<[?!a-zA-Z]`)
)

// Read reads a workbook, JSON, or text with any usual separator. Of those it takes
// the one that gives a row the best score as a header, or none if no row scores.
func Read(data []byte, encoding string, score func(cells []string) int) (File, *scope.Problem) {
	if len(data) > scope.MaxBytes {
		return File{}, refusal(1, fmt.Sprintf("the file is larger than %d MiB", scope.MaxBytes>>20), "split it")
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return readWorkbook(data)
	}
	text, problem := decode(data, encoding)
	if problem != nil {
		return File{}, problem
	}
	if strings.Contains(text, "```") {
		text = fence.ReplaceAllString(text, "")
	}
	switch start := text[:min(len(text), 4096)]; {
	case jsonStart.MatchString(start):
		return readJSON(text)
	case markup.MatchString(start):
		return File{}, refusal(1, "the file is XML or HTML", `save it as .xlsx, or as "CSV UTF-8"`)
	case strings.Contains("\n"+text, "\nauthorization:"):
		return File{}, refusal(1, "the file is a scope file already", "check it with: engage scope check FILE")
	}
	rows, problem := readText(text, score)
	return File{Sheets: []Sheet{{Rows: rows}}}, problem
}

func decode(data []byte, encoding string) (string, *scope.Problem) {
	if encoding != "" {
		e, err := htmlindex.Get(encoding)
		if err == nil {
			data, _, err = transform.Bytes(textunicode.BOMOverride(e.NewDecoder()), data)
		}
		if err != nil {
			return "", refusal(1, fmt.Sprintf("the file cannot be read as %.40q", encoding), "name an encoding such as windows-1252 or shift_jis")
		}
	}
	text, bad := textfile.Decode(data)
	switch {
	case bad == nil:
		return text, nil
	case strings.Contains(bad.Cause, "UTF-8"):
		return "", refusal(bad.Line, bad.Cause, `name it, as in --encoding windows-1252, or save the file as "CSV UTF-8"`)
	}
	return "", refusal(bad.Line, bad.Cause, `save the list as .xlsx without a password, or as "CSV UTF-8"`)
}

func refusal(line int, cause, fix string) *scope.Problem {
	return &scope.Problem{Line: line, Cause: cause, Fix: fix}
}

// A budget counts rows and cells against the limits.
type budget struct{ rows, cells int }

// add tidies a row and appends it, unless it is empty.
func (b *budget) add(rows *[]Row, line int, cells []string) *scope.Problem {
	b.cells += len(cells)
	last := -1
	for i, cell := range cells {
		if len(cell) > maxCell {
			return refusal(line, fmt.Sprintf("the row is longer than %d MiB", maxCell>>20), "put one host on each line")
		}
		if cells[i] = tidy(cell); cells[i] != "" {
			last = i
		}
	}
	if last >= 0 {
		*rows, b.rows = append(*rows, Row{Line: line, Cells: cells[:last+1]}), b.rows+1
	}
	if b.rows > maxRows || b.cells > maxCells || last >= maxColumns {
		return refusal(line, fmt.Sprintf("the file has more than %d rows, %d columns or %d cells", maxRows, maxColumns, maxCells), "keep only the list of hosts")
	}
	return nil
}

// tidy puts text on one line, without the spaces and invisible marks that come
// from documents. What stood on lines or in columns of its own stays apart.
func tidy(text string) string {
	text = strings.TrimSpace(text)
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) && !strings.Contains(text, "  ") {
		return text
	}
	return strings.Join(strings.FieldsFunc(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, strings.ReplaceAll(width.Fold.String(text), "\n", "; ")), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
