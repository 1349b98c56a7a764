package docx

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/beevik/etree"

	"engage/engagement/internal/report/document"
)

const (
	loopStart, loopEnd = "#findings", "/findings"
	ofFinding          = "finding."
)

var placeholder = regexp.MustCompile(`\{\{([^{}]*)\}\}`)

// nameOf forgives the spaces and the capital that a word processor adds.
func nameOf(written string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.Trim(written, "{}")), ""))
}

// pieces returns the elements that hold a paragraph's text. Word divides it
// anywhere, also within a placeholder. A text box in it has paragraphs of its own.
func pieces(e *etree.Element) (texts []*etree.Element) {
	for _, child := range e.ChildElements() {
		switch child.FullTag() {
		case "w:t":
			texts = append(texts, child)
		case "w:p":
		default:
			texts = append(texts, pieces(child)...)
		}
	}
	return texts
}

func textOf(paragraph *etree.Element) string {
	var b strings.Builder
	for _, t := range pieces(paragraph) {
		b.WriteString(t.Text())
	}
	return b.String()
}

// alone returns the name of the placeholder that is all of a paragraph's text, if one is.
func alone(e *etree.Element) string {
	if e.FullTag() != "w:p" {
		return ""
	}
	if text := strings.TrimSpace(textOf(e)); text != "" && placeholder.FindString(text) == text {
		return nameOf(text)
	}
	return ""
}

// substitute gives each placeholder its value, in the look of its first character.
func substitute(paragraph *etree.Element, value func(name string) string) {
	text := textOf(paragraph)
	found := placeholder.FindAllStringIndex(text, -1)
	at := 0
	for _, t := range pieces(paragraph) {
		if len(found) == 0 {
			return
		}
		var b strings.Builder
		for end := at + len(t.Text()); at < end; at++ {
			if len(found) == 0 || at < found[0][0] {
				b.WriteByte(text[at])
				continue
			}
			if at == found[0][0] {
				b.WriteString(strings.Join(strings.Fields(value(nameOf(text[at:found[0][1]]))), " "))
			}
			if at == found[0][1]-1 {
				found = found[1:]
			}
		}
		t.SetText(b.String())
		t.CreateAttr("xml:space", "preserve")
	}
}

// A vocabulary gives each placeholder, and whether it stands for whole paragraphs.
type vocabulary map[string]bool

func vocabularyOf(d *document.Document) vocabulary {
	v := vocabulary{"report": true, "cover": true, "contents": true, loopStart: true, loopEnd: true}
	for name := range d.Fields {
		v[name] = false
	}
	for _, s := range d.Sections {
		v[s.Name] = true
	}
	for _, name := range slices.Concat(document.FindingFields, document.FindingParts) {
		v[ofFinding+name] = slices.Contains(document.FindingParts, name)
	}
	return v
}

// check finds the first placeholder below e that is wrong, whatever the report holds.
// Only the body can take whole paragraphs, and a finding's fields only what is repeated for each.
func (v vocabulary) check(e *etree.Element, body, repeated bool) error {
	if e.FullTag() == "w:p" {
		if err := v.checkParagraph(e, body, repeated); err != nil {
			return err
		}
	}
	looping := false
	for _, child := range e.ChildElements() {
		switch name := alone(child); {
		case name == loopStart && (looping || repeated):
			return fmt.Errorf("{{%s}} stands within another", loopStart)
		case name == loopEnd && !looping:
			return fmt.Errorf("{{%s}} has no {{%s}} before it, in the same cell or outside any table", loopEnd, loopStart)
		case name == loopStart || name == loopEnd:
			looping = !looping
		}
		if err := v.check(child, body, repeated || looping || body && repeatsRow(child)); err != nil {
			return err
		}
	}
	if looping {
		return fmt.Errorf("{{%s}} has no {{%s}} after it, in the same cell or outside any table", loopStart, loopEnd)
	}
	return nil
}

func (v vocabulary) checkParagraph(p *etree.Element, body, repeated bool) error {
	text := textOf(p)
	for _, written := range placeholder.FindAllString(text, -1) {
		name := nameOf(written)
		switch whole, known := v[name]; {
		case !known:
			return fmt.Errorf("%.80q is no placeholder; %s", written, v.suggest(name))
		case !body && (whole || strings.HasPrefix(name, ofFinding)):
			return fmt.Errorf("%s cannot stand in a header, a footer or a note", written)
		case whole && alone(p) != name:
			return fmt.Errorf("%s needs a paragraph to itself, and stands in %.80q", written, text)
		case !repeated && strings.HasPrefix(name, ofFinding):
			return fmt.Errorf("%s must stand between {{%s}} and {{%s}}, or in a table's row", written, loopStart, loopEnd)
		case repeated && whole && name != loopStart && !strings.HasPrefix(name, ofFinding):
			return fmt.Errorf("%s would be repeated for each finding; move it out", written)
		}
	}
	rest := placeholder.ReplaceAllString(text, "")
	for _, stray := range []string{"{{", "}}", "{%"} {
		if i := strings.Index(rest, stray); i >= 0 {
			return fmt.Errorf("%.80q is no placeholder; one is a name between {{ and }}, within one paragraph", strings.ToValidUTF8(rest[max(i-30, 0):], ""))
		}
	}
	return nil
}

func (v vocabulary) suggest(wrong string) string {
	names := slices.Sorted(maps.Keys(v))
	distance := func(name string) int { return levenshtein.ComputeDistance(name, wrong[:min(len(wrong), 80)]) }
	if nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 2 {
		return "did you mean {{" + nearest + "}}?"
	}
	return "there are " + strings.Join(names, ", ")
}

// repeatsRow reports whether e is a table's row that asks for a finding's fields, and has no loop of its own.
func repeatsRow(e *etree.Element) (asks bool) {
	if e.FullTag() != "w:tr" {
		return false
	}
	for _, p := range e.FindElements(".//w:p") {
		for _, written := range placeholder.FindAllString(textOf(p), -1) {
			if nameOf(written) == loopStart {
				return false
			}
			asks = asks || strings.HasPrefix(nameOf(written), ofFinding)
		}
	}
	return asks
}
