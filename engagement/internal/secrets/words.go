package secrets

import (
	"regexp"
	"strings"
)

// distinctive is the width from which a value is no part of a word by chance.
const distinctive = 8

var (
	asterisks = regexp.MustCompile(`\*+`)
	// A value may follow an option without a space, as in -phunter2.
	wordStart = regexp.MustCompile(`(?:^|[^A-Za-z0-9]|(?:^|[\s\x00])-[A-Za-z])$`)
	wordEnd   = regexp.MustCompile(`^(?:$|[^A-Za-z0-9])`)
)

// Words is Text for what people write. It redacts a short value only where
// that is no part of a longer word: "admin" is, "administrator" is not.
func (r *Redactor) Words(text string) string {
	redacted := r.Text(text)
	if redacted == text {
		return text
	}
	var out strings.Builder
	done := 0
	for _, at := range asterisks.FindAllStringIndex(redacted, -1) {
		start, end := at[0], at[1]
		if end-start >= distinctive || wordStart.MatchString(text[max(0, start-3):start]) && wordEnd.MatchString(text[end:]) {
			out.WriteString(text[done:start] + redacted[start:end])
			done = end
		}
	}
	return out.String() + text[done:]
}
