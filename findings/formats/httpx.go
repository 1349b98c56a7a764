package formats

import (
	"cmp"
	"slices"
	"strings"

	"engage/findings"
)

// An httpxRecord is one probe. Early versions spell their keys with hyphens.
type httpxRecord struct {
	Timestamp, URL, Host, Title, Webserver, Location string
	Failed                                           bool
	Tech, Technologies                               loose

	HostIP     string `json:"host_ip"`
	Status     loose  `json:"status_code"`
	StatusDash loose  `json:"status-code"`
	Length     loose  `json:"content_length"`
	LengthDash loose  `json:"content-length"`
}

func readHTTPX(p *parser) error {
	return eachRecord(p, func(r *httpxRecord) error {
		if r.Failed {
			return nil
		}
		p.when = parseTime(r.Timestamp)
		// Host is the address that was dialled, until host_ip took that over.
		g := page{url: r.URL, address: cmp.Or(r.HostIP, r.Host), server: r.Webserver, Path: findings.Path{
			Status: number(r.Status.String() + r.StatusDash.String()), Size: number(r.Length.String() + r.LengthDash.String()),
			Title: r.Title, Redirect: r.Location,
		}}
		for _, technology := range slices.Concat(r.Tech, r.Technologies) {
			name, version, _ := strings.Cut(technology, ":")
			g.technologies = append(g.technologies, findings.Technology{Name: name, Version: version})
		}
		return p.page(g)
	})
}
