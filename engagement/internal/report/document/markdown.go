package document

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"engage/internal/safe"
)

// Markdown returns the report in CommonMark, with GitHub's tables. Of a picture it has only the caption.
func Markdown(d *Document) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "# %s: %s\n\n**%s**\n", d.Title, inline(Plain(d.Client), " "), d.Status)
	open := 0 // how many lists
	for _, b := range append([]Block{d.Cover}, d.Body()...) {
		// A block of code ends the lists around it, and then an indented item would be code too.
		switch {
		case b.Kind != Item:
			open = 0
		case b.Marker != "":
			b.Depth = min(b.Depth, open)
			open = b.Depth + 1
		case b.Depth >= open:
			b.Kind, open = Paragraph, 0
		}
		if md := b.markdown(); md != "" {
			fmt.Fprintf(&out, "\n%s\n", md)
		}
	}
	return out.Bytes(), nil
}

func (b Block) markdown() string {
	var lines []string
	cells := func(cells []string) { lines = append(lines, "| "+strings.Join(cells, " | ")+" |") }
	if len(b.Head) > 0 {
		var names []string
		for _, name := range b.Head {
			names = append(names, inline(Plain(name), " "))
		}
		cells(names)
		lines = append(lines, strings.Repeat("|---", len(b.Head))+"|")
	}
	switch b.Kind {
	case Chapter:
		return "## " + inline(b.Text, " ")
	case Heading:
		return "### " + inline(b.Text, " ")
	case Subheading:
		return "#### " + inline(b.Text, " ")
	case Item:
		return b.markdownItem()
	case Figure:
		return inline(b.Text, " ")
	case Paragraph:
		if b.Is("quote") {
			return "> " + inline(b.Text, " ")
		}
		return inline(b.Text, "\\\n")
	case Facts:
		for _, r := range b.Rows {
			lines = append(lines, "- **"+inline(r[0], " ")+":** "+inline(r[1], " "))
		}
	case Tiles:
		var counts []string
		for _, tile := range b.Text {
			counts = append(counts, inline(Line{tile}, " "))
		}
		cells(counts)
	case Table:
		for _, r := range b.Rows {
			var written []string
			for _, cell := range r {
				written = append(written, inline(cell, " "))
			}
			cells(written)
		}
	case Pre, Drawing:
		if b.Pre != "" {
			return safe.MarkdownBlock(b.Pre)
		}
	}
	return strings.Join(lines, "\n")
}

func (b Block) markdownItem() string {
	const indent = "    "
	marker := strings.Replace(b.Marker, "•", "-", 1)
	return fmt.Sprintf("%s%-3s %s", strings.Repeat(indent, b.Depth), marker, inline(b.Text, "\\\n"))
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
func inline(l Line, newline string) string {
	var b strings.Builder
	for _, s := range l {
		switch {
		case safeLink.MatchString(s.Link):
			b.WriteString("<" + s.Link + ">")
		case s.Look == Code && safeCode.MatchString(s.Text):
			b.WriteString("`" + s.Text + "`")
		case s.Look == Emphasis:
			b.WriteString("*" + safe.Markdown(s.Text) + "*")
		case s.Look == Strong:
			b.WriteString("**" + safe.Markdown(s.Text) + "**")
		case s.Look == Tag && len(l) > 1:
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
