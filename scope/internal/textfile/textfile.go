// Package textfile decodes text as people's editors save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An Error says why a file is not text, and on which line that showed.
type Error struct {
	Line  int
	Cause string
	// Legacy is set if the file may be text in an 8-bit code page.
	Legacy bool
}

func (e *Error) Error() string { return e.Cause }

var (
	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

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

// Decode reads UTF-8, or UTF-16 with a mark. The result has no mark, and its
// lines end in a line feed.
func Decode(data []byte) (string, *Error) {
	for _, s := range signatures {
		if bytes.HasPrefix(data, []byte(s.prefix)) {
			return "", &Error{Line: 1, Cause: "the file is " + s.kind}
		}
	}
	text, whole := string(data), true
	switch {
	case strings.HasPrefix(text, "\xff\xfe"):
		text, whole = fromUTF16(data, binary.LittleEndian)
	case strings.HasPrefix(text, "\xfe\xff"):
		text, whole = fromUTF16(data, binary.BigEndian)
	}
	// DOS tools end a file with Ctrl-Z.
	text = newlines.Replace(strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a"))
	lineAt := func(i int) int { return 1 + strings.Count(text[:i], "\n") }
	if !whole {
		return "", &Error{Line: lineAt(len(text)), Cause: "the file is UTF-16 that is damaged or cut short"}
	}
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", &Error{Line: lineAt(i), Cause: "the file has NUL bytes: it is binary, or UTF-16 without a byte order mark"}
	}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			return "", &Error{Line: lineAt(i), Cause: "the file's encoding is not UTF-8; it may be Windows-1252 or Latin-1", Legacy: true}
		}
	}
	return text, nil
}

func fromUTF16(data []byte, order binary.ByteOrder) (text string, whole bool) {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units)), len(data)%2 == 0
}
