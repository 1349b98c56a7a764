package safe

import "regexp"

var (
	// markup matches what opens emphasis, code, a link, HTML, an entity, a
	// table's cell, mathematics or a template; and what makes a bare address a link.
	markup    = regexp.MustCompile("[\\\\`*_~\\[\\]<>&|#${}@^]|://|(?i:www)\\.")
	backticks = regexp.MustCompile("`+")
)

// Markdown makes s fit for the inside of a line of Markdown.
func Markdown(s string) string {
	return markup.ReplaceAllStringFunc(Text(s), func(m string) string {
		if m == "://" {
			return `\://`
		}
		return m[:len(m)-1] + `\` + m[len(m)-1:]
	})
}

// MarkdownBlock returns s as a block of code. Nothing inside can end a fence
// that is longer than any run of its own.
func MarkdownBlock(s string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(s, -1) {
		fence = max(fence, run+"`")
	}
	return fence + "text\n" + Text(s) + "\n" + fence
}
