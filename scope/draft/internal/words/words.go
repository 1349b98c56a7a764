// Package words says what a client's headings, remarks and headers mean.
//
// Safety does not rest on knowing every way to say "do not touch". Text passes as
// a description only if it is made of words that are known to describe. All
// else is in doubt, and the caller asks.
package words

import (
	_ "embed" // for the vocabulary
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A class is a set of sections of the vocabulary.
type class uint

const (
	out class = 1 << iota
	in
	not
	test
	except
	condition
	port
	veto
	warning
	stranger
	activity
	harmless
	pointer
	verb
	filler
	generic
	thing
	symbol // a cross, a star or a question mark: no section
	opens  // the first word of a phrase: no section
)

var sections = strings.Fields("out in not test except condition port veto warning stranger activity harmless pointer verb filler generic thing")

//go:embed vocabulary.txt
var vocabularyText string

const longestPhrase = 4

// vocabulary gives the class of each phrase.
var vocabulary = sync.OnceValue(func() map[string]class {
	known, current := map[string]class{}, class(0)
	for line := range strings.Lines(vocabularyText) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			current = 1 << slices.Index(sections, strings.Trim(line, "[]"))
		default:
			for phrase := range strings.SplitSeq(line, ",") {
				parts := split(fold(phrase))
				known[strings.Join(parts, " ")] |= current
				if len(parts) > 1 {
					known[parts[0]] |= opens
				}
			}
		}
	}
	return known
})

var unusualLetters = strings.NewReplacer("ß", "ss", "ı", "i", "ł", "l", "ø", "o")

// fold drops case and accents.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(text)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= 0x300 && r < 0x370 {
			return -1
		}
		return r
	}, norm.NFKD.String(unusualLetters.Replace(strings.ToLower(text)))))
}

func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) })
}

// A Reading is what a text is made of.
type Reading struct {
	has class
	// known counts the words that describe, and unknown those in no section.
	// Of those, names have a capital, which in the first word need not mean a name.
	known, unknown, names int
}

// Read sorts the words of a text.
func Read(text string) Reading {
	var r Reading
	if strings.ContainsAny(text, "*<&") {
		text = emphasis.ReplaceAllString(text, " $1 ")
	}
	if strings.ContainsFunc(text, isMark) {
		r.has |= symbol
	}
	written := split(text)
	folded := make([]string, len(written))
	for i, word := range written {
		folded[i] = fold(word)
	}
	for i := 0; i < len(folded); {
		c, n := phraseAt(folded[i:])
		switch word := written[i]; {
		case c != 0:
			r.add(c)
		case strings.ContainsFunc(word, unspaced):
			r.addUnspaced([]rune(folded[i]))
		case !strings.ContainsFunc(word, unicode.IsLetter):
		case strings.ContainsFunc(word, unicode.IsDigit) || len(word) > 5 && compound.MatchString(folded[i]):
			r.has |= thing // "web01" describes, but vouches for no word beside it
			if !strings.ContainsFunc(word, unicode.IsDigit) {
				r.known++
			}
		case word != strings.ToLower(word) && (len(word) < 5 || word != strings.ToUpper(word)):
			r.names++
		default:
			r.unknown++
		}
		i += n
	}
	return r
}

var emphasis = regexp.MustCompile(`\*\*([^*]+)\*\*|</?(?:b|i|p|br|em|strong)>|&nbsp;`)

var compound = regexp.MustCompile(`.(?:server|system|systeme|netz|netzwerk|portal|seite|shop)s?$`)

func isMark(r rune) bool {
	if r <= unicode.MaxASCII {
		return r == '*' || r == '?' || r == '!' || r == '~'
	}
	return strings.ContainsRune("†‡×", r) || unicode.Is(unicode.So, r) && !strings.ContainsRune("✓✔✅®©™", r)
}

func (r *Reading) add(c class) {
	if r.has |= c; c&(in|test|generic|thing|harmless) != 0 {
		r.known++
	}
}

