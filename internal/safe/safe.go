// Package safe makes text from targets, guests and users harmless, with one
// function for each place where it goes.
//
// What a reader could not see is spelled out, as in \x1b and \u202e, so that a
// banner cannot move a cursor, reverse its neighbours or pass for another.
// Ordinary text of every script stays as it is.
package safe

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes s fit for one line of a terminal, a log or a drawing.
func Line(s string) string { return join(Characters(s, "")) }

// Text makes s fit for a terminal or a page. Its line ends and tabs stay.
func Text(s string) string { return join(Characters(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t")) }

// Stored makes s fit for the database, which refuses NUL and invalid UTF-8, and
// for the programs that read it later. It spells out only those, controls and
// changes of direction. Findings' keys are made of its result, so its spelling
// cannot change.
func Stored(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for c := range Characters(strings.ReplaceAll(s, "\r\n", "\n"), "") {
		switch r, _ := utf8.DecodeRuneInString(c); {
		case r == '\n' || r == '\t' || r >= ' ' && r <= '~':
			b.WriteString(c)
		case len(c) == 1:
			fmt.Fprintf(&b, `\x%02x`, c[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteString(c)
		}
	}
	return b.String()
}

// Characters yields each character or invalid byte of s, and how to show it,
// for a caller that measures what it writes. Those in keep are shown as they are.
func Characters(s, keep string) iter.Seq2[string, string] {
	return func(yield func(raw, shown string) bool) {
		var before rune
		for rest := s; rest != ""; {
			r, size := utf8.DecodeRuneInString(rest)
			raw, shown := rest[:size], rest[:size]
			rest = rest[size:]
			switch {
			case r == utf8.RuneError && size == 1:
				shown = fmt.Sprintf(`\x%02x`, raw[0])
			case !visible(r) && !strings.ContainsRune(keep, r) && !shapes(before, r, rest):
				shown = spell(r)
			}
			if !yield(raw, shown) {
				return
			}
			before = r
		}
	}
}

func visible(r rune) bool {
	return unicode.IsGraphic(r) && (r < utf8.RuneSelf || !unicode.Is(unicode.Variation_Selector, r))
}

const (
	nonJoiner, joiner     = '\u200c', '\u200d'
	textStyle, emojiStyle = '\ufe0e', '\ufe0f'
)

// shapes reports whether r, unseen itself, shapes a neighbour, as in Persian,
// Indic scripts and emoji. Amid ASCII, or in a row, it could only hide something.
func shapes(before, r rune, rest string) bool {
	after, _ := utf8.DecodeRuneInString(rest)
	shaped := func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError && visible(r) }
	switch r {
	case nonJoiner, joiner:
		return shaped(before) || shaped(after)
	case textStyle, emojiStyle:
		return shaped(before) || after == '\u20e3' // a keycap, after a digit
	}
	return false
}

func spell(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func join(characters iter.Seq2[string, string]) string {
	var b strings.Builder
	for _, shown := range characters {
		b.WriteString(shown)
	}
	return b.String()
}
