package frame

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrSyntax is for JSON whose structure cannot be followed any further.
var ErrSyntax = errors.New("it is not valid JSON")

// Peek skips white space and returns the next byte, or 0 at the end of the
// file. Byte order marks and NULs, which joined files and crashes leave
// between records, count as white space.
func (r *Reader) Peek() byte {
	for {
		c, ok := r.peek()
		switch {
		case !ok:
			return 0
		case c <= ' ':
			r.next()
		case c == 0xef && r.at("\ufeff"):
			r.Discard(len("\ufeff"))
		default:
			return c
		}
	}
}

// SkipLine skips to the start of the next line.
func (r *Reader) SkipLine() {
	for c, ok := r.next(); ok && c != '\n'; {
		c, ok = r.next()
	}
}

// Value consumes one JSON value. The bytes last until the next call. Control
// characters in its strings, which JSON forbids, come out escaped.
func (r *Reader) Value() ([]byte, error) { return r.value(true, false) }

// Record is Value for JSON lines: a "{" that starts a line starts a new
// record, so one that was cut off does not swallow those after it.
func (r *Reader) Record() ([]byte, error) { return r.value(true, true) }

// Skip consumes one JSON value of any size.
func (r *Reader) Skip() error {
	if _, err := r.value(false, false); !errors.Is(err, ErrTooLarge) {
		return err
	}
	return nil
}

func (r *Reader) value(keep, lines bool) ([]byte, error) {
	r.begin()
	switch r.Peek() {
	case '}', ']', ',', ':':
		return nil, ErrSyntax
	}
	depth := 0
	for done := false; !done; {
		c, ok := r.peek()
		if !ok || lines && depth > 0 && c == '{' && r.column == 0 {
			return nil, ErrCut
		}
		if depth == 0 && (c <= ' ' || c == ',' || c == '}' || c == ']') {
			break // the end of a number or a word
		}
		if r.next(); keep {
			r.keep(c)
		}
		switch c {
		case '"':
			if !r.restOfString(keep) {
				return nil, ErrCut
			}
			done = depth == 0
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			done = depth == 0
		case ',':
			r.items++
		}
	}
	return r.finish()
}

// restOfString reports whether the string ends on the line where it began.
func (r *Reader) restOfString(keep bool) bool {
	for escaped := false; ; {
		c, ok := r.next()
		switch {
		case !ok || c == '\n':
			return false
		case !keep:
		case c < ' ':
			r.keep(fmt.Appendf(nil, `\u%04x`, c)...)
		default:
			r.keep(c)
		}
		if c == '"' && !escaped {
			return true
		}
		escaped = c == '\\' && !escaped
	}
}

// Members walks an object. The function must consume the value of each key.
func (r *Reader) Members(member func(key string) error) error {
	return r.sequence('{', '}', func() error {
		raw, err := r.Value()
		if err != nil {
			return err
		}
		var key string
		if json.Unmarshal(raw, &key) != nil {
			return ErrSyntax
		}
		if err := r.expect(':'); err != nil {
			return err
		}
		return member(key)
	})
}

// Elements walks an array, or null. The function must consume each element.
func (r *Reader) Elements(element func() error) error {
	if r.Peek() == 'n' {
		return r.Skip()
	}
	return r.sequence('[', ']', element)
}

func (r *Reader) sequence(open, end byte, item func() error) error {
	err := r.expect(open)
	for err == nil && r.Peek() != end {
		if err = item(); err == nil && r.Peek() != end {
			err = r.expect(',')
		}
	}
	if err != nil {
		return err
	}
	return r.expect(end)
}

func (r *Reader) expect(c byte) error {
	switch r.Peek() {
	case c:
		r.next()
		return nil
	case 0:
		return ErrCut
	}
	return ErrSyntax
}
