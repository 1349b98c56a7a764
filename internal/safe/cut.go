package safe

import "unicode/utf8"

// Head returns at most n bytes of s, ending between characters.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	whole, _ := Whole(s[:n])
	return whole
}

// Shorten cuts s to at most width characters, and marks the cut.
func Shorten(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return s
}

// Whole splits a piece of a stream before a last character that the next piece
// may complete.
func Whole[S string | []byte](piece S) (whole, rest S) {
	for i := max(0, len(piece)-utf8.UTFMax+1); i < len(piece); i++ {
		if !utf8.FullRuneInString(string(piece[i:])) {
			return piece[:i], piece[i:]
		}
	}
	return piece, piece[len(piece):]
}
