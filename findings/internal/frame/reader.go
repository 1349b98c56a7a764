// Package frame cuts a stream of XML, JSON or lines into records of bounded size.
//
// The standard decoders buffer a token of any length, and stop for good at the
// first fault. Given one record at a time, they lose only that record, and a
// hostile file cannot exhaust memory.
package frame

import (
	"bufio"
	"errors"
	"io"

	"engage/internal/textfile"
)

// maxRecord is the size of the largest record, in bytes.
const maxRecord = 32 << 20

// The ways in which a record can fail. Reading may go on after either.
var (
	ErrCut      = errors.New("it is cut off")
	ErrTooLarge = errors.New("it is too large (the limit is 32 MiB, or 600,000 items)")
)

// maxItems bounds the elements or values of a record. Each costs far more
// memory decoded than its few bytes suggest.
const maxItems = 600_000

// maxAttributes bounds those of one XML tag, for the same reason.
const maxAttributes = 256

const lookahead = 256 << 10

// A Reader reads records from text in UTF-8, or UTF-16 with a byte order mark.
type Reader struct {
	in     *bufio.Reader
	source *source
	line   int
	column int // bytes read on this line
	record []byte
	items  int // in the record
}

// A source ends at its first error, and remembers it.
type source struct {
	r   io.Reader
	err error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	if s.err != nil {
		err = io.EOF
	}
	return n, err
}

// NewReader returns a Reader of r. An XML declaration has no say in the
// encoding: a shell that redirects a report re-encodes it and leaves that as it was.
func NewReader(r io.Reader) *Reader {
	src := &source{r: r}
	return &Reader{in: bufio.NewReaderSize(textfile.NewReader(src), lookahead), source: src, line: 1}
}

// Err returns the underlying reader's error, which the other methods take for
// the end of the file.
func (r *Reader) Err() error {
	if errors.Is(r.source.err, io.EOF) {
		return nil
	}
	return r.source.err
}

// Line returns the number of the line being read.
func (r *Reader) Line() int { return r.line }

// Head returns the next 256 KiB without consuming them, and whether the file ends there.
func (r *Reader) Head() (head []byte, whole bool) {
	head, err := r.in.Peek(lookahead)
	return head, err != nil
}

// Discard skips n bytes.
func (r *Reader) Discard(n int) {
	for range n {
		r.next()
	}
}

func (r *Reader) next() (byte, bool) {
	c, err := r.in.ReadByte()
	if r.column++; c == '\n' {
		r.line, r.column = r.line+1, 0
	}
	return c, err == nil
}

func (r *Reader) peek() (byte, bool) {
	b, err := r.in.Peek(1)
	if err != nil {
		return 0, false
	}
	return b[0], true
}

func (r *Reader) at(prefix string) bool {
	b, _ := r.in.Peek(len(prefix)) // fewer bytes do not match
	return string(b) == prefix
}

func (r *Reader) begin() { r.record, r.items = r.record[:0], 0 }

// keep adds to the record, until that is just past its limit.
func (r *Reader) keep(b ...byte) {
	if len(r.record) <= maxRecord {
		r.record = append(r.record, b...)
	}
	if b[0] < '\t' || b[0] > '\r' && b[0] < ' ' {
		r.items++ // it will be spelled out, at several times its size
	}
}

func (r *Reader) finish() ([]byte, error) {
	if len(r.record) > maxRecord || r.items > maxItems {
		return nil, ErrTooLarge
	}
	return r.record, nil
}
