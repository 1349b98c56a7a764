package frame

import (
	"bytes"
	"errors"
)

// maxLine holds the line on which nmap lists every port of a host.
const maxLine = 4 << 20

// ErrLongLine is for a line beyond the limit. Reading may go on after it.
var ErrLongLine = errors.New("it is longer than the limit of 4 MiB")

// More reports whether any byte is left.
func (r *Reader) More() bool {
	_, ok := r.peek()
	return ok
}

// TextLine consumes a line, and returns it without its end. A lone carriage return
// ends one too: tools print their results over a line of progress.
func (r *Reader) TextLine() (string, error) { return r.textLine(false) }

// Row is TextLine for CSV, where a line goes on inside quotes.
func (r *Reader) Row() (string, error) { return r.textLine(true) }

func (r *Reader) textLine(quotes bool) (string, error) {
	r.begin()
	quoted := false
	for c, ok := r.next(); ok; c, ok = r.next() {
		if !quoted && c == '\r' && r.at("\n") {
			continue
		}
		if !quoted && (c == '\n' || c == '\r') {
			break
		}
		if quotes && c == '"' {
			quoted = !quoted
		}
		if len(r.record) <= maxLine {
			r.keep(c)
		}
	}
	switch {
	case len(r.record) > maxLine:
		return "", ErrLongLine
	case quoted:
		return "", ErrCut
	}
	// Joined files and crashes leave byte order marks and NULs between lines.
	return string(bytes.Trim(r.record, "\ufeff\x00")), nil
}

// SkipBlankLines skips the empty lines and byte order marks that come next.
func (r *Reader) SkipBlankLines() {
	for {
		switch {
		case r.at("\n"), r.at("\r"), r.at("\x00\x00"):
			r.next()
		case r.at("\ufeff"):
			r.Discard(len("\ufeff"))
		default:
			return
		}
	}
}
