package draft

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/hosts"
	"engage/scope/draft/internal/words"
)

// A sheetReader walks down one sheet, or one text file.
type sheetReader struct {
	*importer
	sheet cells.Sheet
	place Place
	// stated is the tester's answer for the row that is being read.
	stated string
	// whole is what holds for all of the sheet, and section what the headings above say.
	whole, section section
	table          *table
	// seenHosts is set from the first row that names a host.
	seenHosts bool
	// trusted is set for the first list of a file, whose title need not be understood.
	trusted bool
	// title is the question about such a title. It is asked if the list has a second part.
	title *Question
	// titleIsLast is set if it is more than a name, and no other heading stands before the hosts.
	titleIsLast bool
	// hasPlus is set where lines start with +, so that a - is no bullet.
	hasPlus bool
}

// A section is what a heading or a sheet's name says of the hosts below it.
type section struct {
	// out says why they are excluded, if they are.
	out string
	// doubt is asked at the first target.
	doubt *Question
	// grave is set for a doubt that a column of yes and no does not settle.
	grave bool
	// vague is a heading that may shield its hosts. It is weighed as a claim's vague remark is.
	vague string
	// empty is set until a row follows the heading.
	empty bool
}

func (im *importer) readSheets(file File, sheets []cells.Sheet) {
	lists := 0
	for _, sheet := range sheets {
		if !sheet.Aside && listsHosts(sheet) {
			lists++
		}
	}
	trusted := true
	for _, sheet := range sheets {
		r := &sheetReader{importer: im, sheet: sheet, place: Place{file.Name, sheet.Name, 1}, trusted: trusted}
		r.seenHosts = sheet.Aside // its remarks speak of hosts elsewhere
		r.hasPlus = slices.ContainsFunc(sheet.Rows, func(row cells.Row) bool { return strings.HasPrefix(row.Cell(0), "+") })
		r.read(file, lists > 1)
		trusted = trusted && !r.seenHosts
	}
}

func listsHosts(sheet cells.Sheet) bool { return slices.ContainsFunc(sheet.Rows, hasHost) }

func hasHost(row cells.Row) bool { return slices.ContainsFunc(row.Cells, hosts.In) }

func (r *sheetReader) read(file File, hasSiblings bool) {
	stated := r.answers.ofSheet(r.place)
	r.readName(file, stated, hasSiblings)
	for rows := r.sheet.Rows; len(rows) > 0 && !r.full(); {
		header := 0
		if stated != ignore {
			header = r.headerHeight(rows)
		}
		if r.headers += min(header, 1); r.headers > maxTables {
			r.questions.add(Question{Place: r.place, Text: fmt.Sprintf("the files have more than %d tables; merge them", maxTables)})
			return
		}
		if header > 0 {
			r.startTable(rows[:header], rows[header:])
			rows = rows[header:]
			continue
		}
		r.beginRow(rows[0])
		switch {
		case stated == ignore:
			r.row().explain("the tester says that the sheet is no part of the scope")
		case r.stated == ignore:
			r.row().notice("the tester says that the row is no part of the scope")
		case r.table != nil:
			r.readTableRow(rows[0])
		default:
			r.readLine(rows[0], rows[0].Text())
		}
		rows = rows[1:]
	}
	r.closeSection()
}

func (r *sheetReader) beginRow(row cells.Row) {
	r.place.Line = row.Line
	r.stated = r.answers.ofRow(r.place)
	r.begin(r.place, strings.Join(row.Filled(), " | "))
}

// readName reads the name of the sheet or of the file as the first heading.
func (r *sheetReader) readName(file File, stated string, hasSiblings bool) {
	ask := func(text string) *Question {
		return &Question{Place: r.place, Text: text, Answers: choices(AboutSheet, r.place.sheet(), in, out, ignore)}
	}
	name, base := quoted(r.sheet.Name), filepath.Base(file.Name)
	switch stance := words.OfName(r.sheet.Name); {
	case file.Exclusions:
		r.whole.out = "the file lists exclusions"
	case stated == out:
		r.whole.out = "the tester says that the sheet lists exclusions"
	case stance == words.Out:
		r.whole.out = "on the sheet " + name
	case stated == in, r.sheet.Aside:
		r.trusted = true
	case r.sheet.Hidden:
		r.whole = section{doubt: ask("the sheet is hidden; are its hosts to be tested?"), grave: true}
	case stance >= words.Warns || stance == words.Unknown && hasSiblings:
		r.whole.doubt = ask("the sheet's name " + name + " is not understood; are its hosts to be tested?")
	case stance == words.In:
		r.trusted = true
	case hasSiblings && words.MayShield(r.sheet.Name):
		r.whole.vague = r.sheet.Name
	case words.Read(strings.TrimSuffix(base, filepath.Ext(base))).IsOut():
		r.whole.doubt = ask("the file's name speaks of exclusions; are its hosts to be tested?")
	}
}

func (r *sheetReader) question(text string, meanings ...string) *Question {
	return &Question{Place: r.place, Text: text, Answers: r.answers.forRow(r.place, meanings...)}
}

func (r *sheetReader) excluding() bool { return r.whole.out != "" || r.section.out != "" }

// closeSection asks about a line such as "Do not scan" with nothing below it, since
// it may speak of what is above.
func (r *sheetReader) closeSection() {
	if r.section.out != "" && r.section.empty && r.section.doubt != nil {
		r.questions.add(*r.section.doubt)
	}
}

