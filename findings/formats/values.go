package formats

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/html"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/internal/safe"
)

var errNoHost = errors.New("it names no host")

// loose is a JSON value that scanners write as a string, a number or a list of
// them, depending on their version.
type loose []string

func (l *loose) UnmarshalJSON(b []byte) error {
	items := []json.RawMessage{b}
	if b[0] == '[' {
		items = nil
		if err := json.Unmarshal(b, &items); err != nil {
			return err
		}
	}
	*l = nil
	for _, item := range items {
		s := string(item)
		if item[0] == '"' {
			if err := json.Unmarshal(item, &s); err != nil {
				return err
			}
		} else if s == "null" {
			continue
		}
		*l = append(*l, s)
	}
	return nil
}

// UnmarshalText lets one type serve a scanner's JSON and its XML.
func (l *loose) UnmarshalText(b []byte) error {
	*l = append(*l, strings.TrimSpace(string(b)))
	return nil
}

func (l loose) String() string { return strings.Join(l, "\n") }

// number gives 0 for what is no whole number of a sensible size.
func number(s string) int {
	n, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(s), ".0"), 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}

// parseScore reads a CVSS score, and gives 0 for anything else.
func parseScore(s string) float64 {
	word, _, _ := strings.Cut(strings.TrimSpace(s), " ")
	if score, err := strconv.ParseFloat(strings.Replace(word, ",", ".", 1), 64); err == nil && score > 0 && score <= 10 {
		return score
	}
	return 0
}

// timeLayouts are the ways in which scanners write a time.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", time.ANSIC, time.UnixDate, "Mon, 2 Jan 2006 15:04:05",
	time.DateTime, "2006-01-02 15:04:05 -0700", "2006-01-02 15:04 MST", "2006-01-02 15:04 -07",
}

// parseTime reads a time, or seconds since 1970. It is in UTC unless it gives an
// offset, and zero if it cannot be read or a database could not hold it.
func parseTime(s string) time.Time {
	s = strings.TrimSpace(s)
	if seconds, err := strconv.ParseInt(s, 10, 64); err == nil {
		return plausible(time.Unix(seconds, 0))
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return plausible(t)
		}
	}
	return time.Time{}
}

func plausible(t time.Time) time.Time {
	if seconds := t.Unix(); seconds <= 0 || seconds > 1<<36 {
		return time.Time{}
	}
	return t.UTC()
}

// assetOf returns the asset of a port, as a scanner spells them. A port of a
// protocol that has none, such as ICMP, leaves only the host.
func assetOf(address, name, port, protocol string) findings.Asset {
	a := findings.Asset{Address: address, Hostname: name, Port: number(port), Protocol: protocol}.Normal()
	if !isPortProtocol(a.Protocol) {
		a.Port, a.Protocol = 0, ""
	}
	return a
}

func isPortProtocol(name string) bool { return name == "tcp" || name == "udp" || name == "sctp" }

func named(a findings.Asset) bool { return a.Address != "" || a.Hostname != "" }

// labelled is a part of the evidence. Each has its own bound, so that a long
// request leaves room for the response.
func labelled(label, s string, limit int) string {
	if s = bound.Text(s, limit); s == "" {
		return ""
	}
	return label + s
}

// exchange is the evidence of a request and its response.
func exchange(request, response string) string {
	return bound.Paragraphs(labelled("Request:\n", request, 3<<10), labelled("Response:\n", response, 6<<10))
}

// fromHTML returns the text of the HTML in which Burp and ZAP write their prose, and its links.
func fromHTML(s string) (prose string, links []string) {
	var b strings.Builder
	for z := html.NewTokenizer(strings.NewReader(safe.Head(s, 8*bound.Prose))); z.Next() != html.ErrorToken; {
		switch t := z.Token(); {
		case t.Type == html.TextToken:
			b.WriteString(t.Data)
		case t.Data == "p" || t.Data == "br" || t.Data == "tr" || t.Data == "li" && t.Type == html.StartTagToken:
			b.WriteString("\n")
		case t.Data == "td":
			b.WriteString(" ")
		case t.Data == "a" && len(t.Attr) > 0:
			links = append(links, t.Attr[0].Val)
		}
	}
	return strings.TrimSpace(b.String()), links
}

// words splits the beginning of a list that a report gives as text.
func words(s string) []string { return strings.Fields(safe.Head(s, bound.Evidence)) }
