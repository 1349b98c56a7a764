package exchange

import (
	"bytes"
	"strconv"
	"strings"
)

// A stage is where in a message one direction of a connection is.
type stage int

const (
	inFirstLine stage = iota
	inHeaders
	inBody // of a known length
	inChunkSize
	inChunk
	afterChunk
	inTrailers
	untilClose
	opaque // for good: it is no HTTP, or cannot be followed
)

// maxLine is how much of a line is looked at.
const maxLine = kept

// A framing follows where the messages of one direction end (RFC 9112, 6).
type framing struct {
	stage stage
	line  []byte
	// left is what remains of the body or the chunk.
	left int64
	// These are from the headers. odd says that servers disagree on where such a message ends.
	sized, chunked, odd bool
}

// A reader is told the parts of messages.
type reader interface {
	// headLine takes a line of the head with its end, and moves the stage on.
	headLine(line []byte)
	body(b []byte)
	complete()
	// lost says that a body's framing is broken.
	lost()
}

// step takes the next line or piece of a body, and returns how much that was.
func (f *framing) step(b []byte, r reader) int {
	switch f.stage {
	case opaque:
		return len(b)
	case untilClose:
		r.body(b)
		return len(b)
	case inBody, inChunk:
		n := int(min(int64(len(b)), f.left))
		r.body(b[:n])
		f.pass(int64(n), r)
		return n
	}
	n := bytes.IndexByte(b, '\n') + 1
	if n == 0 {
		f.hold(b)
		return len(b)
	}
	f.hold(b[:n])
	line := f.line
	f.line = f.line[:0]
	if f.stage <= inHeaders {
		r.headLine(line)
	} else {
		f.chunkLine(string(trimEnd(line)), r)
	}
	return n
}

// hold keeps the start of a long line, and its end, where a request has its version.
func (f *framing) hold(b []byte) {
	const end = len(" HTTP/1.1\r\n")
	if f.line = append(f.line, b...); len(f.line) > maxLine+end {
		f.line = append(f.line[:maxLine], f.line[len(f.line)-end:]...)
	}
}

func trimEnd(line []byte) []byte { return bytes.TrimRight(line, "\r\n") }

// pass counts bytes of the body or the chunk.
func (f *framing) pass(n int64, r reader) {
	switch f.left -= n; {
	case f.stage == untilClose || f.left > 0:
	case f.stage == inChunk:
		f.stage = afterChunk
	default:
		f.finish(r)
	}
}

func (f *framing) finish(r reader) {
	*f = framing{line: f.line}
	r.complete()
}

func (f *framing) chunkLine(line string, r reader) {
	switch {
	case f.stage == inTrailers && line == "":
		f.finish(r)
	case f.stage == inTrailers:
	case f.stage == afterChunk && line == "":
		f.stage = inChunkSize
	default:
		digits, _, _ := strings.Cut(line, ";")
		size, err := strconv.ParseUint(strings.TrimSpace(digits), 16, 62)
		switch {
		case err != nil || f.stage == afterChunk:
			f.stage = opaque
			r.lost()
		case size == 0:
			f.stage = inTrailers
		default:
			f.stage, f.left = inChunk, int64(size)
		}
	}
}

// header notes what a header says of the body, and returns its name in lower case and its value.
func (f *framing) header(line []byte, e *Excerpt) (name, value string) {
	written, value, _ := strings.Cut(string(line), ":")
	name, value = strings.ToLower(strings.TrimSpace(written)), strings.TrimSpace(value)
	switch name {
	case "content-length":
		size, err := strconv.ParseUint(value, 10, 62)
		f.odd = f.odd || err != nil || f.chunked || len(name) != len(written) || f.sized && f.left != int64(size)
		f.sized, f.left = true, int64(size)
	case "transfer-encoding":
		f.odd = f.odd || f.sized || f.chunked || len(name) != len(written) || !strings.EqualFold(value, "chunked")
		f.chunked = true
	case "content-encoding":
		e.Gzip = strings.EqualFold(value, "gzip")
	}
	return name, value
}

// beginBody moves on from the head, to the body that it announced.
func (f *framing) beginBody(r reader) {
	switch {
	case f.odd:
		f.stage = opaque
		r.lost()
	case f.chunked:
		f.stage = inChunkSize
	case f.left > 0:
		f.stage = inBody
	default:
		f.finish(r)
	}
}

// skips reports whether the next n bytes are all of a body.
func (f *framing) skips(n int64) bool {
	return f.stage == untilClose || (f.stage == inBody || f.stage == inChunk) && n <= f.left
}
