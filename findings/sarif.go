package findings

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"engage/findings/internal/frame"
)

const (
	maxHeld  = 64 << 20 // the compressed size of results that wait for their rules
	maxRules = 50_000
)

func (p *parser) readSARIF() error {
	p.summary.Format = "sarif"
	var refusal error
	member := func(key string) error {
		switch key {
		case "runs":
			return p.in.Elements(p.sarifRun)
		case "version":
			var version loose
			err := p.sarifValue(&version)
			if err == nil && !strings.HasPrefix(version.String()+".", "2.1.") {
				refusal = fmt.Errorf("SARIF version %s is not supported: this engage reads 2.1", line(version.String(), maxWord))
				return refusal
			}
			return err
		}
		return p.in.Skip()
	}
	for p.in.Peek() != 0 && p.err == nil { // logs may have been appended to one file
		if err := p.in.Members(member); err != nil {
			if refusal == nil && p.err == nil {
				p.lose("line %d: stopped reading: %v", p.in.Line(), err)
			}
			break
		}
	}
	return refusal
}

// errSkipped is for a value that was unreadable, after which reading goes on.
var errSkipped = errors.New("it holds an unreadable value")

// sarifValue decodes the next value, or warns and returns errSkipped.
func (p *parser) sarifValue(v any) error {
	p.in.Peek()
	at := p.in.Line()
	raw, err := p.in.Value()
	if err == nil {
		err = p.decodeJSON(raw, v, at)
	} else if !errors.Is(err, frame.ErrTooLarge) {
		return err
	}
	if err != nil {
		p.lose("line %d: skipped a record: %v", at, err)
		return errSkipped
	}
	return nil
}

// A sarifRun is the state of one run while it is read.
type sarifRun struct {
	*parser
	scan  Scan
	rules *sarifRules // nil until the tool has been seen

	// Results take their titles and severities from the tool's rules, which
	// some scanners write last. Until then they wait here, compressed.
	held       bytes.Buffer
	compressor *flate.Writer
}

func (p *parser) sarifRun() error {
	r := sarifRun{parser: p}
	err := p.in.Members(func(key string) error {
		switch key {
		case "tool":
			return r.tool()
		case "results":
			return p.in.Elements(r.result)
		case "invocations":
			return p.in.Elements(r.invocation)
		}
		return p.in.Skip()
	})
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

func unlessSkipped(err error) error {
	if errors.Is(err, errSkipped) {
		return nil
	}
	return err
}

func (r *sarifRun) tool() error {
	var tool sarifTool
	if err := r.sarifValue(&tool); err != nil {
		return unlessSkipped(err)
	}
	rules := len(tool.Driver.Rules)
	for _, extension := range tool.Extensions {
		rules += len(extension.Rules)
	}
	if rules > maxRules {
		r.lose("line %d: ignored the tool's rules: there are over %d", r.in.Line(), maxRules)
		tool.Driver.Rules, tool.Extensions = nil, nil
	}
	r.rules, r.scan.Version = newSARIFRules(tool), tool.Driver.Version.String()
	return nil
}

func (r *sarifRun) invocation() error {
	var v struct {
		CommandLine, StartTimeUtc, EndTimeUtc string
		ExecutionSuccessful                   bool
	}
	if err := r.sarifValue(&v); err != nil {
		return unlessSkipped(err)
	}
	r.scan.Command, r.scan.Start, r.scan.End = v.CommandLine, sarifTime(v.StartTimeUtc), sarifTime(v.EndTimeUtc)
	if r.scan.Finished = v.ExecutionSuccessful; !r.scan.Finished {
		r.lose("line %d: the scanner says that it failed", r.in.Line())
	}
	return nil
}

func sarifTime(s string) time.Time {
	t, err := time.Parse(time.RFC3339, s)
	if err != nil {
		return time.Time{}
	}
	return plausible(t)
}

func (r *sarifRun) result() error {
	var result sarifResult
	if err := r.sarifValue(&result); err != nil {
		return unlessSkipped(err)
	}
	switch {
	case r.rules != nil:
		r.hand(&result)
	case r.held.Len() > maxHeld:
		return errors.New("over 64 MiB of compressed results come before their tool: move it first")
	default:
		if r.compressor == nil {
			r.compressor, _ = flate.NewWriter(&r.held, flate.BestSpeed) // fails only on a bad level
		}
		return json.NewEncoder(r.compressor).Encode(&result)
	}
	return r.err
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
		r.warn("rated %s medium: its level %q is not error, warning, note or none", line(f.Check, maxWord), oddLevel)
	}
	switch {
	case result.Kind == "pass":
		r.check(Check{Asset: f.Asset, Tool: f.Tool, ID: f.Check, Location: f.Location})
	case result.Kind == "notApplicable" || result.BaselineState == "absent":
	case f.Check == "" && f.Title == "":
		r.lose("skipped a result that has neither a rule nor a message")
	default:
		r.finding(f)
	}
}
