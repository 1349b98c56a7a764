package impact

import (
	_ "embed" // for the table of scripts
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"engage/scope"
)

//go:generate go test -run TestTheTableIsNmaps -update
//go:embed nmap-scripts.txt
var scriptTable string

// A script is one of nmap's: its name, and then its categories.
type script []string

var scripts = sync.OnceValue(func() (all []script) {
	for line := range strings.Lines(scriptTable) {
		all = append(all, strings.Fields(line))
	}
	return all
})

// categories are those that raise a command's class, the worst first.
var categories = []struct {
	name  string
	class scope.Impact
}{{"dos", scope.Destructive}, {"brute", scope.Intrusive}, {"exploit", scope.Intrusive}, {"fuzzer", scope.Intrusive}, {"intrusive", scope.Intrusive}}

// judgeNmap looks only at --script: none of the scripts of -sC, -sV and -A is in those categories.
func judgeNmap(args []string) (c concern) {
	for i := range args {
		if name, value := option(args, i); name == "script" {
			for rule := range strings.SplitSeq(value, ",") {
				c = worst(c, judgeRule(strings.TrimPrefix(strings.TrimSpace(rule), "+")))
			}
		}
	}
	return c
}

var ruleWord = regexp.MustCompile(`[()]|[^()\s]+`)

// maxRuleWords bounds a rule, and so the depth of its parentheses.
const maxRuleWords = 200

// judgeRule judges a name, a pattern, a category, a path, or an expression over those.
func judgeRule(rule string) concern {
	if name, ok := strings.CutPrefix(rule, "/usr/share/nmap/scripts/"); ok && name != "" {
		rule = name
	}
	words := ruleWord.FindAllString(rule, maxRuleWords+1)
	if len(words) == 0 {
		return concern{}
	}
	var chosen []script
	for _, s := range scripts() {
		if e := (expression{words, s}); e.any() && len(e.words) == 0 {
			chosen = append(chosen, s)
		}
	}
	for _, category := range categories {
		if i := slices.IndexFunc(chosen, func(s script) bool { return slices.Contains(s[1:], category.name) }); i >= 0 {
			return concern{category.class, fmt.Sprintf("nmap's script %s is in the category %s", chosen[i][0], category.name)}
		}
	}
	if len(chosen) == 0 || len(words) > maxRuleWords || strings.Contains(rule, unknown) {
		return concern{scope.Intrusive, "it has a script that is not known to be one of nmap's own"}
	}
	return concern{}
}

// An expression is what is left of a rule that is being tried on one script.
type expression struct {
	words  []string
	script script
}

func (e *expression) take(word string) bool {
	if len(e.words) == 0 || !strings.EqualFold(e.words[0], word) {
		return false
	}
	e.words = e.words[1:]
	return true
}

// any follows nmap's grammar, in which "and" takes all that follows it: "a and b or c" is "a and (b or c)".
func (e *expression) any() bool {
	left := e.value()
	switch {
	case e.take("or"):
		return e.any() || left
	case e.take("and"):
		return e.any() && left
	}
	return left
}

func (e *expression) value() bool {
	switch {
	case e.take("not"):
		return !e.value()
	case e.take("("):
		inner := e.any()
		return e.take(")") && inner
	case e.take("all"), e.take("true"):
		return true
	case len(e.words) == 0:
		return false
	}
	word := e.words[0]
	e.words = e.words[1:]
	named, _ := path.Match(strings.TrimSuffix(word, ".nse"), e.script[0]) // what is no pattern names nothing
	return named || slices.ContainsFunc(e.script[1:], func(category string) bool { return strings.EqualFold(category, word) })
}
