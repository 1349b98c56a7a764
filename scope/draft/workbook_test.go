package draft

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// A book is a workbook in the making.
type book struct {
	*excelize.File
	t testing.TB
}

func newBook(t testing.TB) book { return book{excelize.NewFile(), t} }

func (b book) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// sheet adds rows whose cells have bars between them.
func (b book) sheet(name string, rows ...string) book {
	_, err := b.NewSheet(name)
	b.must(err)
	for i, row := range rows {
		cells := strings.Split(row, "|")
		b.must(b.SetSheetRow(name, fmt.Sprint("A", i+1), &cells))
	}
	return b
}

func (b book) style(sheet, cell string, style excelize.Style) {
	id, err := b.NewStyle(&style)
	b.must(err)
	b.must(b.SetCellStyle(sheet, cell, cell, id))
}

func (b book) files() []File {
	data, err := b.WriteToBuffer()
	b.must(err)
	return []File{{Name: "book.xlsx", Data: data.Bytes()}}
}

func answering(about Subject, which, meaning string) Options {
	return Options{Answers: []Answer{{about, which, meaning}}}
}

func TestSheets(t *testing.T) {
	const both = "+192.0.2.0/24 -192.0.2.9"
	for name, want := range map[string]string{
		"Out of Scope": both, "Exclusions": both, "DoNotScan": both, "OOS": both, "Excluded servers": both, "Ausgeschlossen": both,
		"Web servers": "+192.0.2.0/24 +192.0.2.9", "Sheet2": "+192.0.2.0/24 +192.0.2.9",
		"Kielletyt": "?Kielletyt1", "Third party": "?Third party1", "Phase 2 (later)": "?Phase 2 (later)1",
	} {
		files := newBook(t).sheet("Cover", "Acme Widgets", "Prepared by|Jo Bloggs").sheet("Hosts", "IP|Owner", "192.0.2.0/24|IT").sheet(name, "Target", "192.0.2.9").files()
		check(t, files, Options{}, want)
		check(t, files, answering(AboutSheet, name, out), both)
	}
	b := newBook(t).sheet("Hosts", "192.0.2.1").sheet("Servers", "IP|In scope", "192.0.2.9|yes")
	b.must(b.SetSheetVisible("Servers", false))
	check(t, b.files(), Options{}, "?Servers1")
	check(t, b.files(), answering(AboutSheet, "servers", ignore), "+192.0.2.1")
}

func TestRowsThatAreSetApart(t *testing.T) {
	struck, grey := &excelize.Font{Strike: true}, 0
	for name, mark := range map[string]func(book){
		"struck": func(b book) { b.style("S", "A3", excelize.Style{Font: struck}) },
		"a struck run": func(b book) {
			b.must(b.SetCellRichText("S", "A3", []excelize.RichTextRun{{Text: "192.0.2.9", Font: struck}}))
		},
		"hidden":   func(b book) { b.must(b.SetRowVisible("S", 3, false)) },
		"red text": func(b book) { b.style("S", "A3", excelize.Style{Font: &excelize.Font{Color: "FF0000"}}) },
		"greyed out": func(b book) {
			b.style("S", "A3", excelize.Style{Font: &excelize.Font{ColorTheme: &grey, ColorTint: -0.35}})
		},
		"red fill": func(b book) {
			b.style("S", "A3", excelize.Style{Fill: excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{"FFC7CE"}}})
		},
		"a comment": func(b book) {
			b.must(b.AddComment("S", excelize.Comment{Cell: "A3", Author: "Jo", Text: "Jo: ask the vendor"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBook(t).sheet("S", "IP|In scope", "192.0.2.0/24|yes", "192.0.2.9|yes")
			mark(b)
			check(t, b.files(), Options{}, "?S3")
			_, questions := outcome(t, b.files(), Options{})
			if len(questions) == 1 {
				check(t, b.files(), Options{Answers: questions[0].Answers[1:2]}, "+192.0.2.0/24 -192.0.2.9")
			}
		})
	}
}

func TestTextBoxesAreRead(t *testing.T) {
	b := newBook(t).sheet("S", "192.0.2.0/24")
	b.must(b.AddShape("S", &excelize.Shape{Cell: "D2", Type: "rect", Paragraph: []excelize.RichTextRun{{Text: "Do not scan 192.0.2.9"}}}))
	check(t, b.files(), Options{}, "+192.0.2.0/24 -192.0.2.9")
}

func TestCommentsOnNoHostAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"Keep away from the printers": "?comments and text boxes1",
		"Excluded":                    "?comments and text boxes1",
		"One address in each row":     "+192.0.2.0/24",
	} {
		b := newBook(t).sheet("S", "IP|Owner", "192.0.2.0/24|IT")
		b.must(b.AddComment("S", excelize.Comment{Cell: "A1", Text: text}))
		check(t, b.files(), Options{}, want)
	}
}

