package words

import (
	"regexp"
	"strings"
)

// A Stance is what a heading or a remark says of the hosts that it goes with.
type Stance int

// The stances, from the least alarming.
const (
	Describes Stance = iota
	In
	Unknown
	Warns
	// Doubtful text speaks of exclusions, but does not plainly make one.
	Doubtful
	Out
)

func (r Reading) stance() Stance {
	switch {
	case r.IsOut():
		return Out
	case r.IsActivity():
		return Describes
	case r.Excludes():
		return Doubtful
	case r.Warns():
		return Warns
	case r.IsIn():
		return In
	case r.Describes():
		return Describes
	}
	return Unknown
}

var (
	clauseEnd   = regexp.MustCompile(`[,;:()\[\]]|\s[-–—]\s|\.\s`)
	sentenceEnd = regexp.MustCompile(`[.;!]\s`)
	// elsewhere matches a sentence that says where the exclusions are kept.
	elsewhere = regexp.MustCompile(`(?i)\b(?:are|is|be|see|listed|sent|kept|come|follow)\b.*` +
		`(?:\b(?:other|another|separate|second|attached|next|own) (?:file|sheet|tab|list|document|e-?mail)|\w\.(?:txt|csv|xlsx)\b)` +
		`|\b(?:listed|sent|provided|supplied|kept|come|follow)s? (?:separately|elsewhere)|\b(?:to|will) follow\b`)
)

// Sentences cuts prose where a sentence ends.
func Sentences(text string) []string { return sentenceEnd.Split(text, -1) }

// OfRemark reads what stands beside a host. "Excluded: the vendor's" is Out, but
// "printers excluded" may mean a part of a range.
func OfRemark(text string) Stance { return Read(text).AsRemark(text) }

// AsRemark is [OfRemark] for a text that has been read.
func (r Reading) AsRemark(text string) Stance {
	if strings.EqualFold(text, "out") {
		return Out
	}
	if !r.Excludes() && !r.IsActivity() {
		return r.stance()
	}
	stance := Describes
	for _, clause := range clauseEnd.Split(text, -1) {
		stance = max(stance, Read(clause).stance())
	}
	if stance == Out && r.any(condition|port|except) || stance < Doubtful && !r.IsActivity() {
		return Doubtful
	}
	return stance
}

// OfHeading reads a line without hosts, as it bears on the hosts below it.
func OfHeading(text string) Stance {
	stance, announces := Describes, Announces(text)
	for _, sentence := range Sentences(strings.Trim(text, " *_=-#!")) {
		r := Read(sentence)
		if r.Excludes() && !announces && !r.any(pointer) && elsewhere.MatchString(sentence) {
			continue
		}
		s := r.stance()
		bothWays := r.any(out) && r.any(in) || r.any(out) && strings.Contains(fold(sentence), "scope and")
		switch {
		case r.IsActivity() && r.Excludes() && (announces || OfRemark(sentence) == Out):
			s = Warns // "Excluded (DoS risk)" and "Excluded: DoS" look alike
		case s == Out && bothWays && len(split(sentence)) > 2 && !r.any(pointer) && !announces:
			s = Doubtful
		case s == Doubtful && r.plainlyOut() && !bothWays && (announces || r.any(pointer) || OfRemark(sentence) == Out):
			s = Out
		case r.IsExcept():
			s = Out
		case s == Doubtful && r.any(out) && r.only(out|thing) && !r.any(verb):
			s = Out // "Excluded servers"
		case s >= Unknown && s <= Warns && r.any(in) && !r.any(condition|port|not|veto|stranger|symbol):
			s = Describes // "The following targets were agreed with Jo"
		case s == Describes && r.unknown > 0 && !r.IsActivity():
			s = Unknown
		}
		stance = max(stance, s)
	}
	return stance
}

// Announces reports whether a text ends in a colon.
func Announces(text string) bool { return strings.HasSuffix(strings.TrimRight(text, ` *_=-#"`), ":") }

// OfName reads the name of a sheet.
func OfName(name string) Stance {
	return OfHeading(camel.ReplaceAllString(strings.ReplaceAll(name, "_", " "), "$1 $2"))
}

