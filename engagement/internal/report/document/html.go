package document

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the page and its style
	"encoding/base64"
	"html/template"
	"strings"
)

var (
	//go:embed report.html
	pageSource string
	//go:embed report.css
	style string

	page = template.Must(template.New("").Funcs(template.FuncMap{"source": source}).Parse(pageSource))
)

// HTML returns the report as one file. It has no script and loads nothing, and
// its own content security policy would refuse both, and any style but its own.
func HTML(d *Document) ([]byte, error) {
	css := strings.ReplaceAll(style, "\r\n", "\n") // as a browser will hash it
	sum := sha256.Sum256([]byte(css))
	var out bytes.Buffer
	err := page.Execute(&out, struct {
		*Document
		Policy string
		Style  template.CSS
	}{
		d, "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
		template.CSS(css), // It is this package's own file.
	})
	return out.Bytes(), err
}

// source is a picture's attribute. It is made here whole, since the template would escape each plus sign in it.
func source(p *Picture) template.HTMLAttr {
	return template.HTMLAttr(`src="data:image/` + p.Format + ";base64," + base64.StdEncoding.EncodeToString(p.File) + `"`)
}
