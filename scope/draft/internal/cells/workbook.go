package cells

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/xuri/excelize/v2"

	"engage/scope"
	"engage/scope/draft/internal/hosts"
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
	var aside []string
	for i, name := range book.GetSheetList() {
		sheet, err := readSheet(book, name, styles, i, &b)
		if err == nil {
			aside, err = sheet.addComments(book, name, aside)
		}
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
	if aside = append(aside, boxes...); len(aside) > 0 {
		rows, problem := readLines("# " + strings.Join(aside, "\n# "))
		return File{Sheets: append(file.Sheets, Sheet{Name: "comments and text boxes", Aside: true, Rows: rows})}, problem
	}
	return file, nil
}

func readSheet(book *excelize.File, name string, styles *styles, index int, b *budget) (Sheet, error) {
	visible, err := book.GetSheetVisible(name)
	if err != nil {
		return Sheet{}, err
	}
	sheet := Sheet{Name: tidy(name), Hidden: !visible}
	part := styles.partOfSheet(index)
	if strings.Contains(part, "chartsheets/") {
		return sheet, nil
	}
	var looks *looks
	var looksErr error
	var beside sync.WaitGroup
	data := styles.part(part)
	beside.Go(func() { looks, looksErr = styles.looksOf(data) })
	sheet.Rows, err = readRows(book, name, b)
	if beside.Wait(); looksErr != nil || err != nil {
		return sheet, cmp.Or(looksErr, err)
	}
	if err := sheet.fillMerged(looks.merged, b); err != nil {
		return sheet, err
	}
	for i := range sheet.Rows {
		sheet.Rows[i].Mark = looks.markOf(sheet.Rows[i])
	}
	return sheet, nil
}

func readRows(book *excelize.File, name string, b *budget) (all []Row, err error) {
	rows, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns() // as shown: Excel stores the ports 22,443 as one number
		if err != nil {
			return nil, err
		}
		b.cells++ // excelize steps through the empty rows too
		if problem := b.add(&all, line, cells); problem != nil {
			return nil, scope.Problems{*problem}
		}
	}
	return all, rows.Close()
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

// addComments gives each comment to its row or, if that has no host, appends it to aside.
func (s *Sheet) addComments(book *excelize.File, name string, aside []string) ([]string, error) {
	if len(s.Rows) == 0 {
		return aside, nil
	}
	comments, err := book.GetComments(name)
	for _, c := range comments {
		text := c.Text
		for _, run := range c.Paragraph {
			text += run.Text
		}
		text = strings.TrimPrefix(text, c.Author+":")
		_, line, _ := excelize.CellNameToCoordinates(c.Cell) // no row has the line of a bad name
		if i, ok := s.find(line); ok && slices.ContainsFunc(s.Rows[i].Cells, hosts.In) {
			s.Rows[i].Comment = tidy(s.Rows[i].Comment + " " + strings.TrimSpace(text))
		} else {
			aside = append(aside, tidy(text))
		}
	}
	return aside, err
}
