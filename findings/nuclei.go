package findings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"engage/findings/internal/frame"
)

// A nucleiRecord is one result, in the spellings of nuclei 2 and 3.
type nucleiRecord struct {
	ID      string `json:"template-id"`
	IDCamel string `json:"templateID"`
	IDSnake string `json:"template_id"`
	Info    struct {
		Name, Description, Impact, Remediation, Severity, Reference loose

		Classification struct {
			CVEs loose `json:"cve-id"`
			CWEs loose `json:"cwe-id"`
			CVSS loose `json:"cvss-score"`
		}
	}
	Type, Host, URL, IP, Matched string
	Request, Response, Error     string
	Port                         loose

	MatchedAt      string `json:"matched-at"`
	Matcher        string `json:"matcher-name"`
	MatcherSnake   string `json:"matcher_name"`
	Extractor      string `json:"extractor-name"`
	Parameter      string `json:"fuzzing_parameter"`
	Extracted      loose  `json:"extracted-results"`
	ExtractedSnake loose  `json:"extracted_results"`
	Curl           string `json:"curl-command"`
	Status         *bool  `json:"matcher-status"`
}

// readNuclei reads records whether they stand on lines or in arrays.
func (p *parser) readNuclei() error {
	p.summary.Format = "nuclei"
	inArray, genuine := false, false
	for c := p.in.Peek(); c != 0 && p.err == nil; c = p.in.Peek() {
		at := p.in.Line()
		switch c {
		case '{':
			err := p.nucleiRecord()
			if err != nil {
				p.lose("line %d: skipped a record: %v", at, err)
			}
			genuine = genuine || err == nil || errors.Is(err, frame.ErrCut) || errors.Is(err, frame.ErrTooLarge)
			continue
		case ',', ']':
			p.in.Discard(1)
			inArray = inArray && c != ']'
			continue
		case '[':
			p.in.Discard(1)
			if next := p.in.Peek(); next == '{' || next == ']' {
				inArray = true
				continue
			}
		}
		p.in.SkipLine()
		if c == '[' { // as in "[INF] Templates loaded"
			p.warn("line %d: ignored a line of nuclei's log", at)
		} else {
			p.lose("line %d: skipped: it is not a JSON record", at)
		}
	}
	if inArray {
		p.lose("line %d: the list of records is cut off", p.in.Line())
	}
	if !genuine {
		return fmt.Errorf("%w: it looks like nuclei's JSON, but none of its records is one", ErrNotReport)
	}
	p.scan(Scan{Tool: "nuclei"})
	return nil
}

func (p *parser) nucleiRecord() error {
	at := p.in.Line()
	raw, err := p.in.Record()
	if err != nil {
		return err
	}
	var r nucleiRecord
	if err := p.decodeJSON(raw, &r, at); err != nil {
		return err
	}
	f := r.finding()
	if f.Check == "" {
		return errors.New("it has no template-id")
	}
	check := Check{Asset: f.Asset, Tool: f.Tool, ID: f.Check, Location: f.Location}
	if r.Status != nil && !*r.Status {
		// With -matcher-status nuclei also lists what did not match. That is
		// no finding, and is a completed check only if the target answered.
		if check.Below = true; r.Error == "" && r.Response != "" {
			p.check(check)
		}
		return nil
	}
	if _, err := ParseSeverity(string(f.Severity)); err != nil && f.Severity != "unknown" {
		p.warn("line %d: rated %s %s: %v", at, line(f.Check, maxWord), rate(f.CVSS), err)
	}
	p.finding(f)
	p.check(check) // the template's other matchers saw the same response
	return nil
}

// decodeJSON decodes a record. A value of the wrong type costs only that value.
func (p *parser) decodeJSON(raw []byte, v any, at int) error {
	err := json.Unmarshal(raw, v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		p.lose("line %d: ignored %s: it should not be a JSON %s", at, wrong.Field, wrong.Value)
		return nil
	}
	return err
}

// tlsVersion is the only extracted value that is part of an identity. Nuclei
// writes a record for each version, and nothing else tells them apart.
var tlsVersion = regexp.MustCompile(`^(?:tls|ssl)\d\d$`)

func (r *nucleiRecord) finding() Finding {
	matched := cmp.Or(r.MatchedAt, r.Matched)
	extracted := cmp.Or(r.Extracted.String(), r.ExtractedSnake.String())
	class := r.Info.Classification
	f := Finding{
		Title:       r.Info.Name.String(),
		Severity:    Severity(r.Info.Severity.String()),
		Tool:        "nuclei",
		Check:       cmp.Or(r.ID, r.IDCamel, r.IDSnake),
		Variant:     cmp.Or(r.Matcher, r.MatcherSnake, r.Extractor, tlsVersion.FindString(extracted)),
		Description: paragraphs(r.Info.Description.String(), r.Info.Impact.String()),
		Remediation: r.Info.Remediation.String(),
		CVSS:        parseScore(class.CVSS.String()),
		CWEs:        class.CWEs,
		References:  strings.Fields(r.Info.Reference.String()),
		// Each part has its own bound, so that a long request leaves room for the response.
		Evidence: paragraphs(
			labelled("Matched at: ", matched, maxURL),
			labelled("Extracted: ", extracted, 2<<10),
			labelled("Reproduce: ", r.Curl, 2<<10),
			labelled("Request:\n", r.Request, 3<<10),
			labelled("Response:\n", r.Response, 6<<10),
		),
	}
	f.CVEs = []string{class.CVEs.String(), f.Check}
	if f.Variant = strings.TrimSpace(f.Variant + " " + r.Parameter); f.Variant != "" {
		f.Title = cmp.Or(f.Title, f.Check) + " (" + f.Variant + ")"
	}
	target := cmp.Or(matched, r.URL, r.Host)
	if r.Type == "file" {
		f.Location = target
		return f
	}
	f.Asset, f.Location = parseTarget(target)
	if f.Port == 0 && r.Type != "dns" {
		f.Port = parsePort(r.Port.String())
	}
	if f.Address == "" {
		f.Address = parseAddress(r.IP)
	}
	return f
}

func labelled(label, s string, limit int) string {
	if s = text(s, limit); s == "" {
		return ""
	}
	return label + s
}
