package formats

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"engage/findings"
)

// A whatwebPlugin is what one plugin matched.
type whatwebPlugin struct {
	Name    string `xml:"name"`
	Version loose  `xml:"version"`
	String  loose  `xml:"string"`
	Module  loose  `xml:"module"`
}

// readWhatWebJSON reads --log-json. Each hop of a redirect is a record of its own.
func readWhatWebJSON(p *parser) error {
	return eachRecord(p, func(r *struct {
		Target  string
		Status  loose `json:"http_status"`
		Plugins map[string]whatwebPlugin
	}) error {
		var plugins []whatwebPlugin
		for _, name := range slices.Sorted(maps.Keys(r.Plugins)) {
			plugin := r.Plugins[name]
			plugin.Name = name
			plugins = append(plugins, plugin)
		}
		return p.whatweb(r.Target, r.Status.String(), plugins)
	})
}

func isWhatWebXML(s *sample) bool {
	return s.isDocument(s.root == "log" && bytes.Contains(s.document, []byte("<http-status>")))
}

func readWhatWebXML(p *parser) error {
	return p.eachTag(map[string]tagReader{"target": element(func(r *struct {
		URI     string          `xml:"uri"`
		Status  string          `xml:"http-status"`
		Plugins []whatwebPlugin `xml:"plugin"`
	}) error {
		return p.whatweb(r.URI, r.Status, r.Plugins)
	})})
}

var (
	whatwebMark  = regexp.MustCompile(`(?m)^https?://\S+ \[\d{3} [A-Za-z][\w '-]*\] .*\bIP\[`)
	whatwebLine  = regexp.MustCompile(`^(https?://\S+) \[(\d{3})[^\]]*\] (.*)`)
	whatwebMatch = regexp.MustCompile(`(?:probably |maybe )?([^\s,\[\]]+)((?: ?\[[^\]]*\])*)(?:, |$)`)
	versionLike  = regexp.MustCompile(`^\d[\w.,-]*$`)
)

// readWhatWebText reads --log-brief, which is also what the terminal shows. It
// does not label a plugin's values.
func readWhatWebText(p *parser) error {
	return p.eachLine(func(line string) error {
		m := whatwebLine.FindStringSubmatch(line)
		if m == nil {
			return nil
		}
		var plugins []whatwebPlugin
		for _, match := range whatwebMatch.FindAllStringSubmatch(m[3], 256) {
			plugin := whatwebPlugin{Name: match[1], String: strings.SplitN(strings.Trim(match[2], " []"), "][", 8)}
			if len(plugin.String) > 0 && plugin.Name != "IP" && plugin.Name != "Title" && versionLike.MatchString(plugin.String[0]) {
				plugin.Version, plugin.String = plugin.String[:1], plugin.String[1:]
			}
			plugins = append(plugins, plugin)
		}
		return p.whatweb(m[1], m[2], plugins)
	})
}

func (p *parser) whatweb(url, status string, plugins []whatwebPlugin) error {
	g := page{url: url, Path: findings.Path{Status: number(status)}}
	for _, plugin := range plugins {
		switch detail := strings.Join(slices.Concat(plugin.String, plugin.Module), ", "); plugin.Name {
		case "Country": // whatweb's own look-up, and nothing that the service said
		case "IP":
			g.address = detail
		case "Title":
			g.Title = detail
		case "RedirectLocation":
			g.Redirect = detail
		case "HTTPServer":
			g.server = detail
		default:
			g.technologies = append(g.technologies, findings.Technology{Name: plugin.Name, Version: strings.Join(plugin.Version, ", "), Detail: detail})
		}
	}
	return p.page(g)
}