func (r *sheetReader) startSection(s section) {
	r.closeSection()
	if r.title != nil && r.seenHosts && s.out == "" {
		r.questions.add(*r.title)
	}
	s.empty = true
	r.section, r.title = s, nil
}

// readHeading reads text that names no host.
func (r *sheetReader) readHeading(text string, isComment bool) {
	stance, says := words.OfHeading(text), quoted(text)
	r.row().Heading = true
	switch {
	case r.stated == out:
		r.startSection(section{out: "the tester says that " + says + " heads exclusions"})
		r.row().explain("the hosts below are exclusions")
	case stance == words.Out:
		r.startExclusions(text)
	case r.stated == in && (r.section.out == "" || r.answers.singlesOut(r.place)):
		r.startSection(section{})
		r.row().explain("the tester says that this excludes nothing")
	case stance == words.In:
		r.startTargets(text)
	case r.excluding():
		r.readAmongExclusions(text, isComment)
	case stance == words.Doubtful:
		r.questions.add(*r.question(says+" speaks of exclusions; are the hosts below it to be tested? Exclude any others that it means with --exclude", in, out))
	case stance == words.Describes:
		r.readSubheading(text)
	case stance == words.Unknown && !r.seenHosts && r.trusted && !words.Announces(text):
		r.title = r.question("the title "+says+" is not understood; are the hosts below it to be tested?", in, out)
		if r.titleIsLast = !words.Read(text).IsName(); !r.titleIsLast {
			r.section.vague = text
		}
	default:
		r.doubtHeading(text, stance)
	}
}

// readAmongExclusions tells a title or a subheading from an exclusion in words.
func (r *sheetReader) readAmongExclusions(text string, isComment bool) {
	reading := words.Read(text)
	isTitle := r.whole.out != "" && !r.seenHosts && r.table == nil && (r.sheet.Name != "" || reading.Excludes()) && strings.Contains(text, " ")
	isTitle = isTitle && slices.ContainsFunc(r.sheet.Rows[:min(len(r.sheet.Rows), maxTitleRows)], hasHost)
	if !isComment && !isTitle && !words.Announces(text) && words.RoleOf(text) != words.Host {
		r.section.empty, r.row().Heading = false, false
		r.excludeByWords(text, false)
	} else if !r.section.empty && r.whole.out == "" {
		r.row().notice(`the hosts below are still exclusions; a line "In scope" would end them`)
	}
}

// readSubheading reads a heading that only describes, and so starts no section.
func (r *sheetReader) readSubheading(text string) {
	if shortName.MatchString(text) {
		r.row().Heading = false
		r.row().notice(quoted(text) + " is neither an address nor a full name")
		return
	}
	if r.title != nil && r.titleIsLast && r.seenHosts {
		r.questions.add(*r.title)
	}
	if !r.seenHosts && words.RoleOf(text) != words.Host {
		r.titleIsLast = false
	}
	if r.section.vague = ""; r.seenHosts && words.MayShield(text) {
		r.section.vague = text
	}
}

// maxTables bounds the work on headers, each of which looks at the rows below it.
const maxTables = 1000

// maxTitleRows is how many lines above a list may be its title.
const maxTitleRows = 20

var shortName = regexp.MustCompile(`^[\w-]*\d[\w-]*$`)

func (r *sheetReader) doubtHeading(text string, stance words.Stance) {
	q := r.question(quoted(text)+" is not understood; are the hosts below it to be tested?", in, out)
	if reading := words.Read(text); r.seenHosts && !words.Announces(text) && (reading.Vetoes() || reading.Negates()) {
		r.questions.add(*q) // a note at the foot speaks of the rows above
	}
	if r.section.doubt == nil || !r.section.empty {
		r.section.doubt, r.section.empty = q, true
	}
	r.section.grave = r.seenHosts && stance == words.Warns
}

func (r *sheetReader) startExclusions(text string) {
	s := section{out: "below " + quoted(text)}
	if _, rest, ok := strings.Cut(text, ":"); ok && !words.Announces(text) && !words.Read(rest).IsOut() {
		r.excludeByWords(rest, false)
	} else if r.seenHosts && !r.excluding() && !words.Announces(text) && r.stated == "" && (r.sheet.Aside || !words.IsBareHeading(text)) {
		s.doubt = r.question(quoted(text)+" has no hosts below it; exclude those that it means with --exclude", ignore)
	}
	r.section.doubt = nil
	r.startSection(s)
	r.row().explain("the hosts below are exclusions")
}

// startTargets is wary below exclusions, where "Target" may head a column and
// "Approved" may be said of the exclusions.
func (r *sheetReader) startTargets(text string) {
	switch {
	case r.whole.out != "" || r.section.out != "" && r.section.empty && !words.SaysScope(text):
	case r.section.out != "" && !words.EndsExclusions(text):
		r.startSection(section{doubt: r.question("does "+quoted(text)+" end the exclusions?", in, out), grave: true})
	case r.section.out == "" && (r.section.doubt != nil && r.section.empty && r.seenHosts && !words.SaysScope(text) || words.Letters(text) == "target"):
	default:
		if words.SaysScope(text) && !r.whole.grave {
			r.whole = section{}
		}
		r.startSection(section{})
		r.row().explain("the hosts below are targets")
	}
}
