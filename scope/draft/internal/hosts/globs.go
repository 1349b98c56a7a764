package hosts

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// maxGlobs bounds what one pattern may stand for.
const maxGlobs = 1024

// Globs spells out a regular expression as texts in which a star is anything. If widen
// is set they take in all that it matches, and else no more than it. The result is
// nil if there are no such texts.
func Globs(pattern string, widen bool) []string {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil
	}
	globs := spell(re, widen)
	for i, glob := range globs {
		glob, starts := strings.CutPrefix(glob, "^")
		glob, ends := strings.CutSuffix(glob, "$")
		if !starts && widen {
			glob = "*" + glob
		}
		if !ends && widen {
			glob += "*"
		}
		globs[i] = stars.ReplaceAllString(glob, "*")
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

var stars = regexp.MustCompile(`\*+`)

func spell(re *syntax.Regexp, widen bool) []string {
	var all []string
	switch re.Op {
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpBeginText, syntax.OpBeginLine:
		return []string{"^"}
	case syntax.OpEndText, syntax.OpEndLine:
		return []string{"$"}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL: // a dot that was not escaped
		return []string{"."}
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 {
			return []string{strings.Map(unicode.ToLower, string(re.Rune))}
		}
		return []string{string(re.Rune)}
	case syntax.OpCapture:
		return spell(re.Sub[0], widen)
	case syntax.OpQuest:
		if all = spell(re.Sub[0], widen); all != nil {
			all = append(all, "")
		}
	case syntax.OpStar, syntax.OpPlus:
		all = spellRepeat(re, widen)
	case syntax.OpCharClass:
		all = spellClass(re.Rune)
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			all = append(all, spell(sub, widen)...)
		}
	case syntax.OpConcat:
		all = []string{""}
		for _, sub := range re.Sub {
			all = product(all, spell(sub, widen))
		}
	}
	if len(all) > 0 && len(all) <= maxGlobs {
		return all
	}
	if widen {
		return []string{"*"}
	}
	return nil
}

// spellRepeat knows .* and ([a-z0-9-]+\.)*, which both stand for any labels.
func spellRepeat(re *syntax.Regexp, widen bool) []string {
	sub := re.Sub[0]
	if sub.Op == syntax.OpAnyChar || sub.Op == syntax.OpAnyCharNotNL {
		return []string{"*"}
	}
	label, err := regexp.Compile(`^(?:` + sub.String() + `)$`)
	if err != nil || !slices.Equal(spell(sub, true), []string{"*."}) || !widen && !label.MatchString("az-09.") {
		return nil
	}
	if re.Op == syntax.OpStar {
		return []string{"*.", ""}
	}
	return []string{"*."}
}

func spellClass(ranges []rune) (all []string) {
	for pair := range slices.Chunk(ranges, 2) {
		for c := pair[0]; c <= pair[1]; c++ {
			if all = append(all, string(c)); len(all) > 10 {
				return nil
			}
		}
	}
	return all
}

func product(heads, tails []string) (all []string) {
	if len(heads)*len(tails) > maxGlobs {
		return nil
	}
	for _, head := range heads {
		for _, tail := range tails {
			all = append(all, head+tail)
		}
	}
	return all
}

var (
	group        = regexp.MustCompile(`[(\[]([\w.*-]*(?:\|[\w.*-]*)+)[)\]]|\{([\w.*-]*(?:,[\w.*-]*)+)\}|\((\*)\)`)
	wordOfGroups = regexp.MustCompile(`(?:[\w.*:/-]*(?:` + group.String() + `))+[\w.*:/-]*`)
)

// writeOut lists the hosts that (www|shop).example.{com,org} stands for.
func writeOut(text string) string {
	return wordOfGroups.ReplaceAllStringFunc(text, func(word string) string {
		all, done := []string{""}, 0
		for _, at := range group.FindAllStringIndex(word, -1) {
			options := strings.Split(strings.ReplaceAll(word[at[0]+1:at[1]-1], ",", "|"), "|")
			all, done = product(product(all, []string{word[done:at[0]]}), options), at[1]
		}
		if all = product(all, []string{word[done:]}); len(all) == 0 || !Like(all[0]) {
			return word
		}
		return strings.Join(all, ", ")
	})
}