func TestTitleOfASheetOfExclusions(t *testing.T) {
	b := newBook(t).sheet("Hosts", "192.0.2.0/24").sheet("Excluded", "Acme Widgets", "", "IP|Reason", "192.0.2.9|fragile")
	check(t, b.files(), Options{}, "+192.0.2.0/24 -192.0.2.9")
	check(t, b.sheet("Excluded", "Acme Widgets", "", "IP|Reason", "192.0.2.9|fragile", "the printers").files(), Options{}, "?Excluded5")
}

func TestMergedCells(t *testing.T) {
	b := newBook(t).sheet("S", "Acme Widgets: perimeter", "Host|Ports||In scope", "|TCP|UDP", "192.0.2.0/24|80|53|yes", "192.0.2.9|||no", "192.0.2.10")
	for _, area := range [][2]string{{"A1", "D1"}, {"A2", "A3"}, {"B2", "C2"}, {"D2", "D3"}, {"D5", "D6"}} {
		b.must(b.MergeCell("S", area[0], area[1]))
	}
	check(t, b.files(), Options{}, "+192.0.2.0/24 (80, udp/53) -192.0.2.9 -192.0.2.10")
}

func TestCellsAreReadAsShown(t *testing.T) {
	b := newBook(t).sheet("S", "IP|Ports|Excluded", "192.0.2.0/24", "192.0.2.9")
	b.must(b.SetSheetRow("S", "B2", &[]any{443, false}))
	b.must(b.SetSheetRow("S", "B3", &[]any{22443, true}))
	b.style("S", "B3", excelize.Style{NumFmt: 3}) // what Excel makes of a typed 22,443
	check(t, b.files(), Options{}, "+192.0.2.0/24 (443) -192.0.2.9 (22, 443, udp/22, udp/443)")
}

// rezipped returns a workbook with the part of its second sheet changed.
func rezipped(t *testing.T, change func(string) string) []File {
	b := newBook(t).sheet("S", "192.0.2.0/24", "Out of scope", "192.0.2.9")
	files := b.files()
	r, err := zip.NewReader(bytes.NewReader(files[0].Data), int64(len(files[0].Data)))
	b.must(err)
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, part := range r.File {
		if part.Name != "xl/worksheets/sheet2.xml" {
			b.must(w.Copy(part))
			continue
		}
		from, err := part.Open()
		b.must(err)
		xml, err := io.ReadAll(from)
		b.must(err)
		to, err := w.Create(part.Name)
		b.must(err)
		_, err = io.WriteString(to, change(string(xml)))
		b.must(err)
	}
	b.must(w.Close())
	files[0].Data = data.Bytes()
	return files
}

func TestDamagedWorkbooksAreRefused(t *testing.T) {
	for cause, change := range map[string]func(string) string{
		"unpacks to more than": func(xml string) string { return xml + strings.Repeat(" ", 100<<20) },
		"reading the sheet":    func(xml string) string { return strings.Split(xml, `<row r="3"`)[0] },
		"columns":              func(xml string) string { return strings.Replace(xml, `r="A3"`, `r="XFD3"`, 1) },
		"out of order":         func(xml string) string { return strings.Replace(xml, `<row r="3"`, `<row r="2"`, 1) },
		"beyond":               func(xml string) string { return strings.Replace(xml, `<row r="3"`, `<row r="2000000000"`, 1) },
	} {
		if _, questions := outcome(t, rezipped(t, change), Options{}); len(questions) != 1 || !strings.Contains(questions[0].Text, cause) {
			t.Errorf("got %v, want %q", questions, cause)
		}
	}
}
