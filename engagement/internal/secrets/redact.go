package secrets

import (
	"bytes"
	"io"
	"math/bits"
	"slices"
	"strings"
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
	forms *[256][]form // by first byte; nil while there are none
	// window is more than a value that was not given can span.
	window int
	// multiline says that such a value has line breaks, and spaced that one has spaces.
	multiline, spaced bool
}

// A form is one way to write a value.
type form struct {
	text             string
	given, multiline bool
}

// Add makes values known. None is ever forgotten.
func (r *Redactor) Add(values ...[]byte) { r.add(values, false) }

// AddGiven is Add for values that the guest holds, and so need not guess.
func (r *Redactor) AddGiven(values ...[]byte) { r.add(values, true) }

func (r *Redactor) add(values [][]byte, given bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		for _, text := range forms(value) {
			if len(text) < MinBytes {
				continue
			}
			if r.forms == nil {
				r.forms = new([256][]form)
			}
			same := &r.forms[text[0]]
			if i := slices.IndexFunc(*same, func(f form) bool { return f.text == text }); i >= 0 {
				(*same)[i].given = (*same)[i].given || given
				continue
			}
			f := form{text, given, bytes.ContainsAny(bytes.TrimSpace(value), "\r\n")}
			*same = append(*same, f)
			r.allowFor(f)
		}
	}
	if !given || r.forms == nil {
		return
	}
	// A value is usually known before it is given, and no longer holds other text back.
	r.window, r.multiline, r.spaced = 0, false, false
	for _, f := range slices.Concat(r.forms[:]...) {
		r.allowFor(f)
	}
}

// allowFor has streams hold back enough for a form that was not given.
func (r *Redactor) allowFor(f form) {
	if f.given {
		return
	}
	// An escape is up to six bytes wide. Rounding keeps the value's length to itself.
	r.window = max(r.window, 1024, 1<<bits.Len(uint(7*len(f.text))))
	r.multiline, r.spaced = r.multiline || f.multiline, r.spaced || strings.Contains(f.text, " ")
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
	return string(s.next([]byte(text), whole))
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
		pace := flowing
		if r.err == io.EOF { //nolint:errorlint // a reader's end is this very value
			pace = whole
		}
		r.ready = r.stream.next(p[:n], pace)
	}
	n = copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) == 0 {
		err = r.err
	}
	return n, err
}

// longest returns the width of the longest value at the start of text, and
// whether more text could make one, or one that was given.
func (r *Redactor) longest(text []byte) (width int, unfinished, given bool) {
	for _, read := range spellings {
		first, n := read(text)
		if n == 0 { // an escape that is cut short may stand for anything
			unfinished, given = true, true
			continue
		}
		for _, form := range r.forms[first] {
			n, more := match(text, form.text, read)
			width, unfinished, given = max(width, n), unfinished || more, given || more && form.given
		}
	}
	return width, unfinished, given
}
