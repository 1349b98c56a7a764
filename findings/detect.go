package findings

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

var (
	// A report starts a line. A log's lines may come before it, when a
	// scanner's two outputs were saved together.
	reportStart = regexp.MustCompile(`(?m)^[ \t\x{feff}]*(?:<\?xml|<!DOCTYPE nmaprun|<nmaprun|(?:\[\s*)?\{)`)
	nmapRoot    = regexp.MustCompile(`^(?:\s|<[?!][^<>]*>|<!DOCTYPE[^\]]*\]\s*>|<!--(?s:.*?)-->)*<nmaprun\b`)
	sarifMarks  = regexp.MustCompile(`"(?:driver|ruleId)"\s*:|sarif|"version"\s*:\s*"2\.1`)
	nucleiMarks = regexp.MustCompile(`"(?:template-id|templateID|template_id|matched-at)"\s*:`)
	emptyList   = regexp.MustCompile(`^(?:\[\s*\]|null)?\s*$`)
)

// read tells the format from the first 256 KiB, and reads it.
func (p *parser) read() error {
	p.in.Peek()
	head, whole := p.in.Head()
	if whole && emptyList.Match(head) {
		p.summary.Format = "empty"
		p.warn("the file is empty: the scanner found nothing, or never ran")
		return nil
	}
	start := reportStart.FindIndex(head)
	if start == nil {
		return notReport(head)
	}
	var read func() error
	switch body := bytes.TrimLeft(head[start[0]:], " \t\ufeff"); {
	case nmapRoot.Match(body):
		read = p.readNmap
	case body[0] == '<':
		return notReport(head)
	case hasKey(body, "runs") && sarifMarks.Match(body):
		read = p.readSARIF
	case nucleiMarks.Match(body):
		read = p.readNuclei
	default:
		return notReport(head)
	}
	if start[0] > 0 {
		p.in.Discard(start[0])
		p.warn("ignored what comes before line %d, where the report begins", p.in.Line())
	}
	return read()
}

// hasKey reports whether what can be seen of a JSON object has the key.
func hasKey(object []byte, key string) bool {
	d := json.NewDecoder(bytes.NewReader(object))
	if t, err := d.Token(); err != nil || t != json.Delim('{') {
		return false
	}
	for {
		t, err := d.Token()
		if t == key {
			return true
		}
		if err != nil || t == json.Delim('}') || d.Decode(new(json.RawMessage)) != nil {
			return false
		}
	}
}

// nearMisses are files that people bring in place of a report.
var nearMisses = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^(?:# Nmap |Starting Nmap |Nmap scan report )`), "this is nmap's text output: run it with -oX FILE"},
	{regexp.MustCompile(`^<\?xml[^>]*>\s*<!DOCTYPE nmaprun`), "this nmap report ends before its scan begins"},
	{regexp.MustCompile(`^#\s?[Mm]asscan|^[\[\s]*\{\s*"ip":[^\n]*"ports":`), "this is masscan's list or JSON output: run it with -oX FILE"},
	{regexp.MustCompile(`(?m)^\[\S+\] \[\S+\] \[\S*(?:info|low|medium|high|critical)\S*\] `), "this is nuclei's text output: run it with -jsonl"},
	{regexp.MustCompile(`^(?:\x{2039}\x08|PK\x03\x04)`), "this is compressed: unpack it first"}, // gzip's second byte, read as text
}

func notReport(head []byte) error {
	hint := "engage reads nmap and masscan XML, nuclei JSON and JSON lines, and SARIF 2.1"
	for _, miss := range nearMisses {
		if miss.pattern.Match(head) {
			hint = miss.hint
			break
		}
	}
	return fmt.Errorf("%w: %s", ErrNotReport, hint)
}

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

func (l loose) String() string { return strings.Join(l, "\n") }
