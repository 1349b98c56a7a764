package formats

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"engage/findings"
)

var (
	// XML or JSON starts a line. A log's lines may come before it, when a
	// scanner's two outputs were saved together.
	documentStart = regexp.MustCompile(`(?m)^[ \t\x{feff}]*(?:<[?!a-zA-Z]|(?:\[\s*)?\{)`)
	rootElement   = regexp.MustCompile(`^(?:\s|<!DOCTYPE[^\[>]*\[[^\]]*\]\s*>|<!--(?s:.*?)-->|<[?!][^<>]*>)*<(\w+)`)
	emptyList     = regexp.MustCompile(`^(?:\[\s*(?:\{\s*\}\s*)?\]|null)?\s*$`)
)

// A sample is the first 256 KiB of a file, from which its format is told.
type sample struct {
	text     string   // without a terminal's colours
	document []byte   // from where XML or JSON begins, if any does
	root     string   // the XML's outermost element
	keys     []string // of the JSON's first object
	start    int      // where the report begins; the matcher that succeeds sets it
	offset   int      // of document
	lacks    string   // the one column that keeps a table from being a known one
}

func newSample(head []byte) *sample {
	s := &sample{text: strings.ReplaceAll(uncoloured(string(head)), "\r", "\n")}
	at := documentStart.FindIndex(head)
	if at == nil {
		return s
	}
	s.offset, s.document = at[0], bytes.TrimLeft(head[at[0]:], " \t\ufeff")
	if m := rootElement.FindSubmatch(s.document); m != nil {
		s.root = string(m[1])
	}
	s.keys = objectKeys(bytes.TrimLeft(s.document, "[ \t\r\n"))
	return s
}

// objectKeys returns the keys of what can be seen of a JSON object.
func objectKeys(object []byte) (keys []string) {
	d := json.NewDecoder(bytes.NewReader(object))
	if t, err := d.Token(); err != nil || t != json.Delim('{') {
		return nil
	}
	for {
		t, _ := d.Token() // an error gives no key
		key, ok := t.(string)
		if !ok {
			return keys
		}
		if keys = append(keys, key); d.Decode(new(json.RawMessage)) != nil {
			return keys
		}
	}
}

// isDocument ends the matchers of XML and JSON, whose readers start at the document.
func (s *sample) isDocument(matches bool) bool {
	if matches {
		s.start = s.offset
	}
	return matches
}

// xmlRoot matches XML whose outermost element has one of the names.
func xmlRoot(names ...string) func(*sample) bool {
	return func(s *sample) bool { return s.isDocument(slices.Contains(names, s.root)) }
}

// jsonKeys matches JSON whose first object has each of the keys; "a|b" means either.
func jsonKeys(keys ...string) func(*sample) bool {
	return func(s *sample) bool {
		has := func(key string) bool { return slices.Contains(s.keys, key) }
		return s.isDocument(!slices.ContainsFunc(keys, func(key string) bool { return !slices.ContainsFunc(strings.Split(key, "|"), has) }))
	}
}

// csvColumns matches a table with these columns, under at most a few lines of title.
func csvColumns(names ...string) func(*sample) bool {
	return func(s *sample) bool {
		lines := strings.SplitN(s.text, "\n", 21)
		start := 0
		for _, line := range lines[:min(len(lines), 20)] {
			columns, _ := splitHeader(line)
			missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(columns, strings.ToLower(name)) })
			switch len(missing) {
			case 0:
				s.start = start
				return true
			case 1:
				s.lacks = missing[0]
			}
			start += len(line) + 1
		}
		return false
	}
}

// textLine matches text that has a line like the pattern. What a scanner quotes
// inside XML or JSON does not count.
func textLine(pattern *regexp.Regexp) func(*sample) bool {
	return func(s *sample) bool { return (s.document == nil || s.offset > 0) && pattern.MatchString(s.text) }
}

// read tells the format, and reads it.
func (p *parser) read() error {
	p.in.SkipBlankLines()
	head, whole := p.in.Head()
	if whole && emptyList.Match(bytes.TrimLeft(bytes.Trim(head, "\x00"), " \t\r\n\ufeff")) {
		p.summary.Format = "empty"
		p.warn("the file is empty: the scanner found nothing, or never ran")
		return nil
	}
	s := newSample(head)
	i := slices.IndexFunc(registry, func(f format) bool { return f.matches(s) })
	if i < 0 {
		return notReport(s)
	}
	if s.start > 0 {
		p.in.Discard(s.start)
		p.warn("ignored what comes before line %d, where the report begins", p.in.Line())
	}
	p.summary.Format = registry[i].name
	return registry[i].read(p)
}

// nearMisses are files that people bring in place of a report.
var nearMisses = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^<\?xml[^>]*>\s*<!DOCTYPE nmaprun`), "this nmap report ends before its scan begins"},
	{regexp.MustCompile(`(?m)^\[\S+\] \[\S+\] \[(?:info|low|medium|high|critical)\] `), "this is nuclei's text output: run it with -jsonl"},
	{regexp.MustCompile(`(?m)^Testing SSL server `), "this is sslscan's text output: run it with --xml=FILE"},
	{regexp.MustCompile(`(?m)^\s*testssl(?:\.sh)?\s.*from https://testssl`), "this is testssl's text output: run it with --jsonfile FILE"},
	{regexp.MustCompile(`(?m)^\(gen\) banner: SSH-`), "this is ssh-audit's text output: run it with --json"},
	{regexp.MustCompile(`(?m)^ SCAN RESULTS FOR |"accepted_targets"\s*:`), "this is sslyze's text output, or from before version 3: run a newer one with --json_out FILE"},
	{regexp.MustCompile(`<NessusClientData>`), "this is Nessus's first XML format: export the scan again as .nessus"},
	{regexp.MustCompile(`<items burpVersion`), "these are Burp's saved requests: select the issues, and report them as XML"},
	{regexp.MustCompile(`^(?:\x1f\x{fffd}\x08|PK\x03\x04)`), "this is compressed: unpack it first"},
	{regexp.MustCompile(`^\x00?(?:[ -~\n]\x00){4}`), "this is UTF-16 without a byte order mark: save it as UTF-8"},
}

func notReport(s *sample) error {
	if s.lacks != "" {
		return fmt.Errorf("%w: this table lacks the column %q", findings.ErrNotReport, s.lacks)
	}
	for _, miss := range nearMisses {
		if miss.pattern.MatchString(s.text) {
			return fmt.Errorf("%w: %s", findings.ErrNotReport, miss.hint)
		}
	}
	return fmt.Errorf("%w: engage reads %s", findings.ErrNotReport, strings.Join(Names(), ", "))
}
