package formats

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
)

const (
	maxHeld  = 64 << 20 // the compressed size of results that wait for their rules
	maxRules = 50_000
)

var sarifMarks = regexp.MustCompile(`"(?:driver|ruleId)"\s*:|sarif|"version"\s*:\s*"2\.1`)

func isSARIF(s *sample) bool { return jsonKeys("runs")(s) && sarifMarks.Match(s.document) }

func readSARIF(p *parser) error {
	var refusal error
	log := members{
		"runs": elements((*parser).sarifRun),
		"version": func(p *parser) error {
			version := "2.1"
			if err := text(func(s string) { version = s })(p); err != nil || strings.HasPrefix(version+".", "2.1.") {
				return err
			}
			refusal = fmt.Errorf("SARIF version %s is not supported: this engage reads 2.1", bound.Line(version, bound.Word))
			return refusal
		},
	}
	err := p.eachDocument(log.read)
	if refusal != nil {
		return refusal
	}
	return err
}

// A sarifRun is the state of one run while it is read.
type sarifRun struct {
	*parser
	scan  findings.Scan
	rules *sarifRules // nil until the tool has been seen

	// Results take their titles and severities from the tool's rules, which
	// some scanners write last. Until then they wait here, compressed.
	held       bytes.Buffer
	compressor *flate.Writer
}

func (p *parser) sarifRun() error {
	r := sarifRun{parser: p}
	p.when = time.Time{}
	err := members{
		"tool":        value(r.tool),
		"invocations": elements(value(r.invocation)),
		"results": elements(func(p *parser) error {
			if r.rules == nil && r.held.Len() > maxHeld {
				return errors.New("over 64 MiB of compressed results come before their tool: move it first")
			}
			return value(r.result)(p)
		}),
	}.read(p)
	if r.rules == nil {
		r.rules = newSARIFRules(sarifTool{})
	}
	if releaseErr := r.release(); err == nil {
		err = releaseErr
	}
	r.scan.Tool, r.scan.Finished = r.rules.tool, r.scan.Finished && err == nil
	p.scan(r.scan)
	return err
}

func (r *sarifRun) tool(tool *sarifTool) error {
	rules := len(tool.Driver.Rules)
	for _, extension := range tool.Extensions {
		rules += len(extension.Rules)
	}
	if rules > maxRules {
		r.lose("line %d: ignored the tool's rules: there are over %d", r.in.Line(), maxRules)
		tool.Driver.Rules, tool.Extensions = nil, nil
	}
	r.rules, r.scan.Version = newSARIFRules(*tool), tool.Driver.Version.String()
	return nil
}

type sarifInvocation struct {
	CommandLine, StartTimeUtc, EndTimeUtc string
	ExecutionSuccessful                   bool
}

func (r *sarifRun) invocation(v *sarifInvocation) error {
	r.scan.Command, r.scan.Start, r.scan.End = v.CommandLine, parseTime(v.StartTimeUtc), parseTime(v.EndTimeUtc)
	r.when, r.scan.Finished = cmp.Or(r.scan.Start, r.scan.End), v.ExecutionSuccessful
	if isNuclei := r.rules != nil && r.rules.tool == "nuclei"; !r.scan.Finished && !isNuclei { // which never sets it
		r.lose("line %d: the scanner says that it failed", r.in.Line())
	}
	return nil
}

func (r *sarifRun) result(result *sarifResult) error {
	if r.rules != nil {
		r.hand(result)
		return nil
	}
	if r.compressor == nil {
		r.compressor, _ = flate.NewWriter(&r.held, flate.BestSpeed) // fails only on a bad level
	}
	return json.NewEncoder(r.compressor).Encode(result)
}

// release hands over the results that were held.
func (r *sarifRun) release() error {
	if r.compressor == nil {
		return nil
	}
	if err := r.compressor.Close(); err != nil {
		return err
	}
	for d := json.NewDecoder(flate.NewReader(&r.held)); d.More() && r.err == nil; {
		var result sarifResult
		if err := d.Decode(&result); err != nil {
			return err
		}
		r.hand(&result)
	}
	return r.err
}

func (r *sarifRun) hand(result *sarifResult) {
	f, oddLevel := r.rules.finding(result)
	if oddLevel != "" {
		r.warn("rated %s medium: its level %q is not error, warning, note or none", bound.Line(f.Check, bound.Word), oddLevel)
	}
	switch {
	case result.Kind == "pass":
		r.check(findings.Check{Asset: f.Asset, Tool: f.Tool, ID: f.Check, Location: f.Location})
	case result.Kind == "notApplicable" || result.BaselineState == "absent":
	case f.Check == "" && f.Title == "":
		r.lose("skipped a result that has neither a rule nor a message")
	default:
		r.finding(f)
	}
}
