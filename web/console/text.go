package console

import (
	"fmt"
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// hidden reports whether a character shows nothing, or changes how its
// neighbours show. The two joiners are spared, since some scripts need them.
func hidden(c rune) bool {
	if c < unicode.MaxASCII {
		return c < ' ' && c != '\n' && c != '\t'
	}
	return c != '\u200c' && c != '\u200d' && unicode.In(c, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// visible spells out hidden characters and invalid bytes, so that a banner
// cannot reverse the text around it or pass for another.
func visible(s string) string {
	s = strings.ReplaceAll(s, "\r\n", "\n")
	var b strings.Builder
	b.Grow(len(s))
	for i := 0; i < len(s); {
		c, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case c == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[i])
		case hidden(c):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		default:
			b.WriteString(s[i : i+size])
		}
		i += size
	}
	return b.String()
}

// editable escapes text for a textarea. Its hidden characters become
// references, which visible leaves alone, so that it comes back as it went.
func editable(s string) template.HTML {
	var b strings.Builder
	for _, c := range template.HTMLEscapeString(s) {
		if hidden(c) {
			fmt.Fprintf(&b, "&#%d;", c)
		} else {
			b.WriteRune(c)
		}
	}
	return template.HTML(b.String())
}

var (
	// decoration is what programs send to a terminal for colours, the cursor and modes.
	decoration = regexp.MustCompile(`\x1b\[[0-9;?]{0,32}[A-Za-z]`)
	// unfinished is the start of a decoration, or of a line's end.
	unfinished = regexp.MustCompile(`(\x1b(\[[0-9;?]{0,32})?|\r)$`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// A transcriber turns one stream of a run into text, however it was cut into chunks.
type transcriber struct{ held string }

// next returns the text of a chunk. Until the last, it holds back an end that
// the next chunk may complete. A line that a terminal would overwrite is kept.
func (t *transcriber) next(chunk []byte, last bool) string {
	s := t.held + string(chunk)
	cut := len(s)
	if !last {
		tail := max(0, len(s)-40)
		cut -= len(unfinished.FindString(s[tail:]))
		for i := max(0, len(s)-utf8.UTFMax+1); i < cut; i++ {
			if !utf8.FullRuneInString(s[i:]) {
				cut = i
			}
		}
	}
	t.held = s[cut:]
	return visible(lineEnds.Replace(decoration.ReplaceAllString(s[:cut], "")))
}
