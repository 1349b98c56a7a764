package formats

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/internal/frame"
)

// Masscan's XML is read as nmap's, but for its banners.

type masscanRecord struct {
	IP        string
	Timestamp loose
	Ports     []masscanResult
	// With -oD a record is one port.
	masscanResult
	Data struct {
		Status, Banner string
		Name           string `json:"service_name"`
	}
}

type masscanResult struct {
	Port          loose
	Proto, Status string
	Service       struct{ Name, Banner string }
}

// readMasscanJSON reads -oJ and -oD.
func readMasscanJSON(p *parser) error {
	return eachRecord(p, func(r *masscanRecord) error {
		if r.Proto != "" {
			r.Status, r.Service.Name, r.Service.Banner = r.Data.Status, r.Data.Name, r.Data.Banner
			r.Ports = append(r.Ports, r.masscanResult)
		}
		for _, result := range r.Ports {
			if err := p.masscan(r.IP, r.Timestamp.String(), result); err != nil {
				return err
			}
		}
		return nil
	})
}

var (
	masscanMark = regexp.MustCompile(`(?m)^(?:#masscan *$|# Masscan \S+ scan initiated|open (?:tcp|udp|sctp) \d+ \S+ \d+ *$|Discovered open port \d+/\w+ on \S+ +$)`)

	masscanList     = regexp.MustCompile(`^(open|closed|banner) (\w+) (\d+) (\S+) (\d+)(?: (\S+) ?(.*))?$`)
	masscanGrepable = regexp.MustCompile(`^(?:Timestamp: (\d+)\s+)?Host: (\S+) \(\)\s+(?:Ports: (\d+)/(\w+)/(\w+)/|Port: (\d+)\s+Service: (\S+)\s+Banner: (.*))`)
	masscanPrinted  = regexp.MustCompile(`^Discovered (open|closed) port (\d+)/(\w+) on (\S+)`)
	escapedByte     = regexp.MustCompile(`\\x[0-9a-f]{2}`)
)

// readMasscanText reads -oL, -oG and what masscan printed.
func readMasscanText(p *parser) error {
	result := func(port, protocol, status, kind, banner string) masscanResult {
		r := masscanResult{Port: loose{port}, Proto: protocol, Status: status}
		r.Service.Name, r.Service.Banner = kind, escapedByte.ReplaceAllStringFunc(bound.Text(banner, bound.Evidence), func(escape string) string {
			b, _ := strconv.ParseUint(escape[2:], 16, 8) // the pattern has checked it
			return string([]byte{byte(b)})
		})
		return r
	}
	return p.eachLine(func(line string) error {
		line = strings.TrimSpace(line)
		if m := masscanList.FindStringSubmatch(line); m != nil {
			return p.masscan(m[4], m[5], result(m[3], m[2], m[1], m[6], m[7]))
		}
		if m := masscanGrepable.FindStringSubmatch(line); m != nil {
			return p.masscan(m[2], m[1], result(m[3]+m[6], cmp.Or(m[5], "tcp"), m[4], m[7], m[8]))
		}
		if m := masscanPrinted.FindStringSubmatch(line); m != nil {
			return p.masscan(m[4], "", result(m[2], m[3], m[1], "", ""))
		}
		if word, _, _ := strings.Cut(line, " "); word == "open" || word == "banner" {
			return errors.New("it is cut off")
		}
		return nil
	})
}

// masscan takes one result. A banner has no status, and shows an open port too.
func (p *parser) masscan(address, timestamp string, r masscanResult) error {
	asset := assetOf(address, "", r.Port.String(), r.Proto)
	if asset.Address == "" {
		return errors.New("it has no IP address")
	}
	if p.when = parseTime(timestamp); asset.Port == 0 || r.Status == "closed" {
		p.host(findings.Host{Address: asset.Address, Up: true})
		return nil
	}
	p.gather(withBanner(findings.Service{Asset: asset, Name: r.Service.Name}, r.Service.Banner))
	return nil
}

// A masscanPort holds the attribute that masscan adds to nmap's format.
type masscanPort struct {
	Service struct {
		Banner string `xml:"banner,attr"`
	} `xml:"service"`
}

// masscanBanners returns one entry for each of a host's n ports, or nil.
func (r *nmapReader) masscanBanners(raw []byte, n int) []masscanPort {
	var host struct {
		Ports []masscanPort `xml:"ports>port"`
	}
	if r.run.Tool != "masscan" || frame.DecodeXML(raw, &host) != nil || len(host.Ports) != n {
		return nil
	}
	return host.Ports
}

// withBanner files a masscan banner. Its "service name" is the kind of banner,
// and only some kinds name a protocol.
func withBanner(s findings.Service, banner string) findings.Service {
	switch kind := s.Name; kind {
	case "title", "http.server", "html", "X509", "X509CA", "vuln":
		s.Name, s.Scripts = "", []findings.Script{{ID: kind, Output: bound.Text(banner, bound.Evidence)}}
	default:
		s.Banner, s.TLS = bound.Text(banner, bound.Prose), kind == "ssl"
	}
	return s
}
