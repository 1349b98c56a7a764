package impact

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxScript bounds what the parser is given at once, and so the depth of its recursion.
const maxScript = 64 << 10

// unknown stands for a part of a word that only running the script would give.
const unknown = "…"

var (
	shells = strings.Fields("ash bash dash ksh sh zsh")
	// looseWord finds the words of a line that is no shell's, such as a list in Python.
	looseWord = regexp.MustCompile(`"([^"]*)"|'([^']*)'|([^\s"'()\[\],][^\s"'()\[\]]*)`)
	escaped   = regexp.MustCompile(`(?s)\\(.)`)
)

// IsShell reports whether a command is a shell that takes its commands from its input.
func IsShell(argv []string) bool {
	return len(argv) > 0 && slices.Contains(shells, path.Base(argv[0])) &&
		!slices.ContainsFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

// script judges each command of a text. A shell runs the lines that come before
// one that it cannot read, so such a text is taken a line at a time.
func (j *judge) script(text string) {
	if !j.mayMatter(text) {
		return
	}
	j.depth++
	defer func() { j.depth-- }()
	if j.depth > maxDepth {
		j.left = -1
	}
	if !j.spend(len(text)) || j.parsed(text) {
		return
	}
	for line := range strings.Lines(text) {
		if !namesTool(line) || !j.spend(len(line)) || line != text && j.parsed(line) {
			continue
		}
		var words []string
		for _, m := range looseWord.FindAllStringSubmatch(line, -1) {
			words = append(words, m[1]+m[2]+m[3])
		}
		j.words(slices.DeleteFunc(words, func(word string) bool { return word == text }), false)
	}
}

// mayMatter reports whether a text names a tool, or may name a file or a variable that does.
func (j *judge) mayMatter(text string) bool {
	return namesTool(text) || j.elsewhere && text != ""
}

// parsed judges a text if it is a shell script.
func (j *judge) parsed(text string) bool {
	if len(text) > maxScript {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return false
	}
	piped := startsShell(file)
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil {
				j.vars[node.Name.Value] = j.expand(node.Value.Parts)
			}
		case *syntax.CallExpr:
			j.words(j.fields(node.Args), piped)
		case *syntax.Redirect:
			if piped && node.Hdoc != nil {
				j.script(j.expand(node.Hdoc.Parts))
			} else if piped && node.Op == syntax.WordHdoc {
				j.script(j.expand(node.Word.Parts))
			}
		}
		return j.left >= 0
	})
	return true
}

// startsShell reports whether a script starts a shell or a local program, which may
// then be running text that the script has written.
func startsShell(file *syntax.File) (found bool) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			program := call.Args[0].Lit()
			found = found || slices.Contains(shells, path.Base(program)) || strings.HasPrefix(program, ".") || program == "source"
		}
		return !found
	})
	return found
}

// fields returns the arguments of a call. A variable that is not in quotes may give several.
func (j *judge) fields(words []*syntax.Word) (argv []string) {
	for _, word := range words {
		if _, bare := word.Parts[0].(*syntax.ParamExp); bare && len(word.Parts) == 1 {
			argv = append(argv, strings.Fields(j.expand(word.Parts))...)
		} else {
			argv = append(argv, j.expand(word.Parts))
		}
	}
	return argv
}

// expand removes quotes, and puts in the variables that are known.
func (j *judge) expand(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		value := unknown
		switch part := part.(type) {
		case *syntax.Lit:
			value = escaped.ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			value = part.Value
		case *syntax.DblQuoted:
			value = j.expand(part.Parts)
		case *syntax.ParamExp:
			if known, ok := j.vars[part.Param.Value]; ok && part.Exp == nil && part.Repl == nil && part.Slice == nil {
				value = known
			}
		}
		if !j.spend(len(value)) {
			break
		}
		text.WriteString(value)
	}
	return text.String()
}
