package console

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"

	"engage/internal/safe"
)

// editable escapes text for a textarea. Its hidden characters become
// references, which safe.Text leaves alone, so that it comes back as it went.
func editable(s string) template.HTML {
	var b strings.Builder
	for raw, shown := range safe.Characters(template.HTMLEscapeString(s), "\n\t") {
		if shown != raw {
			shown = fmt.Sprintf("&#%d;", []rune(raw)[0])
		}
		b.WriteString(shown)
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
		whole, _ := safe.Whole(s)
		cut = min(len(whole), len(s)-len(unfinished.FindString(s[max(0, len(s)-40):])))
	}
	t.held = s[cut:]
	return safe.Text(lineEnds.Replace(decoration.ReplaceAllString(s[:cut], "")))
}
