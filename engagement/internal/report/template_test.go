package report

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"engage/engagement/internal/report/docx"
	"engage/test/lab"
)

// edited returns the default template with some of its parts changed.
func edited(change func(parts map[string][]byte)) []byte {
	parts := unzip(must(docx.DefaultTemplate()))
	change(parts)
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	for name, part := range parts {
		must(must(z.Create(name)).Write(part))
	}
	err := z.Close()
	return must(out.Bytes(), err)
}

// paragraphs makes one of each text, divided into runs at each "|" as Word would after a spelling check.
func paragraphs(texts ...string) (xml string) {
	for _, text := range texts {
		xml += "<w:p><w:r><w:t>" + strings.ReplaceAll(text, "|", `</w:t></w:r><w:proofErr w:type="spellStart"/><w:r><w:rPr><w:i/></w:rPr><w:t>`) + "</w:t></w:r></w:p>"
	}
	return xml
}

func withBody(xml string) []byte {
	return edited(func(parts map[string][]byte) {
		parts["word/document.xml"] = regexp.MustCompile(`<w:body>.*<w:sectPr>`).ReplaceAllLiteral(parts["word/document.xml"], []byte("<w:body>"+xml+"<w:sectPr>"))
		parts["word/header.xml"] = bytes.ReplaceAll(parts["word/header.xml"], []byte("{{status}}"), nil)
	})
}

func filled(in *Input, template []byte) ([]byte, error) {
	d, _, err := Compose(in)
	return Write(must(d, err), "docx", template)
}

func TestTemplates(t *testing.T) {
	in := writtenUp(2)
	in.Version, in.Findings[1].Title = 3, "{{client}} & <co>"
	first := in.Findings[0].Title
	row := func(cell string) string { return "<w:tr><w:tc>" + paragraphs(cell) + "</w:tc></w:tr>" }
	for body, want := range map[string]string{
		paragraphs("For {|{cl|ient}|}, {{ Status }}|{{version}}.", "{{con|tents}}", "{{retest}}"):                           "For Example Shop, Version 33.\n",
		paragraphs("{{#find|ings}}", "{{finding.number}}: {{finding.title}}", "{{finding.remedy}}", "{{/findings}}", "End"): "F1: " + first + "\nCheck the owner of each order.\nF2: {{client}} & <co>\nCheck the owner of each order.\nEnd\n",
		"<w:tbl>" + row("Head") + row("{{finding.severity}}") + "</w:tbl>" + paragraphs("{{retest}}"):                       "Head\ncritical\nhigh\n",
	} {
		if got := wordsOf(t, unzip(must(filled(in, withBody(body))))["word/document.xml"]); strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("%s\ngives %q, and not %q", body, got, want)
		}
	}
	t.Run("a letterhead gets the whole report, and a draft its mark", func(t *testing.T) {
		text := wordsOf(t, unzip(must(filled(writtenUp(1), withBody(paragraphs("Our firm")))))["word/document.xml"])
		checkHas(t, text, "DRAFT Our firm", first, "Appendix A")
	})
}

