package report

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

	page = template.Must(template.New("").Parse(pageSource))
)

// HTML returns the report as one file. It has no script and loads nothing, and
// its own content security policy would refuse both, and any style but its own.
func HTML(in *Input) ([]byte, error) {
	d, err := compose(in)
	if err != nil {
		return nil, err
	}
	css := strings.ReplaceAll(style, "\r\n", "\n") // as a browser will hash it
	sum := sha256.Sum256([]byte(css))
	var out bytes.Buffer
	err = page.Execute(&out, struct {
		*document
		Policy string
		Style  template.CSS
	}{
		d, "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
		template.CSS(css), // It is this package's own file.
	})
	return out.Bytes(), err
}
