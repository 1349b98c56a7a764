package report

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"engage/engagement"
	"engage/engagement/internal/report/document"
	"engage/findings"
)

var keep = flag.String("keep", "", "a folder to leave the sample reports in, to look at")

const writeUp = `The **order** page puts its *id* into a query: ` + "`WHERE id = '<b>7</b>'`" + `. See [the guide](https://example.com/guide?a=1&b=2).

1. Sign in as any customer.
2. Open an order of another:
   - with the browser
   - or with a client

` + "```\nGET /orders/7 HTTP/1.1\n\tHost: shop.example.com\n```" + `

> The page says "welcome".

| Role | Sees |
|---|---|
| guest | nothing |
| customer | **every** order |
`

// scripts has text that needs a font of the machine's, shaping, or another direction.
var scripts = []string{"Zażółć gęślą", "Привет мир", "Καλημέρα", "管理员登录页面", "ログイン", "관리자", "שלום עולם", "مرحبا بالعالم", "प्रशासक लॉगिन", "สวัสดี"}

// screenshot draws what compresses like a window full of text.
func screenshot(seed, w, h int) *image.NRGBA {
	m, random := image.NewNRGBA(image.Rect(0, 0, w, h)), rand.New(rand.NewPCG(uint64(seed), 1))
	draw.Draw(m, m.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(m, image.Rect(0, 0, w, h/12), image.NewUniform(color.RGBA{30, 60, 120, 255}), image.Point{}, draw.Src)
	for y := h / 8; y+12 < h; y += 28 {
		for x := range random.IntN(w*3/4) * 12 {
			if random.IntN(3) == 0 {
				grey := uint8(random.IntN(4) * 60)
				m.SetNRGBA(20+x/12, y+x%12, color.NRGBA{grey, grey, grey, 255})
			}
		}
	}
	return m
}

func asPNG(m image.Image) []byte {
	var out bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, m)
	return must(out.Bytes(), err)
}

func asJPEG(m image.Image) []byte {
	var out bytes.Buffer
	err := jpeg.Encode(&out, m, nil)
	return must(out.Bytes(), err)
}

func attach(in *Input, finding int, file []byte, caption string) {
	sum := fmt.Sprintf("%x", sha256.Sum256(file))
	in.Pictures[sum] = must(document.ReadPicture(file))
	in.Findings[finding].Attachments = append(in.Findings[finding].Attachments, engagement.Attachment{Name: "shot", Caption: caption, Width: 1, SHA256: sum})
}

// writtenUp returns an input with n findings as a person writes them.
func writtenUp(n int) *Input {
	in := saying("nothing")
	in.Status.Client, in.Findings, in.Pictures = "Example Shop", nil, map[string]*document.Picture{}
	in.Texts = engagement.ReportTexts{Summary: "Customers can read **each other's orders**.", Method: "By hand.", NotTested: "The payment page."}
	for i := range n {
		in.Findings = append(in.Findings, engagement.Finding{
			ID: fmt.Sprint("find-", i), Status: engagement.FindingConfirmed, AddedBy: "tester", Markdown: []string{"description", "impact", "steps", "remediation"},
			Citations: []engagement.Citation{{Run: "run-1"}}, Sighting: engagement.Sighting{FirstSeen: noon},
			Finding: findings.Finding{
				Title: fmt.Sprint("Orders of other customers can be read, case ", i), Severity: severities[i%5], Asset: findings.Asset{Address: "203.0.113.7", Port: 443, Protocol: "tcp"},
				Description: strings.Repeat("The page takes an order's number from the address, and never asks whose order it is. ", 6), Steps: writeUp,
				Impact: "Names and addresses of all customers.", Remediation: "Check the owner of each order.", Evidence: strings.Repeat("HTTP/1.1 200 OK\n", 8),
				CVSS: 6.5, CVSSVector: "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:N", References: []string{"https://example.com/advisory"},
			},
		})
	}
	in.Exchanges = map[engagement.Contact]engagement.Exchange{in.Contacts()[0]: {Sent: 14, Received: 11, First: noon}}
	return in
}

func sample() *Input {
	in := writtenUp(3)
	in.Findings[0].Impact = strings.Join(scripts, "\n\n") + "\n\nNo font has \U00013460."
	in.Findings[1].Title = `=HYPERLINK("https://example.com") </w:t><w:br/> {{client}} (a\)`
	attach(in, 0, asPNG(screenshot(1, 1280, 720)), "Another customer's order")
	attach(in, 1, asJPEG(screenshot(2, 600, 300)), "A photograph")
	return in
}