func phraseAt(words []string) (c class, length int) {
	known, n := vocabulary(), 1
	if known[words[0]]&opens != 0 {
		n = min(longestPhrase, len(words))
	}
	for ; n > 0; n-- {
		phrase := strings.Join(words[:n], " ")
		if c = known[phrase] &^ opens; c == 0 && len(phrase) > 3 {
			c = known[strings.TrimSuffix(phrase, "s")] &^ opens
		}
		if c != 0 {
			return c, n
		}
	}
	return 0, 1
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}

// addUnspaced reads a script that puts no spaces between its words.
func (r *Reading) addUnspaced(text []rune) {
	for len(text) > 0 {
		n := min(longestPhrase, len(text))
		for n > 1 && vocabulary()[string(text[:n])] == 0 {
			n--
		}
		if c := vocabulary()[string(text[:n])]; c != 0 {
			r.add(c)
		} else {
			r.unknown++
		}
		text = text[n:]
	}
}

func (r Reading) any(c class) bool { return r.has&c != 0 }

func (r Reading) negatesTesting() bool { return r.any(not) && r.any(test|in) }

// Excludes reports whether the text speaks of leaving something out.
func (r Reading) Excludes() bool { return r.any(out|except) || r.negatesTesting() }

// Warns reports whether the text has a word that often comes with an exclusion.
func (r Reading) Warns() bool { return r.any(out | except | not | veto | warning | stranger | symbol) }

// Vetoes reports whether the text has a word that may withhold a host, whatever else is said of it.
func (r Reading) Vetoes() bool { return r.any(veto) }

// Negates reports whether the text has a "not", or a sign such as a cross.
func (r Reading) Negates() bool { return r.any(not | symbol) }

// HasCondition reports whether the text has a word such as "only" or "after".
func (r Reading) HasCondition() bool { return r.any(condition | port) }

// LimitsPorts reports whether the text speaks of ports.
func (r Reading) LimitsPorts() bool { return r.any(port) }

// IsName reports whether all the unknown words of a text have capitals.
func (r Reading) IsName() bool { return r.unknown == 0 }

// HasUnknown reports whether the text has a word that is not known, be it a name.
func (r Reading) HasUnknown() bool { return r.unknown+r.names > 0 }

// NamesStranger reports whether the text speaks of somebody other than the client.
func (r Reading) NamesStranger() bool { return r.any(stranger) }

// Describes reports whether the text only says what a host is, or nothing.
func (r Reading) Describes() bool {
	return !r.Warns() && !r.any(condition|port|pointer) && r.unknown <= min(max(r.known-1, 0), 2) && r.names <= r.known
}

// IsActivity reports whether the text names a way of testing, and so no host.
func (r Reading) IsActivity() bool { return r.any(activity) && !r.any(except|pointer|generic|veto) }

// IsNothing reports whether the text is such as "none" or "n/a".
func (r Reading) IsNothing() bool { return r.has&^(harmless|filler) == 0 && r.unknown+r.names == 0 }

// IsExcept reports whether the text is "except" and no more.
func (r Reading) IsExcept() bool { return r.has&^(filler|generic) == except && r.unknown+r.names == 0 }

// plainlyOut leaves out double negatives and exclusions that hold only in part.
func (r Reading) plainlyOut() bool {
	if r.any(out) {
		return !r.any(except|condition|port) && (!r.any(not) || r.any(test))
	}
	return r.negatesTesting() && !r.any(except|condition|port)
}

func (r Reading) only(c class) bool {
	return r.has&^(c|filler|generic|test|verb|pointer) == 0 && r.unknown+r.names == 0
}

// IsOut reports whether the text says "out of scope" and no more.
func (r Reading) IsOut() bool {
	return r.plainlyOut() && r.only(out|not|in|symbol) && (!r.any(out) || !r.any(in) || r.known == 1)
}

// IsIn reports whether the text says "in scope", with at most a description.
func (r Reading) IsIn() bool { return r.any(in) && r.only(in|thing|harmless) }
