package safe

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxCell is within the 32,767 characters of a spreadsheet's cell, and the
// 128 KiB of Python's CSV reader, even after apostrophes are added.
const maxCell = 20_000

// A spreadsheet runs a cell that starts like a formula. Where its list
// separator is ";" or a tab it ignores our quoting, and a cell can also start
// after one of those or after a line break. A dash that stands alone or in a
// row of them, as in a list or a PEM header, is left alone there.
var (
	formula      = regexp.MustCompile(`^[\s\p{Z}"]*[=+\-@＝＋－＠]`)
	innerFormula = regexp.MustCompile(`([;\t\n][ "]*)([=+@＝＋－＠]|-[- ]*(?:[\d=+@('"]|[\w.]+[(|!]))`)
)

// Cell makes s fit for a cell of a CSV file that a spreadsheet will open.
func Cell(s string) string {
	if s = Text(s); len(s) > maxCell {
		s = Head(s, maxCell) + "[cut]"
	}
	if formula.MatchString(s) {
		s = "'" + s
	}
	return innerFormula.ReplaceAllString(s, "$1'$2")
}

// ASCII spells out every other character, for a reader that knows no UTF-8.
func ASCII(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < utf8.RuneSelf {
			b.WriteRune(r)
		} else {
			b.WriteString(spell(r))
		}
	}
	return b.String()
}