func save(t testing.TB, name string, file []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if *keep != "" {
		path = filepath.Join(*keep, name)
	}
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// poppler runs one of its programs, and fails if that has anything to say against the file.
func poppler(t *testing.T, argv ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs poppler-utils, and fonts")
	}
	var complaints bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("%s: %v: %s", argv[0], err, &complaints)
	}
	return string(out)
}

func checkHas(t *testing.T, text string, wanted ...string) {
	t.Helper()
	squeezed := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for _, want := range wanted {
		if !strings.Contains(squeezed(text), squeezed(want)) {
			t.Errorf("it lacks %q", want)
		}
	}
}

// checkContents follows each line of the contents to its page.
func checkContents(t *testing.T, pages []string, entries int) {
	t.Helper()
	lines := regexp.MustCompile(`(?m)^\s*(\S.*?)[ .]{3,}(\d+)$`).FindAllStringSubmatch(pages[1], -1)
	if len(lines) != entries {
		t.Errorf("the contents have %d lines, and not %d:\n%s", len(lines), entries, pages[1])
	}
	for _, l := range lines {
		var page int
		must(fmt.Sscan(l[2], &page))
		if title := l[1][:min(len(l[1]), 20)]; !regexp.MustCompile(`(?m)^\s*` + regexp.QuoteMeta(title)).MatchString(pages[page-1]) {
			t.Errorf("%q is not on page %d", l[1], page)
		}
	}
}

var saidInSample = []string{"each other's orders", "WHERE id = '<b>7</b>'", "(https://example.com/guide?a=1&b=2)", "Figure 1. Another customer's order", "14 to 203.0.113.7:443/tcp and 11 back"}

func TestPDF(t *testing.T) {
	in := sample()
	path := save(t, "sample.pdf", written(in, "pdf"))
	pages := strings.Split(strings.TrimSuffix(poppler(t, "pdftotext", "-layout", path, "-"), "\f"), "\f")
	for i, page := range pages[1:] {
		checkHas(t, page, "DRAFT", fmt.Sprintf("Page %d of %d", i+2, len(pages)))
	}
	checkContents(t, pages, 14)
	text := poppler(t, "pdftotext", path, "-")
	checkHas(t, text, saidInSample...)
	checkHas(t, text, scripts...)
	checkHas(t, text, in.Findings[1].Title, `No font has \U00013460.`)
	if pictures := poppler(t, "pdfimages", "-list", path); !regexp.MustCompile(`(?s)1280 +720 .* 600 +300 `).MatchString(pictures) {
		t.Errorf("its pictures are\n%s", pictures)
	}
	poppler(t, "pdftoppm", "-r", "20", path, filepath.Join(t.TempDir(), "page"))
}

func unzip(file []byte) map[string][]byte {
	parts := map[string][]byte{}
	for _, f := range must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		parts[f.Name] = must(io.ReadAll(must(f.Open())))
	}
	return parts
}

// wordsOf reads a part of a DOCX strictly, and returns its text with a line for each paragraph.
func wordsOf(t *testing.T, part []byte) string {
	t.Helper()
	var text strings.Builder
	for d := xml.NewDecoder(bytes.NewReader(part)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return text.String()
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.EndElement:
			if token.Name.Local == "p" {
				text.WriteString("\n")
			}
		}
	}
}

func TestDOCX(t *testing.T) {
	in := sample()
	file := written(in, "docx")
	save(t, "sample.docx", file)
	parts, pictures := unzip(file), 0
	for name, part := range parts {
		if strings.HasPrefix(name, "word/media/") {
			_, _, err := image.Decode(bytes.NewReader(part))
			pictures += must(1, err)
		} else {
			wordsOf(t, part)
		}
	}
	text := wordsOf(t, parts["word/document.xml"])
	checkHas(t, text, saidInSample...)
	checkHas(t, text, scripts...)
	checkHas(t, text, in.Findings[1].Title)
	checkHas(t, wordsOf(t, parts["word/header.xml"]), "Example Shop", "DRAFT")
	if pictures != 2 {
		t.Errorf("it has %d pictures", pictures)
	}
}

