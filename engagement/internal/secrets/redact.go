package secrets

import (
	"bytes"
	"io"
	"slices"
	"sync"
)

// A Redactor turns each byte of a known value into an asterisk. It finds a value
// as it is, in base64 and in hexadecimal; and each of those with URL or
// backslash escapes, or broken across lines.
//
// Text keeps its length. So an offset into a run's output means the same after
// a worker's restart, and a tar header or a Content-Length stays true.
//
// It stops accidents. A guest that holds a value can always encode it in some
// other way, which is what brokered secrets are for.
//
// The zero Redactor knows no value. It is safe for concurrent use.
type Redactor struct {
	mu    sync.RWMutex
	forms *[256][]string // by first byte; nil while there are none
}

// Add makes values known. None is ever forgotten.
func (r *Redactor) Add(values ...[]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		for _, form := range forms(value) {
			if len(form) < MinBytes {
				continue
			}
			if r.forms == nil {
				r.forms = new([256][]string)
			}
			if same := &r.forms[form[0]]; !slices.Contains(*same, form) {
				*same = append(*same, form)
			}
		}
	}
}

// Empty reports whether it knows no value.
func (r *Redactor) Empty() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.forms == nil
}

// Text redacts a whole text.
func (r *Redactor) Text(text string) string {
	s := Stream{r: r}
	return string(s.next([]byte(text), true))
}

// Reader redacts all that src yields.
func (r *Redactor) Reader(src io.Reader) io.Reader { return &reader{src: src, stream: Stream{r: r}} }

type reader struct {
	src    io.Reader
	stream Stream
	ready  []byte
	err    error
}

func (r *reader) Read(p []byte) (n int, err error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		n, r.err = r.src.Read(p)
		// What is held back when src fails may be most of a value, and is dropped.
		r.ready = r.stream.next(p[:n], r.err == io.EOF) //nolint:errorlint // a reader's end is this very value
	}
	n = copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) == 0 {
		err = r.err
	}
	return n, err
}

// A Stream redacts text that comes in pieces. It holds back an end that may be
// the start of a value, and nothing else.
type Stream struct {
	r *Redactor
	// slack is how much of what may be a value is passed on without waiting.
	slack int
	// held is the text, as it came, from the first place where a value may yet
	// start. Its first passed bytes are already out, and its first covered
	// bytes belong to a value that started earlier.
	held            []byte
	passed, covered int
}

// Stream starts a stream. A terminal echoes each key as it is typed, so there
// up to three bytes are passed on at once, though they may start a value.
func (r *Redactor) Stream(terminal bool) *Stream {
	if terminal {
		return &Stream{r: r, slack: MinBytes - 1}
	}
	return &Stream{r: r}
}

// Next takes a piece, and returns what can be passed on. That may be the piece itself.
func (s *Stream) Next(piece []byte) []byte { return s.next(piece, false) }

// End returns what was held back. A value that is cut off half way is still
// redacted, if enough of it is there to be no coincidence.
func (s *Stream) End() []byte {
	const noCoincidence = 12
	if len(s.held) >= noCoincidence {
		s.covered = len(s.held)
	}
	return s.next(nil, true)
}

func (s *Stream) next(piece []byte, last bool) []byte {
	s.r.mu.RLock()
	defer s.r.mu.RUnlock()
	if s.r.forms == nil {
		return piece
	}
	s.held = append(s.held, piece...)
	text := s.held
	out := bytes.Clone(text)
	settled, covered := len(text), s.covered
	for i := range text {
		if c := text[i]; s.r.forms[c] != nil || c == '%' || c == '\\' {
			width, unfinished := s.r.longest(text[i:])
			if unfinished && !last && i < settled {
				settled, s.covered = i, max(covered-i, 0)
			}
			covered = max(covered, i+width)
		}
		if i < covered {
			out[i] = '*'
		}
	}
	if settled == len(text) {
		s.covered = 0
	}
	end := max(settled, s.passed)
	if len(text)-settled <= s.slack {
		end = len(text)
	}
	out = out[s.passed:end]
	s.held, s.passed = bytes.Clone(text[settled:]), end-settled
	return out
}

// longest returns the width of the longest value at the start of text, and
// whether more text could make one.
func (r *Redactor) longest(text []byte) (width int, unfinished bool) {
	for _, read := range spellings {
		first, n := read(text)
		if n == 0 {
			unfinished = true
			continue
		}
		for _, form := range r.forms[first] {
			n, more := match(text, form, read)
			width, unfinished = max(width, n), unfinished || more
		}
	}
	return width, unfinished
}
