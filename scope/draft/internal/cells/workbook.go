package cells

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"engage/scope"
)

func readWorkbook(data []byte) (File, *scope.Problem) {
	damaged := func(err error) *scope.Problem {
		return refusal(1, fmt.Sprintf("the file is a zip archive, but no workbook that can be read: %.200s", err), "save it again as .xlsx")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return File{}, damaged(err)
	}
	// Package zip fails a part that is longer than it claims.
	var size uint64
	for _, part := range archive.File {
		if size += min(part.UncompressedSize64, maxUnpacked+1); size > maxUnpacked {
			return File{}, refusal(1, fmt.Sprintf("the workbook unpacks to more than %d MiB", maxUnpacked>>20), "keep only the list of hosts")
		}
	}
	// With both limits alike, nothing is written to a temporary file.
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxUnpacked, UnzipXMLSizeLimit: maxUnpacked})
	if err != nil {
		return File{}, damaged(err)
	}
	defer book.Close()
	styles, err := newStyles(book)
	if err != nil {
		return File{}, damaged(err)
	}
	var file File
	var b budget
	for i, name := range book.GetSheetList() {
		sheet, err := readSheet(book, name, styles, i, &b)
		if problems, ok := errors.AsType[scope.Problems](err); ok {
			return File{}, &problems[0]
		} else if err != nil {
			return File{}, damaged(fmt.Errorf("reading the sheet %.40q: %w", name, err))
		}
		file.Sheets = append(file.Sheets, sheet)
	}
	boxes, err := styles.textBoxes()
	if err != nil {
		return File{}, damaged(fmt.Errorf("reading its text boxes: %w", err))
	}
	if len(boxes) > 0 {
		rows, problem := readLines(strings.Join(boxes, "\n"))
		return File{Sheets: append(file.Sheets, Sheet{Name: "text boxes", Aside: true, Rows: rows})}, problem
	}
	return file, nil
}

func readSheet(book *excelize.File, name string, styles *styles, index int, b *budget) (Sheet, error) {
	visible, err := book.GetSheetVisible(name)
	if err != nil {
		return Sheet{}, err
	}
	sheet := Sheet{Name: tidy(name), Hidden: !visible}
	looks, err := styles.looksOf(index)
	if err != nil || looks == nil {
		return sheet, err
	}
	b.cells += looks.lastLine // excelize steps through the empty rows too
	rows, err := book.Rows(name)
	if err != nil {
		return sheet, err
	}
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns() // as shown: Excel stores the ports 22,443 as one number
		if err != nil {
			return sheet, err
		}
		if problem := b.add(&sheet.Rows, line, cells); problem != nil {
			return sheet, scope.Problems{*problem}
		}
	}
	if err := rows.Close(); err != nil {
		return sheet, err
	}
	if err := sheet.fillMerged(looks.merged, b); err != nil {
		return sheet, err
	}
	for i := range sheet.Rows {
		sheet.Rows[i].Mark = looks.markOf(sheet.Rows[i])
	}
	comments, err := book.GetComments(name)
	for _, c := range comments {
		sheet.addComment(c)
	}
	return sheet, err
}

func (s *Sheet) find(line int) (int, bool) {
	return slices.BinarySearchFunc(s.Rows, line, func(r Row, line int) int { return cmp.Compare(r.Line, line) })
}

// fillMerged gives each row of a merged cell its text, as a reader sees it.
func (s *Sheet) fillMerged(merged []area, b *budget) error {
	for _, a := range merged {
		top, ok := s.find(a.top)
		if !ok || s.Rows[top].Cell(a.column) == "" {
			continue
		}
		for i := top + 1; i < len(s.Rows) && s.Rows[i].Line <= a.bottom; i++ {
			row := &s.Rows[i]
			missing := max(0, a.column+1-len(row.Cells))
			if b.cells += 1 + missing; b.cells > maxCells {
				return errors.New("too many cells are merged")
			}
			row.Cells = append(row.Cells, make([]string, missing)...)
			row.Cells[a.column] = cmp.Or(row.Cells[a.column], s.Rows[top].Cells[a.column])
		}
	}
	return nil
}

func (s *Sheet) addComment(c excelize.Comment) {
	text := c.Text
	for _, run := range c.Paragraph {
		text += run.Text
	}
	_, line, _ := excelize.CellNameToCoordinates(c.Cell) // no row has the line of a bad name
	if i, ok := s.find(line); ok {
		s.Rows[i].Comment = tidy(s.Rows[i].Comment + " " + strings.TrimPrefix(text, c.Author+":"))
	}
}
