package findings

import (
	"errors"
	"fmt"
	"io"

	"engage/findings/internal/frame"
)

// ErrNotReport is wrapped by the error for a file in none of the known formats.
// No handler has been called by then.
var ErrNotReport = errors.New("not a scanner report")

// A Handler receives a report's records as they are read, before any merging.
// A nil function is skipped. An error from one ends the reading.
type Handler struct {
	Host    func(Host) error
	Service func(Service) error
	Finding func(Finding) error
	Check   func(Check) error
	Scan    func(Scan) error // after that scan's other records
}

// A Summary describes a report that has been read.
type Summary struct {
	// Format is "nmap", "masscan", "nuclei" or "sarif"; or "empty" for a file
	// with nothing in it, which is what nuclei leaves when nothing matched.
	Format string `json:"format"`
	// Partial means that something is missing: the report was cut off, the
	// scanner failed, or a record was unreadable. Warnings say which.
	Partial  bool     `json:"partial"`
	Services int      `json:"services"`
	Findings int      `json:"findings"`
	Warnings []string `json:"warnings"` // never nil
}

// Read streams a report of any known format to h. A report that is cut off or
// partly bad gives its good records and a warning. The error is
// [ErrNotReport], a format version that cannot be read, or one from r or h.
func Read(r io.Reader, h Handler) (Summary, error) {
	p := &parser{in: frame.NewReader(r), handler: h, summary: Summary{Warnings: []string{}}}
	err := p.read()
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
	handler  Handler
	summary  Summary
	unlisted int   // warnings beyond maxWarnings
	err      error // the handler's first error
}

func emit[T any](p *parser, handle func(T) error, record T) {
	if handle != nil && p.err == nil {
		p.err = handle(record)
	}
}

func (p *parser) finding(f Finding) {
	p.summary.Findings++
	emit(p, p.handler.Finding, f.Normal())
}

func (p *parser) service(s Service) {
	p.summary.Services++
	s.Asset = s.normal()
	emit(p, p.handler.Service, s)
}

func (p *parser) check(c Check) {
	f := Finding{Asset: c.Asset, Tool: c.Tool, Check: c.ID, Location: c.Location}.normalIdentity()
	emit(p, p.handler.Check, Check{Asset: f.Asset, Tool: f.Tool, ID: f.Check, Location: f.Location, Below: c.Below})
}

func (p *parser) scan(s Scan) {
	s.Tool, s.Version, s.Command = line(s.Tool, maxName), line(s.Version, maxWord), line(s.Command, maxText)
	emit(p, p.handler.Scan, s)
}

func (p *parser) warn(format string, args ...any) {
	if len(p.summary.Warnings) == maxWarnings {
		p.unlisted++
		return
	}
	p.summary.Warnings = append(p.summary.Warnings, line(fmt.Sprintf(format, args...), maxTitle))
}

// lose warns that the report lacks something.
func (p *parser) lose(format string, args ...any) {
	p.summary.Partial = true
	p.warn(format, args...)
}