func TestWrongTemplates(t *testing.T) {
	whole := must(docx.DefaultTemplate())
	replacing := func(part, old, replacement string) []byte {
		return edited(func(parts map[string][]byte) {
			parts[part] = bytes.ReplaceAll(parts[part], []byte(old), []byte(replacement))
		})
	}
	for want, template := range map[string][]byte{
		`"{{cleint}}" is no placeholder; did you mean {{client}}?`: withBody(paragraphs("{{cle|int}}")),
		`"{{finding.colour}}" is no placeholder`:                   withBody(paragraphs("{{#findings}}", "{{finding.colour}}", "{{/findings}}")),
		`"{{customer}}" is no placeholder; there are`:              replacing("word/header.xml", "{{client}}", "{{customer}}"),
		`"For {{client" is no placeholder`:                         withBody(paragraphs("For {{client")),
		`"{% for f in findings %}" is no placeholder`:              withBody(paragraphs("{% for f in findings %}")),
		"{{summary}} needs a paragraph to itself":                  withBody(paragraphs("Summary: {{summary}}")),
		"{{finding.title}} must stand between":                     withBody(paragraphs("{{finding.title}}")),
		"{{#findings}} has no {{/findings}}":                       withBody(paragraphs("{{#findings}}")),
		"{{/findings}} has no {{#findings}}":                       withBody(paragraphs("{{/findings}}")),
		"{{scope}} would be repeated":                              withBody(paragraphs("{{#findings}}", "{{scope}}", "{{/findings}}")),
		"{{findings}} cannot stand in a header":                    replacing("word/header.xml", "{{client}}", "{{findings}}"),
		"damaged or cut short":                                     whole[:len(whole)/2],
		`"word/document.xml" is damaged`:                           replacing("word/document.xml", "</w:body>", ""),
		"more than 256 MiB of text":                                withBody(strings.Repeat(paragraphs("{{contents}}"), 100)),
		"no Word document":                                         []byte("%PDF-1.7"),
		"an old .doc":                                              []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
		"macros":                                                   replacing("[Content_Types].xml", "document.main", "macroEnabled.main"),
		"Strict":                                                   replacing("word/document.xml", "schemas.openxmlformats.org/wordprocessingml/2006", "purl.oclc.org/ooxml/wordprocessingml"),
		"unpacks to more than":                                     edited(func(parts map[string][]byte) { parts["large"] = make([]byte, 101<<20) }),
	} {
		in := writtenUp(1)
		in.Findings = nil // a placeholder is wrong even if nothing would fill it
		_, err := filled(in, template)
		if _, ok := errors.AsType[*docx.TemplateError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

var emptyElement = regexp.MustCompile(`<(w:\w+)></w:\w+>`)

// testdata/team.docx is testdata/team.fodt as LibreOffice 7.4 saves it.
func TestATeamsTemplateKeepsItsLook(t *testing.T) {
	template := must(os.ReadFile("testdata/team.docx"))
	file := must(filled(sample(), template))
	save(t, "team.docx", file)
	before, after, logos := unzip(template), unzip(file), 0
	for name, part := range before {
		switch {
		case name == "word/styles.xml":
			for _, style := range regexp.MustCompile(`<w:style .*?</w:style>`).FindAll(part, -1) {
				if style = emptyElement.ReplaceAll(style, []byte("<$1/>")); !bytes.Contains(after[name], style) {
					t.Errorf("it has lost %s", style)
				}
			}
			if n := bytes.Count(bytes.ToLower(after[name]), []byte(`<w:name w:val="heading 1"/>`)); n != 1 {
				t.Errorf("it has %d styles for a chapter", n)
			}
		case strings.HasPrefix(name, "word/header"):
			checkHas(t, wordsOf(t, after[name]), "Example Security · Example Shop")
			checkHas(t, string(after[name]), "<a:blip r:embed=")
		case name == "word/document.xml", strings.HasPrefix(name, "word/footer"), name == "word/_rels/document.xml.rels", name == "_rels/.rels", name == "[Content_Types].xml":
		case !bytes.Equal(after[name], part):
			t.Errorf("%s has changed", name)
		case strings.HasPrefix(name, "word/media/"):
			logos++
		}
	}
	if logos != 1 {
		t.Errorf("it has %d logos", logos)
	}
	checkHas(t, wordsOf(t, after["word/document.xml"]), saidInSample...)
	if cover, _, _ := bytes.Cut(after["word/document.xml"], []byte(`<w:br w:type="page"/>`)); !bytes.Contains(cover, []byte("Authorisation")) {
		t.Error("the break after {{cover}} has come before it")
	}
}

func TestLibreOfficeRendersThem(t *testing.T) {
	if !lab.Long() {
		t.Skip("NOT RUN: it needs LibreOffice; `make test-documents` installs that and runs it")
	}
	for name, template := range map[string][]byte{"default": nil, "team": must(os.ReadFile("testdata/team.docx"))} {
		path := save(t, name+"-rendered.docx", must(filled(sample(), template)))
		convert := exec.Command("soffice", "-env:UserInstallation=file://"+t.TempDir(), "--headless", "--convert-to", "pdf", "--outdir", filepath.Dir(path), path)
		if out, err := convert.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		path = strings.TrimSuffix(path, ".docx") + ".pdf"
		checkHas(t, poppler(t, "pdftotext", path, "-"), saidInSample...)
		pages := strings.Split(poppler(t, "pdftotext", "-layout", path, "-"), "\f")
		checkContents(t, pages, map[string]int{"default": 14, "team": 7}[name])
		if template != nil {
			checkHas(t, pages[2], "Example Security · Example Shop")
		}
	}
}
