package scope

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"engage/internal/textfile"
)

// maxValues bounds the values in a file, counting an alias as what it stands
// for. A few lines of aliases could otherwise stand for billions.
const maxValues = 2_000_000

func refusal(line int, cause, fix string) Problems { return Problems{{line, cause, fix}} }

// readDocument returns the root of the file's one YAML document.
func readDocument(source []byte) (*yaml.Node, Problems) {
	if len(source) > MaxBytes {
		return nil, refusal(1, fmt.Sprintf("the file is larger than %d MiB", MaxBytes>>20), "merge addresses into ranges, or split the engagement")
	}
	text, bad := textfile.Decode(source)
	if bad != nil {
		return nil, refusal(bad.Line, bad.Cause, "save it as plain text in UTF-8")
	}
	if ps := checkCharacters(text); ps != nil {
		return nil, ps
	}
	tooMany := refusal(1, fmt.Sprintf("the file has more than %d values, with its aliases written out", maxValues), "merge addresses into ranges, and do not nest aliases")
	// The YAML library takes 200 bytes for a value, so count before it runs.
	if strings.Count(text, ",")+strings.Count(text, "\n")+strings.Count(text, "- ")+strings.Count(text, "!") > maxValues {
		return nil, tooMany
	}
	var root *yaml.Node
	for dec := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		switch err := dec.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, refusal(1, "the file is empty", "start one with: engage init TARGET")
		case errors.Is(err, io.EOF):
			if n := firstAt(root, loneBangs(text)); n != nil {
				return nil, refusal(n.Line, "a ! does not negate an entry", "list the host under exclude")
			}
			left := maxValues
			if !inline(root, &left, 0) {
				return nil, tooMany
			}
			return root, nil
		case err != nil:
			return nil, syntaxProblem(text, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, refusal(doc.Line, "a second YAML document starts here, and its keys would be ignored", "remove the --- line")
		default:
			root = doc.Content[0]
		}
	}
}

// checkCharacters refuses what makes a file read differently to a person and to
// YAML, which breaks lines, and so ends comments, at more than line feeds.
func checkCharacters(text string) Problems {
	line, indent := 1, true
	for i, r := range text {
		switch {
		case r == '\n':
			line, indent = line+1, true
		case r == ' ' || r == '\t':
		case r > ' ' && r < 0x7f:
			indent = false
		case unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || r >= '\u202d' && r <= '\u202e':
			return refusal(line, fmt.Sprintf("the line has the control character %U", r), "remove it")
		case indent && unicode.IsSpace(r):
			return refusal(line, fmt.Sprintf("the line is indented with a no-break or other special space (%U)", r), "indent with plain spaces")
		case unicode.IsSpace(r) && keyOrDash.MatchString(text[max(0, i-64):i]):
			return refusal(line, fmt.Sprintf("a no-break or other special space (%U) follows the colon or dash", r), "use a plain space")
		default:
			indent = false
		}
	}
	return nil
}

var (
	keyOrDash = regexp.MustCompile(`(^|\n) *(-|(- )?\w+:)$`)
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

	// usualCauses are what lies behind most YAML errors, which the library does
	// not name. A form's group, if it has one, is quoted after the fix.
	usualCauses = []struct {
		form       *regexp.Regexp
		cause, fix string
	}{
		{regexp.MustCompile("(?m)^```"), "the file has a Markdown fence", "remove the lines of backquotes"},
		{regexp.MustCompile(`(?m)^[^#"'\n]*?(?:- |: |[\[,]) *(\*\.[^\s,\]}]*)`), "YAML takes a leading * for an alias", "put it in quotes: "},
		{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "the line is indented with a tab, which YAML forbids", "indent with spaces"},
	}
)

func syntaxProblem(text string, err error) Problems {
	for _, usual := range usualCauses {
		if m := usual.form.FindStringSubmatchIndex(text); m != nil {
			if len(m) > 2 {
				usual.fix += quote(text[m[2]:m[3]])
			}
			return refusal(1+strings.Count(text[:m[0]], "\n"), usual.cause, usual.fix)
		}
	}
	line, cause := 1, err.Error()
	if m := yamlError.FindStringSubmatch(cause); m != nil {
		n, _ := strconv.Atoi(m[1]) // absent on the first line
		line, cause = max(n, 1), m[2]
	}
	return refusal(line, fmt.Sprintf("the file is not valid YAML: %.200s", cause), "check the indentation, brackets and quotes from this line on")
}

// A position is a line and a column, counted as YAML does: in characters, from 1.
type position struct{ line, column int }

// loneBangs returns where the text has a "!" before white space. At the start
// of a value YAML drops it without a trace, and "! 192.0.2.5" would become a
// target. Anywhere else, as in a shell command, it is text.
func loneBangs(text string) map[position]bool {
	bangs, at := map[position]bool{}, position{1, 1}
	for i, r := range text {
		if r == '!' && i+1 < len(text) && text[i+1] <= ' ' {
			bangs[at] = true
		}
		if at.column++; r == '\n' {
			at = position{at.line + 1, 1}
		}
	}
	return bangs
}

// firstAt returns the first value under n that starts at one of the positions.
func firstAt(n *yaml.Node, positions map[position]bool) *yaml.Node {
	if positions[position{n.Line, n.Column}] {
		return n
	}
	for _, child := range n.Content {
		if found := firstAt(child, positions); found != nil {
			return found
		}
	}
	return nil
}

// inline replaces each alias under n by what it stands for. It reports false if
// that comes to too many values, as an alias that holds itself does.
func inline(n *yaml.Node, left *int, depth int) bool {
	// Long text counts as many values, since each use reads it again.
	if *left -= 1 + len(n.Value)/32; *left < 0 || depth > 100 {
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !inline(n.Content[i], left, depth+1) {
			return false
		}
	}
	return true
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