func TestXLSX(t *testing.T) {
	in := sample()
	in.Findings[1].Evidence = "+1 _x0041_ \x1b"
	file := written(in, "xlsx")
	save(t, "sample.xlsx", file)
	rows := must(must(excelize.OpenReader(bytes.NewReader(file))).GetRows("Findings (draft)"))
	if len(rows) != 4 || rows[2][0] != "F2" || rows[2][2] != "6.5" || rows[2][3] != in.Findings[1].Title || rows[2][14] != `+1 _x0041_ \x1b` {
		t.Errorf("the rows are %q", rows)
	}
	for name, part := range unzip(file) {
		if regexp.MustCompile(`<f[ >]|<hyperlink`).Match(part) {
			t.Errorf("%s has a formula or a link", name)
		}
	}
}

func TestWriteUpsInHTMLAndMarkdown(t *testing.T) {
	in := sample()
	save(t, "sample.md", written(in, "markdown"))
	save(t, "sample.html", written(in, "html"))
	for _, page := range [][]byte{written(in, "html"), rendered(in)} {
		elements, words := shape(page)
		checkHas(t, words, saidInSample...)
		if all := " " + strings.Join(elements, " ") + " "; strings.Contains(all, " b ") || !strings.Contains(all, " em ") {
			t.Errorf("its elements are%s", all)
		}
	}
	if n := bytes.Count(written(in, "html"), []byte(`src="data:image/`)); n != 2 {
		t.Errorf("the page has %d pictures", n)
	}
}

func TestPictures(t *testing.T) {
	whole, photo := asPNG(screenshot(1, 200, 100)), asJPEG(screenshot(1, 200, 100))
	for want, file := range map[string][]byte{"cut short": whole[:len(whole)/2], "damaged": photo[:len(photo)/2], "cannot be read": []byte("<svg/>")} {
		if _, err := document.ReadPicture(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("one that is %q gives %v", want, err)
		}
	}
	// A cropping tool may leave the rest of the old picture after the end of the new.
	p := must(document.ReadPicture(append(whole[:len(whole):len(whole)], "left over"...)))
	if again := must(png.Decode(bytes.NewReader(p.File))); bytes.Contains(p.File, []byte("left over")) || !bytes.Equal(again.(*image.RGBA).Pix, screenshot(1, 200, 100).Pix) {
		t.Error("a PNG keeps more than its pixels, or loses some")
	}
	// A camera held upright: the top of what it stored, which is blue, belongs on the right.
	exif := "Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	p = must(document.ReadPicture(append(append([]byte{0xff, 0xd8, 0xff, 0xe1, 0, byte(len(exif) + 2)}, exif...), photo[2:]...)))
	if red, _, _, _ := must(jpeg.Decode(bytes.NewReader(p.File))).At(97, 100).RGBA(); p.Width != 100 || red > 0x4000 || bytes.Contains(p.File, []byte("Exif")) {
		t.Errorf("a turned photograph is %d wide, with red %x on its right", p.Width, red)
	}
}

// The longest texts that a finding can have, with nowhere to break them, lose nothing.
func TestAwkwardTextFillsPages(t *testing.T) {
	in := writtenUp(2)
	f := &in.Findings[0]
	f.Title, f.Evidence, f.Description = strings.Repeat("W", 300), strings.Repeat("Ж", 8000), strings.Repeat("> - ", 2000)+"deep"
	f.Impact = strings.Repeat("|a", 40) + "|\n" + strings.Repeat("|-", 40) + "|\n|" + strings.Repeat("Џ ", 4000) + "|\n\n-\n\n#\n\n```\n```\n\n|x|\n|-|"
	f.Steps, f.Remediation = "e"+strings.Repeat("\u0301", 8000), strings.Repeat("**a**א", 2000)
	text := poppler(t, "pdftotext", save(t, "awkward.pdf", written(in, "pdf")), "-")
	if strings.Count(text, "Ж") != 8000 || strings.Count(text, "Џ") != 4000 || !strings.Contains(text, "deep") {
		t.Errorf("it has %d of 8000 letters of evidence, and %d of 4000 in a cell", strings.Count(text, "Ж"), strings.Count(text, "Џ"))
	}
	for _, format := range []string{"docx", "xlsx", "html", "markdown"} {
		written(in, format)
	}
}
