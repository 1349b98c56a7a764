// Package formats reads scanners' reports, which it knows by their content.
// Each format is a file of this package and a line of its registry.
//
// A report is hostile: the target wrote its banners, and a guest wrote the
// rest. It is read one bounded record at a time. Every string that comes out
// has a bounded length, is valid UTF-8, and holds no control character other
// than newline and tab; the others are spelled out, as in \x1b.
package formats

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/internal/frame"
)

// Read streams a report of any known format to h. A report that is cut off or
// partly bad gives its good records and a warning. The error is
// [findings.ErrNotReport], a format version that cannot be read, or one from r or h.
func Read(r io.Reader, origin Origin, h findings.Handler) (findings.Summary, error) {
	p := &parser{in: frame.NewReader(r), origin: origin, handler: h, summary: findings.Summary{Warnings: []string{}}}
	err := p.read()
	p.flush()
	if p.unlisted > 0 {
		p.summary.Warnings = append(p.summary.Warnings, fmt.Sprintf("and %d more warnings", p.unlisted))
	}
	switch {
	case p.err != nil:
		err = p.err
	case p.in.Err() != nil:
		err = fmt.Errorf("read report: %w", p.in.Err())
	}
	return p.summary, err
}

const maxWarnings = 20

// A parser is the state that all formats share. Its methods are the only way
// out to the handler.
type parser struct {
	in       *frame.Reader
	origin   Origin
	handler  findings.Handler
	summary  findings.Summary
	when     time.Time // of the scan, as far as the report has said; records take it
	gathered gathered
	unlisted int   // warnings beyond maxWarnings
	err      error // the handler's first error
}

func emit[T any](p *parser, handle func(T) error, record T) {
	if handle != nil && p.err == nil {
		p.err = handle(record)
	}
}

func (p *parser) host(h findings.Host) {
	h.Seen = p.when
	emit(p, p.handler.Host, h)
}

func (p *parser) service(s findings.Service) {
	p.summary.Services++
	s.Seen = cmp.Or(s.Seen, p.when)
	emit(p, p.handler.Service, s.Normal())
}

// finding takes the format's name for the tool's, but in SARIF, which any tool can write.
func (p *parser) finding(f findings.Finding) {
	p.summary.Findings++
	if f.Seen = p.when; p.summary.Format != "sarif" {
		f.Tool = p.summary.Format
	}
	emit(p, p.handler.Finding, f.Normal())
}

func (p *parser) check(c findings.Check) {
	f := findings.Finding{Asset: c.Asset, Tool: cmp.Or(c.Tool, p.summary.Format), Check: c.ID, Location: c.Location}.Normal()
	emit(p, p.handler.Check, findings.Check{Asset: f.Asset, Tool: f.Tool, ID: f.Check, Location: f.Location, Below: c.Below})
}

func (p *parser) scan(s findings.Scan) {
	p.flush()
	s.Tool, s.Version, s.Command = bound.Line(s.Tool, bound.Name), bound.Line(s.Version, bound.Word), bound.Line(s.Command, bound.Prose)
	emit(p, p.handler.Scan, s)
}

func (p *parser) warn(format string, args ...any) {
	if len(p.summary.Warnings) == maxWarnings {
		p.unlisted++
		return
	}
	p.summary.Warnings = append(p.summary.Warnings, bound.Line(fmt.Sprintf(format, args...), bound.Title))
}

// lose warns that the report lacks something.
func (p *parser) lose(format string, args ...any) {
	p.summary.Partial = true
	p.warn(format, args...)
}
