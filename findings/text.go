package findings

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds on what comes out of a report: bytes for text, items for lists.
const (
	maxWord     = 64
	maxName     = 255
	maxTitle    = 300
	maxURL      = 2 << 10
	maxText     = 8 << 10
	maxEvidence = 16 << 10
	maxList     = 64
	maxScripts  = 128
)

const cutMark = "…[cut]"

// Clean makes text from a person, a guest or a target as safe as that of a
// report: valid UTF-8, with every control character but newline and tab spelled
// out. It cuts nothing but the space at either end.
func Clean(s string) string { return text(s, 4*len(s)+len(cutMark)) }

// text makes s safe to store and to show, and at most limit bytes long.
// Postgres refuses NUL and invalid UTF-8, terminals obey escapes, and direction
// overrides reorder what a reader sees, so all of those are spelled out.
func text(s string, limit int) string {
	s = strings.TrimSpace(s)
	var b strings.Builder
	b.Grow(min(len(s), limit))
	for i := 0; i < len(s) && b.Len() <= limit; {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == '\r' && strings.HasPrefix(s[i+1:], "\n"):
		case r == '\n' || r == '\t' || r >= ' ' && r <= '~':
			b.WriteByte(s[i])
		case size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[i])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
		i += size
	}
	if b.Len() <= limit {
		return b.String()
	}
	return head(b.String(), limit-len(cutMark)) + cutMark
}

// head returns at most n bytes of s, which is longer, ending between characters.
func head(s string, n int) string {
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// line is text on one line.
func line(s string, limit int) string {
	if strings.ContainsAny(s, "\n\t") {
		s = strings.Join(strings.Fields(head(s+" ", min(len(s), 16*limit))), " ")
	}
	return text(s, limit)
}

// identifier is line for a part of a key. When cut it ends in a hash of the
// whole, so that two long names with one beginning stay two.
func identifier(s string, limit int) string {
	whole := line(s, 4*len(s)+len(cutMark))
	if len(whole) <= limit {
		return whole
	}
	sum := sha256.Sum256([]byte(whole))
	tail := fmt.Sprintf("…%x", sum[:8])
	return head(whole, limit-len(tail)) + tail
}

// list returns the first distinct items that clean does not turn into "".
func list[S ~string](items []S, clean func(string) string) []string {
	var out []string
	for _, item := range items {
		if s := clean(string(item)); s != "" && !slices.Contains(out, s) {
			if out = append(out, s); len(out) == maxList {
				break
			}
		}
	}
	return out
}

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" && !slices.Contains(kept, part) {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}
