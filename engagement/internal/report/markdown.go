package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"engage/internal/safe"
)

// Markdown returns the report in CommonMark, with GitHub's tables.
func Markdown(in *Input) ([]byte, error) {
	d, err := compose(in)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "# Penetration test report: %s\n", inline(text(d.Title), " "))
	for _, b := range d.Blocks {
		if md := b.markdown(); md != "" {
			fmt.Fprintf(&out, "\n%s\n", md)
		}
	}
	return out.Bytes(), nil
}

func (b block) markdown() string {
	var lines []string
	cells := func(cells []string) { lines = append(lines, "| "+strings.Join(cells, " | ")+" |") }
	if len(b.Head) > 0 {
		cells(b.Head)
		lines = append(lines, strings.Repeat("|---", len(b.Head))+"|")
	}
	switch b.Kind {
	case "h2":
		return "## " + inline(b.Text, " ")
	case "h3", "h4":
		return "### " + inline(b.Text, " ")
	case "p":
		return inline(b.Text, "\\\n")
	case "facts":
		for _, r := range b.Rows {
			lines = append(lines, "- **"+inline(r[0], " ")+":** "+inline(r[1], " "))
		}
	case "tiles":
		var counts []string
		for _, tile := range b.Text {
			counts = append(counts, inline(line{tile}, " "))
		}
		cells(counts)
	case "table":
		for _, r := range b.Rows {
			var written []string
			for _, cell := range r {
				written = append(written, inline(cell, " "))
			}
			cells(written)
		}
	case "pre", "picture":
		if b.Pre != "" {
			return safe.MarkdownBlock(b.Pre)
		}
	}
	return strings.Join(lines, "\n")
}

var (
	// blockStart matches what, first on a line, would begin a list, a rule or a heading's underline.
	blockStart = regexp.MustCompile(`(?m)^(\d*)([-+=:]|[.)](?:\s|$))`)
	lineBreak  = regexp.MustCompile(`\s*\n\s*`)
	// safeCode is what every reader leaves alone between backticks, even in a table.
	safeCode = regexp.MustCompile("^[^`|\\\\<\n]*$")
	safeLink = regexp.MustCompile(`^https?://[\w.~:/?#@!%+,;=&-]+$`)
)

// inline writes a line, with newline for each break in it.
func inline(l line, newline string) string {
	var b strings.Builder
	for _, s := range l {
		switch {
		case safeLink.MatchString(s.Link):
			b.WriteString("<" + s.Link + ">")
		case s.Look == "code" && safeCode.MatchString(s.Text):
			b.WriteString("`" + s.Text + "`")
		case s.Look == "strong":
			b.WriteString("**" + safe.Markdown(s.Text) + "**")
		case s.Look == "tag" && len(l) > 1:
			b.WriteString("(" + safe.Markdown(s.Text) + ")")
		default:
			b.WriteString(safe.Markdown(s.Text))
		}
	}
	written := lineBreak.ReplaceAllString(strings.TrimSpace(b.String()), "\n")
	if newline != " " {
		written = blockStart.ReplaceAllString(written, `$1\$2`)
	}
	return strings.ReplaceAll(written, "\n", newline)
}
