package formats

import (
	"engage/findings"
)

type ffufResult struct {
	URL, Host, RedirectLocation string
	Status, Length              loose
}

// readFfufJSON reads -of json and -of ejson.
func readFfufJSON(p *parser) error {
	return p.eachDocument(members{
		"time":    text(func(s string) { p.when = parseTime(s) }),
		"results": elements(value(p.ffufResult)),
	}.read)
}

// readFfufLines reads what -json prints.
func readFfufLines(p *parser) error { return eachRecord(p, p.ffufResult) }

func readFfufCSV(p *parser) error {
	return p.eachRow(func(r row) error {
		return p.ffufResult(&ffufResult{URL: r["url"], RedirectLocation: r["redirectlocation"], Status: loose{r["status_code"]}, Length: loose{r["content_length"]}})
	})
}

func (p *parser) ffufResult(r *ffufResult) error {
	asked, _ := findings.Locate(r.Host) // the Host header, which may be what was fuzzed
	return p.page(page{url: r.URL, Path: findings.Path{
		Hostname: asked.Hostname, Status: number(r.Status.String()), Size: number(r.Length.String()), Redirect: r.RedirectLocation,
	}})
}
