package formats

import (
	"regexp"

	"engage/findings"
)

type wafw00fRecord struct{ URL, Firewall, Manufacturer string }

func readWafw00fJSON(p *parser) error { return eachRecord(p, p.wafw00f) }

func readWafw00fCSV(p *parser) error {
	return p.eachRow(func(r row) error { return p.wafw00f(&wafw00fRecord{r["url"], r["firewall"], r["manufacturer"]}) })
}

// The text is a table with margins of three spaces. Newer versions add the URL that was blocked.
var wafw00fMark = regexp.MustCompile(`(?m)^ {3,}(https?://\S+) {3,}(?:\S.*? {3,})?(\S.*) \((.+)\) *$`)

func readWafw00fText(p *parser) error {
	return p.eachLine(func(line string) error {
		if m := wafw00fMark.FindStringSubmatch(line); m != nil {
			return p.wafw00f(&wafw00fRecord{m[1], m[2], m[3]})
		}
		return nil
	})
}

func (p *parser) wafw00f(r *wafw00fRecord) error {
	g := page{url: r.URL}
	if r.Firewall != "None" && r.Firewall != "" {
		g.technologies = []findings.Technology{{Name: r.Firewall, Detail: "web application firewall; maker: " + r.Manufacturer}}
	}
	return p.page(g)
}
