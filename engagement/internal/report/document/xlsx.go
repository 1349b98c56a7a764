package document

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"engage/internal/safe"
)

// maxCell is within the 32,767 characters of a cell.
const maxCell = 32_000

// A Sheet is a table for a spreadsheet. A cell is a string or a number.
type Sheet struct {
	Name string
	Head []string
	Rows [][]any
}

// XLSX returns the document's sheets as a workbook. No cell of it is a formula or a link.
func XLSX(d *Document) (_ []byte, err error) {
	book := excelize.NewFile()
	defer func() { err = errors.Join(err, book.Close()) }()
	about := Sheet{Name: "About", Head: []string{d.Title, d.Client}, Rows: [][]any{{"Status", d.Status}}}
	for _, row := range d.Cover.Rows {
		about.Rows = append(about.Rows, []any{row[0].String(), row[1].String()})
	}
	for i, s := range append(d.Sheets[:len(d.Sheets):len(d.Sheets)], about) {
		if i == 0 && d.Draft {
			s.Name += " (draft)"
		}
		if i == 0 {
			err = book.SetSheetName(book.GetSheetName(0), s.Name)
		} else {
			_, err = book.NewSheet(s.Name)
		}
		if err == nil {
			err = s.write(book)
		}
		if err != nil {
			return nil, fmt.Errorf("writing the sheet %s: %w", s.Name, err)
		}
	}
	if err := book.SetDocProps(&excelize.DocProperties{Title: d.Title + ": " + d.Client, Creator: "engage"}); err != nil {
		return nil, err
	}
	out, err := book.WriteToBuffer()
	if err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func (s Sheet) write(book *excelize.File) error {
	const asText = 49 // so that a cell does not become a formula when somebody edits it
	top := &excelize.Alignment{Vertical: "top", WrapText: true}
	var styles [3]int
	for i, style := range []*excelize.Style{
		{NumFmt: asText, Font: &excelize.Font{Bold: true, Color: "FFFFFF"}, Fill: excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{string(Accent)}}},
		{NumFmt: asText, Alignment: top},
		{Alignment: top},
	} {
		var err error
		if styles[i], err = book.NewStyle(style); err != nil {
			return err
		}
	}
	widths, rows := make([]int, len(s.Head)), make([][]any, 1, len(s.Rows)+1)
	for i, name := range s.Head {
		rows[0], widths[i] = append(rows[0], excelize.Cell{StyleID: styles[0], Value: name}), len(name)+2
	}
	for _, row := range s.Rows {
		cells := make([]any, len(row))
		for i, value := range row {
			cells[i] = excelize.Cell{StyleID: styles[2], Value: value}
			if text, ok := value.(string); ok {
				if text = safe.Text(text); len(text) > maxCell {
					text = safe.Head(text, maxCell) + "[cut]"
				}
				first, _, _ := strings.Cut(text, "\n")
				cells[i], widths[i] = excelize.Cell{StyleID: styles[1], Value: text}, max(widths[i], utf8.RuneCountInString(first))
			}
		}
		rows = append(rows, cells)
	}
	w, err := book.NewStreamWriter(s.Name)
	if err != nil {
		return err
	}
	for i, width := range widths {
		if err := w.SetColWidth(i+1, i+1, float64(min(width, 60)+2)); err != nil {
			return err
		}
	}
	if err := w.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	for i, row := range rows {
		if err := w.SetRow(fmt.Sprint("A", i+1), row); err != nil {
			return err
		}
	}
	return w.Flush()
}
