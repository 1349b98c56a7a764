// Package textfile turns the bytes of a file into text. It reads UTF-8, and
// UTF-16 that begins with a byte order mark, and guesses at no other encoding.
package textfile

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An Error says why a file is not text, and on which line that showed.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return e.Cause }

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

	// signatures name what people mistake for plain text.
	signatures = []struct{ prefix, kind string }{
		{"PK\x03\x04", "a zip archive, such as a workbook or a Word document"},
		{"\xd0\xcf\x11\xe0", "an Office document"},
		{"%PDF-", "a PDF"},
		{`{\rtf`, "rich text"},
		{"\x1f\x8b", "compressed with gzip"},
		{"\xff\xfe\x00\x00", "UTF-32"},
		{"\x00\x00\xfe\xff", "UTF-32"},
	}
)

// NewReader returns r as UTF-8, without its mark. Invalid bytes pass as they are.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode returns a file as text whose lines end in a line feed, or says why it is not text.
func Decode(data []byte) (string, *Error) {
	for _, s := range signatures {
		if bytes.HasPrefix(data, []byte(s.prefix)) {
			return "", &Error{Line: 1, Cause: "the file is " + s.kind}
		}
	}
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // what is damaged becomes U+FFFD
	// DOS tools end a file with Ctrl-Z.
	text := newlines.Replace(strings.TrimSuffix(strings.TrimLeft(string(decoded), "\ufeff"), "\x1a"))
	lineAt := func(i int) int { return 1 + strings.Count(text[:i], "\n") }
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", &Error{Line: lineAt(i), Cause: "the file has NUL bytes: it is binary, or UTF-16 without a byte order mark"}
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			return "", &Error{Line: lineAt(i), Cause: "the file's encoding is not UTF-8; it may be Windows-1252 or Latin-1"}
		}
	}
	if i := strings.IndexRune(text, utf8.RuneError); i >= 0 && !utf8.Valid(data) {
		return "", &Error{Line: lineAt(i), Cause: "the file is UTF-16 that is damaged or cut short"}
	}
	return text, nil
}
