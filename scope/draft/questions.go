package draft

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/scope/draft/internal/words"
)

// A Question stops an import.
type Question struct {
	Place
	Text string
	// More counts the further rows that the same answer settles.
	More int
	// Answers are the choices. With none, the file itself has to change.
	Answers []Answer
}

// A Subject is what an answer is about. The command has a flag for each.
type Subject string

// The subjects.
const (
	// AboutRow is [WHERE:]LINE[-LINE], or struck, hidden, coloured or blank. WHERE is a
	// file or a sheet. The answer for a heading holds for the hosts below it.
	AboutRow Subject = "row"
	// AboutColumn is [WHERE:]HEADER, or the column's letter.
	AboutColumn Subject = "column"
	// AboutSheet is a sheet's name, or a file's.
	AboutSheet Subject = "sheet"
	// AboutRemark is the whole text of a remark, wherever it stands.
	AboutRemark Subject = "remark"
)

// The meanings of a row, a sheet or a remark. In settles a doubt, and never
// overrules what the file plainly excludes.
const (
	in      = "in"
	out     = "out"
	ignore  = "ignore"
	asRange = "range"
)

// Meanings returns what an answer about the subject may say.
func (s Subject) Meanings() []string {
	switch s {
	case AboutColumn:
		var all []string
		for _, role := range words.Roles {
			all = append(all, string(role))
		}
		return all
	case AboutRow:
		return []string{in, out, asRange, ignore}
	case AboutSheet:
		return []string{in, out, ignore}
	case AboutRemark:
		return []string{in, out}
	}
	return nil
}

// An Answer is a tester's word on what a part of a file means.
type Answer struct {
	About          Subject
	Which, Meaning string
}

var safeInShell = regexp.MustCompile(`^[\w./:=-]+$`)

// Flag returns the answer as it is typed into a shell.
func (a Answer) Flag() string {
	value := a.Which + "=" + a.Meaning
	if !safeInShell.MatchString(value) {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return "--" + string(a.About) + " " + value
}

func choices(about Subject, which string, meanings ...string) []Answer {
	list := make([]Answer, len(meanings))
	for i, meaning := range meanings {
		list[i] = Answer{about, which, meaning}
	}
	return list
}

// answers looks up what the tester said, and keeps track of what was never asked for.
type answers struct {
	list []answer
	// qualified is set where a line's number alone could be that of several sheets.
	qualified bool
}

type answer struct {
	Answer
	// where, first and last are set for an answer about lines.
	where       string
	first, last int
	used        bool
}

var lines = regexp.MustCompile(`^(?:(.*):)?(\d{1,9})(?:-(\d{1,9}))?$`)

func newAnswers(given []Answer, qualified bool) (*answers, error) {
	all := &answers{qualified: qualified}
	for _, g := range given {
		if !slices.Contains(g.About.Meanings(), g.Meaning) {
			return nil, fmt.Errorf("%s: after the = comes one of %s", g.Flag(), strings.Join(g.About.Meanings(), ", "))
		}
		a := answer{Answer: g}
		if m := lines.FindStringSubmatch(g.Which); m != nil && g.About == AboutRow {
			if a.where = m[1]; qualified && a.where == "" {
				return nil, fmt.Errorf("%s: there are several files or sheets, so write FILE:%s or SHEET:%[2]s", g.Flag(), g.Which)
			}
			a.first, _ = strconv.Atoi(m[2]) // the pattern lets only numbers through
			a.last, _ = strconv.Atoi(cmp.Or(m[3], m[2]))
		}
		all.list = append(all.list, a)
	}
	return all, nil
}

// find returns the meaning of the last answer that fits, so that a flag added to a
// command overrules an earlier one.
func (all *answers) find(about Subject, fits func(*answer) bool) (meaning string) {
	for i := range all.list {
		if a := &all.list[i]; a.About == about && fits(a) {
			a.used, meaning = true, a.Meaning
		}
	}
	return meaning
}

func (p Place) isIn(where string) bool {
	return slices.ContainsFunc([]string{p.File, p.short().File, p.Sheet, p.sheet(), p.short().sheet()}, func(name string) bool {
		return name != "" && strings.EqualFold(name, where)
	})
}

func (all *answers) ofSheet(p Place) string {
	return all.find(AboutSheet, func(a *answer) bool { return p.isIn(a.Which) })
}

func (all *answers) ofRow(p Place) string {
	return all.find(AboutRow, func(a *answer) bool {
		return a.first <= p.Line && p.Line <= a.last && (a.where == "" || p.isIn(a.where))
	})
}

// singlesOut reports whether an answer is about this line alone.
func (all *answers) singlesOut(p Place) bool {
	return slices.ContainsFunc(all.list, func(a answer) bool {
		return a.first == p.Line && a.last == p.Line && (a.where == "" || p.isIn(a.where))
	})
}

// named finds an answer that gives one of the names, alone or after its sheet.
func (all *answers) named(about Subject, p Place, names ...string) string {
	return all.find(about, func(a *answer) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			where, ok := strings.CutSuffix(strings.ToLower(a.Which), strings.ToLower(name))
			return ok && name != "" && (where == "" || strings.HasSuffix(where, ":") && p.isIn(where[:len(where)-1]))
		})
	})
}

// at names a line or a column so that the answer holds for this sheet alone.
func (all *answers) at(p Place, name string) string {
	if all.qualified {
		return p.sheet() + ":" + name
	}
	return name
}

func (all *answers) forRow(p Place, meanings ...string) []Answer {
	return choices(AboutRow, all.at(p, strconv.Itoa(p.Line)), meanings...)
}

// unused refuses an answer with a slip in it: it may have been meant to exclude.
func (all *answers) unused() error {
	for _, a := range all.list {
		if !a.used {
			return fmt.Errorf("%s: the files have no such %s", a.Flag(), a.About)
		}
	}
	return nil
}

// questions asks once for all the rows that one answer settles.
type questions struct {
	list  []Question
	index map[Answer]int
}

func (qs *questions) add(q Question) {
	if len(q.Answers) > 0 {
		key := Answer{About: q.Answers[0].About, Which: q.Answers[0].Which}
		if i, asked := qs.index[key]; asked {
			if qs.list[i].Place != q.Place {
				qs.list[i].More++
			}
			return
		}
		if qs.index == nil {
			qs.index = map[Answer]int{}
		}
		qs.index[key] = len(qs.list)
	}
	qs.list = append(qs.list, q)
}

func (qs *questions) sorted(files []File) []Question {
	order := func(q Question) int { return slices.IndexFunc(files, func(f File) bool { return f.Name == q.File }) }
	slices.SortStableFunc(qs.list, func(a, b Question) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.Sheet, b.Sheet), cmp.Compare(a.Line, b.Line))
	})
	return qs.list
}
