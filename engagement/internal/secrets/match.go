package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// forms returns the texts that give a value away, without line breaks.
func forms(value []byte) (all []string) {
	trimmed := bytes.TrimSpace(value)
	// A DNS name and a header's name arrive in lowercase.
	all = []string{string(trimmed), strings.ToLower(string(trimmed)), hex.EncodeToString(trimmed), strings.ToUpper(hex.EncodeToString(trimmed))}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		all = append(all, encoding.EncodeToString(value))
		// Inside longer data, as in user:password, it starts at one of three
		// offsets. The characters at each end also depend on its neighbours.
		for offset := range 3 {
			text := encoding.EncodeToString(append(make([]byte, offset), trimmed...))
			first, end := (offset*8+5)/6, (offset+len(trimmed))*8/6
			all = append(all, text[first:max(first, end)])
		}
	}
	for i := range all {
		all[i] = lineBreaks.Replace(all[i])
	}
	return all
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// A spelling reads the byte at the start of text, and says how wide it is. A
// width of zero means that text ends too soon to tell.
type spelling func(text []byte) (b byte, width int)

var spellings = []spelling{literal, percent, backslash}

func literal(text []byte) (byte, int) { return text[0], 1 }

func percent(text []byte) (byte, int) {
	if text[0] == '%' {
		return escape(text, "%")
	}
	return text[0], 1
}

// backslash reads the strings of JSON, and of most languages.
func backslash(text []byte) (byte, int) {
	switch {
	case text[0] != '\\':
		return text[0], 1
	case len(text) == 1:
		return 0, 0
	case text[1] == 'u':
		return escape(text, `\u00`)
	case text[1] == 'x':
		return escape(text, `\x`)
	}
	if i := strings.IndexByte(`nrt\/"'`, text[1]); i >= 0 {
		return "\n\r\t\\/\"'"[i], 2
	}
	return text[0], 1
}

// escape reads a prefix and two hexadecimal digits.
func escape(text []byte, prefix string) (byte, int) {
	var b [1]byte
	width := len(prefix) + 2
	if len(text) < width {
		return 0, 0
	}
	if _, err := hex.Decode(b[:], text[len(prefix):width]); err != nil || string(text[:len(prefix)]) != prefix {
		return text[0], 1
	}
	return b[0], width
}

// maxBreaks is how many bytes of line breaks may stand between two of a form.
// It bounds what a stream holds back.
const maxBreaks = 8

// match returns the width of form at the start of text. If text ends first it
// returns zero, and true.
func match(text []byte, form string, read spelling) (width int, unfinished bool) {
	for matched, breaks := 0, 0; matched < len(form); {
		if width == len(text) {
			return 0, true
		}
		b, n := read(text[width:])
		switch {
		case n == 0:
			return 0, true
		case b == form[matched], b == '+' && form[matched] == ' ':
			matched, breaks = matched+1, 0
		case (b == '\n' || b == '\r') && matched > 0 && breaks < maxBreaks:
			breaks++
		default:
			return 0, false
		}
		width += n
	}
	return width, false
}