var (
	camel     = regexp.MustCompile(`(\p{Ll})(\p{Lu}|\d)`)
	saysScope = regexp.MustCompile(`scope|umfang|perimetr|alcance|escopo|ambito|zakres`)
	endsOut   = regexp.MustCompile(`targets|includ|inclu|test|scan|ziele|cibles|objetivos|alvos|obiettivi|doelen|цели|対象|范围内|目标`)
	theRest   = regexp.MustCompile(`\b(?:any|every)thing else\b|^\W*(?:all|any|every)\w* other (?:\w+ ?)?\W*$|^\W*(?:all|any|every).*\bnot (?:\w+ly )?(?:listed|mentioned|named)|^alles andere|^tout le reste`)
)

var precious = regexp.MustCompile(`(?i)critical|kritisch|critique|prod|legacy|live`)

// MayShield reports whether a heading that describes may also be why its hosts are
// set apart from a range: it has a name in it, or a word such as "critical".
func MayShield(text string) bool { return Read(text).HasUnknown() || precious.MatchString(text) }

var stages = regexp.MustCompile(`(?i)\b(?:stag(?:e|ing)|dev(?:elopment)?|test|uat|qa|beta|sandbox|(?:pre|non)-?prod\w*)\b.*\b(?:environment|(?:sub)?domain|site|instance|server|host)s?\b`)

// NamesStage reports whether a text is such as "all staging subdomains".
func NamesStage(text string) bool { return stages.MatchString(text) }

// PointsOn reports whether a text speaks of what follows it.
func PointsOn(text string) bool { return Announces(text) || Read(text).any(pointer) }

// SaysScope reports whether a heading has the word scope.
func SaysScope(text string) bool { return saysScope.MatchString(fold(text)) }

// EndsExclusions tells "In scope" and "Targets" from "Approved", which may be said of exclusions.
func EndsExclusions(text string) bool { return SaysScope(text) || endsOut.MatchString(fold(text)) }

// IsTheRest reports whether an exclusion is such as "everything else", which a scope denies anyway.
func IsTheRest(text string) bool { return theRest.MatchString(fold(text)) }

// IsBareHeading reports whether a text is such as "Exclusions", and so no sentence.
func IsBareHeading(text string) bool { return Read(text).has&^(generic|symbol) == out }

// An Answer is the value of a column that says yes or no.
type Answer int

// The answers. A Cross is a tick to some, and its opposite to others.
const (
	Other Answer = iota
	Blank
	Yes
	No
	Cross
	Inside
	Outside
)

var answers = func() map[string]Answer {
	all := map[string]Answer{"": Blank}
	for answer, list := range map[Answer]string{
		Yes:     "yes y true t 1 1.0 ok ja j wahr oui o vrai si s sim verdadero verdadeiro vero waar tak prawda kylla ano evet да истина はい 是 ✓ ✔ ✅ ☑ ○",
		No:      "no n false f 0 0.0 nein falsch non faux nao falso nee onwaar nej nei nie falsz ei ne hayir нет ложь いいえ 否 ☐",
		Cross:   "x ✗ ✘ ❌ × ☒",
		Blank:   "- – — n/a na none",
		Inside:  "in",
		Outside: "out",
	} {
		for word := range strings.FieldsSeq(list) {
			all[word] = answer
		}
	}
	// A circle is yes to some and a zero to others.
	delete(all, "o")
	return all
}()

// AnswerOf reads a cell as yes or no.
func AnswerOf(cell string) Answer {
	if len(cell) > 60 {
		return Other
	}
	if answer, ok := answers[strings.Trim(fold(cell), " .\ufe0f")]; ok {
		return answer
	}
	if strings.ContainsAny(cell, "0123456789") {
		return Other
	}
	switch r := Read(cell); {
	case r.IsOut():
		return Outside
	case r.IsIn():
		return Inside
	}
	return Other
}

// IsBlank reports whether [AnswerOf] a cell is Blank, at less cost.
func IsBlank(cell string) bool {
	return len(cell) < 8 && answers[strings.Trim(fold(cell), " .")] == Blank
}

// SaysYes reports whether a cell starts as "Yes, fragile" does.
func SaysYes(cell string) bool { return AnswerOf(clauseEnd.Split(cell, 2)[0]) == Yes }

// SaysNo reports whether a cell starts as "No - the vendor's" does.
func SaysNo(cell string) bool { return AnswerOf(clauseEnd.Split(cell, 2)[0]) == No }
