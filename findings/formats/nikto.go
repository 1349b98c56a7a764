package formats

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

type niktoHost struct {
	Host      string `xml:"targethostname,attr"`
	IP        string `xml:"targetip,attr"`
	Port      loose  `xml:"targetport,attr"`
	Banner    string `xml:"targetbanner,attr"`
	StartTime string `xml:"starttime,attr" json:"start_time"`

	ServerBanner    string      `xml:"-" json:"server_banner"`
	Vulnerabilities []niktoItem `xml:"-"`
}

type niktoItem struct {
	ID         loose  `xml:"id,attr"`
	Method     string `xml:"method,attr"`
	Msg        string `xml:"description"`
	URL        string `xml:"uri"`
	References loose  `xml:"references"`
}

func readNiktoXML(p *parser) error {
	var host niktoHost
	return p.eachTag(map[string]tagReader{
		"scandetails": attributes(func(h *niktoHost) error {
			host = *h
			return nil
		}),
		"item": element(func(item *niktoItem) error { return p.nikto(&host, item) }),
	})
}

func readNiktoJSON(p *parser) error {
	return eachRecord(p, func(h *niktoHost) error {
		for _, item := range h.Vulnerabilities {
			item.Msg = strings.ReplaceAll(item.Msg, `\"`, `"`) // it escapes quotes twice
			if err := p.nikto(h, &item); err != nil {
				return err
			}
		}
		return nil
	})
}

var niktoCSVMark = regexp.MustCompile(`^"?Nikto - v\d`)

// readNiktoCSV reads a table with no header: name, address, port, references,
// method, path and message. A host's first row has only its banner.
func readNiktoCSV(p *parser) error {
	var host niktoHost
	return p.eachLine(func(line string) error {
		if strings.Trim(line, " \",;\t") == "" || niktoCSVMark.MatchString(line) {
			return nil
		}
		_, comma := splitHeader(line) // a host's name holds no separator
		c, err := splitRow(line, cmp.Or(comma, ','))
		if err != nil || len(c) < 7 {
			return cmp.Or(err, fmt.Errorf("it has %d cells, and a row has 7", len(c)))
		}
		if c[3]+c[4]+c[5] == "" {
			host = niktoHost{Host: c[0], IP: c[1], Port: loose{c[2]}, Banner: c[6]}
			return nil
		}
		if host.IP != c[1] || host.Host != c[0] || host.Port.String() != c[2] {
			host = niktoHost{Host: c[0], IP: c[1], Port: loose{c[2]}}
		}
		return p.nikto(&host, &niktoItem{References: loose{c[3]}, Method: c[4], URL: c[5], Msg: c[6]})
	})
}

var (
	niktoMark = regexp.MustCompile(`(?m)^- Nikto v\d`)
	// The lines of its terminal output that are about the scan.
	niktoChatter = regexp.MustCompile(`^(?:End Time|SSL Info|Proxy|Message|Platform|Root page|Multiple IPs|No CGI Dir|Scan terminated|\d+ (?:requests|host\(s\)|items checked))`)
	niktoLine    = regexp.MustCompile(`^(?:\[(\d+)\] |OSVDB-\d+: )?(?:(GET|HEAD|POST|PUT|OPTIONS|TRACE|DEBUG) )?(.*?)(?: See: (.*))?$`)
	niktoZone    = regexp.MustCompile(` \(GMT(-?)(\d+)\)$`)
)

// readNiktoText reads -Format txt, and what nikto printed.
func readNiktoText(p *parser) error {
	var host niktoHost
	return p.eachLine(func(line string) error {
		line, isResult := strings.CutPrefix(strings.TrimSpace(line), "+ ")
		if !isResult || niktoChatter.MatchString(line) {
			return nil
		}
		switch label, rest, _ := strings.Cut(line, ":"); label {
		case "Target IP":
			host = niktoHost{IP: strings.TrimSpace(rest)}
		case "Target Host":
			host = niktoHost{Host: strings.TrimSpace(rest)}
		case "Target Hostname":
			host.Host = strings.TrimSpace(rest)
		case "Target Port":
			host.Port = loose{rest}
		case "Server":
			host.Banner = strings.TrimPrefix(strings.TrimSpace(rest), "No banner retrieved")
		case "Start Time":
			host.StartTime = niktoZone.ReplaceAllStringFunc(rest, func(zone string) string {
				m := niktoZone.FindStringSubmatch(zone)
				return " " + cmp.Or(m[1], "+") + strings.Repeat("0", max(0, 2-len(m[2]))) + m[2] + "00"
			})
		case "ERROR":
			p.lose("nikto says: %s", rest)
		default:
			m := niktoLine.FindStringSubmatch(line)
			return p.nikto(&host, &niktoItem{ID: loose{m[1]}, Method: m[2], Msg: m[3], References: loose{m[4]}})
		}
		return nil
	})
}

var (
	niktoPath = regexp.MustCompile(`^(/\S*): `)
	// What follows a message's first clause is a value that changes between scans.
	niktoClause = regexp.MustCompile(`[,.] |\.$`)
	// Nikto rates nothing. These messages only describe the server.
	niktoRemark = regexp.MustCompile(`(?i)uncommon header|allowed HTTP methods|identifie[sd] |^retrieved \S+ header|robots\.txt`)
)

func (p *parser) nikto(h *niktoHost, item *niktoItem) error {
	if strings.HasPrefix(item.Msg, "No web server found") || strings.HasPrefix(item.Msg, "Unable to connect") {
		p.lose("nikto says: %s", item.Msg)
		return nil
	}
	asset := assetOf(h.IP, h.Host, h.Port.String(), "tcp")
	if !named(asset) {
		return errNoHost
	}
	if port := h.Port.String(); port != "" && asset.Port == 0 {
		p.warn("line %d: %q is no port", p.in.Line(), port)
	}
	p.when = parseTime(h.StartTime)
	p.gather(findings.Service{Asset: asset, Name: "http", Product: cmp.Or(h.Banner, h.ServerBanner)})

	message, path := strings.TrimSpace(item.Msg), strings.TrimSpace(item.URL)
	if m := niktoPath.FindStringSubmatch(message); m != nil {
		message, path = message[len(m[0]):], m[1]
	}
	f := findings.Finding{
		Title: message, Severity: findings.Low, Asset: asset, Check: cmp.Or(item.ID.String(), "item"),
		Variant:  niktoClause.Split(message, 2)[0], // one id can cover several checks
		Evidence: bound.Paragraphs(item.Method+" "+path, item.Msg, labelled("See: ", item.References.String(), bound.URL)),
	}
	// Not every output says whether the scheme is https, so the location is only a path.
	_, location := findings.Locate("http://host/" + strings.TrimPrefix(path, "/"))
	f.Location = strings.TrimPrefix(location, "http://host")
	f.CVEs = slices.Concat(item.References, []string{message})
	f.CWEs, f.References = f.CVEs, words(strings.ReplaceAll(item.References.String(), ",", " "))
	if niktoRemark.MatchString(message) {
		f.Severity = findings.Info
	}
	p.finding(f)
	return nil
}
