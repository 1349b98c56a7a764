package draft

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/xuri/excelize/v2"

	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/hosts"
	"engage/scope/draft/internal/words"
)

// A table is the meaning of each column below a header.
type table struct {
	columns     []column
	firstHeader string
	// carried is the question about a word such as "Excluded" at the left of a row. It
	// may hold for the rows below that have nothing there, as a merged cell does.
	carried *Question
	// published is set for the export of a bug bounty platform.
	published bool
}

type column struct {
	heading
	values
	// name is the header or, for want of one that is its own, the letter.
	name string
	role words.Role
	// excluded is set under a group such as "Out of scope".
	excluded bool
	// block counts the tables that stand side by side, from 0.
	block int
	// strange is set for hosts below a heading that is not understood.
	strange bool
	// weight is that of a column of text.
	weight weight
	// stated is set if the tester gave the role.
	stated bool
	// describing is the answer that the column only describes.
	describing []Answer
}

// values counts what the cells of a column hold, in the rows that have a host.
type values struct {
	rows, filled, hosts, names, capitalised int
	masks, lengths, usualPorts              int
	yes, no, crosses, insides, outsides     int
	repeats                                 bool
}

func (t *table) has(roles ...words.Role) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return slices.Contains(roles, c.role) })
}

var (
	mask      = regexp.MustCompile(`^(?:/? ?\d{1,3}(?:\.0)?|255\.\d+\.\d+\.\d+)$`)
	length    = regexp.MustCompile(`^(?:/\d+|1[6-9]|2\d|3[0-2]|255\..*)$`)
	usualPort = regexp.MustCompile(`^(?:(?:\d+[,; -]+)*(?:22|53|80|443|445|3389|8080|8443)(?:[,; -]+\d+)*|.*(?i:\b(?:tcp|udp)\b).*)$`)
)

func (v *values) count(cell string, seen map[string]words.Answer) {
	answer, again := seen[cell]
	if !again {
		answer = words.AnswerOf(cell)
		seen[cell] = answer
	}
	if v.rows++; answer == words.Blank {
		return
	}
	v.filled++
	if cell[0] <= '9' && mask.MatchString(cell) {
		if v.masks++; length.MatchString(cell) {
			v.lengths++
		}
	} else if hosts.In(cell) {
		if v.hosts++; cell[0] > '9' && !strings.Contains(cell, "::") {
			v.names++
		}
	}
	if v.usualPorts+1 == v.filled && usualPort.MatchString(cell) {
		v.usualPorts++
	}
	switch answer {
	case words.Yes:
		v.yes++
	case words.No:
		v.no++
	case words.Cross:
		v.crosses++
	case words.Inside:
		v.insides++
	case words.Outside:
		v.outsides++
	}
	if v.capitalised+1 == v.filled && !slices.ContainsFunc(strings.Fields(cell), func(word string) bool { return unicode.IsLower([]rune(word)[0]) }) {
		v.capitalised++
	}
	v.repeats = v.repeats || again
}

// saysYesOrNo takes a 1 or a 0 among other numbers for a number.
func (v values) saysYesOrNo() bool {
	answers := v.yes + v.no + v.crosses
	return answers > 0 && (answers == v.filled || v.masks == 0 && 2*answers >= v.filled)
}

// startTable gives each column its meaning, from its header and from what it holds.
func (r *sheetReader) startTable(header, below []cells.Row) {
	for _, row := range header {
		r.beginRow(row)
		r.row().Heading = true
	}
	t := &table{firstHeader: header[len(header)-1].Cell(0), published: r.sheet.Published}
	body, width := r.bodyOf(t, below), max(len(header[0].Cells), len(header[len(header)-1].Cells))
	for _, row := range body {
		width = max(width, len(row.Cells))
	}
	all := headings(header, width)
	for i, h := range all {
		c := column{heading: h, name: h.own}
		seen := map[string]words.Answer{}
		for _, row := range body {
			c.count(row.Cell(i), seen)
		}
		letter, _ := excelize.ColumnNumberToName(i + 1) // a sheet has fewer columns than Excel
		if h.own == "" || len(h.own) > 60 || slices.IndexFunc(all[:i], func(o heading) bool { return o.own == h.own }) >= 0 || slices.Contains(all[i+1:], h) {
			c.name = letter
		}
		c.describing = choices(AboutColumn, r.answers.at(r.place, c.name), string(words.Description))
		if c.role = words.Role(r.answers.named(AboutColumn, r.place, h.own, letter)); c.role != words.Unread {
			c.stated, c.weight = true, detail
		} else {
			c.guess()
		}
		t.published = t.published || words.Letters(h.own) == "eligibleforsubmission"
		t.columns = append(t.columns, c)
	}
	t.published = t.published || t.has(words.AssetType) && slices.ContainsFunc(all, func(h heading) bool { return platformHeader.MatchString(words.Letters(h.own)) })
	t.findBlocks()
	t.chooseHosts()
	for i := range t.columns {
		r.questionColumn(t, &t.columns[i])
	}
	r.table, r.section.vague = t, ""
	r.row().explain(t.describe())
}

var platformHeader = regexp.MustCompile(`^(?:(?:asset)?identifier|endpoint)$`)

// bodyOf returns the rows with hosts, down to the next header.
func (r *sheetReader) bodyOf(t *table, below []cells.Row) (body []cells.Row) {
	for i, row := range below {
		if hasHost(row) {
			body = append(body, row)
		} else if !r.sheet.Published && row.Cell(0) == t.firstHeader && t.firstHeader != "" {
			break
		} else if like := likeHeader(row.Cells); !r.sheet.Published && like.known > 1 && like.namesHosts &&
			(i == 0 || row.Line > below[i-1].Line+1 || len(below[i-1].Filled()) == 1 || row.Cell(0) == t.firstHeader) {
			break
		}
	}
	return body
}

// guess reads a column by its header, and mends that by its values.
func (c *column) guess() {
	c.role, c.weight = words.RoleOf(c.own), remark
	group := words.Read(c.group)
	if c.role == words.Unread && c.group != "" {
		c.role = words.RoleOf(c.group + " " + c.own)
	}
	if c.excluded = words.OfHeading(c.group) == words.Out; c.excluded && c.holdsPorts() && words.RoleOf(c.group) == words.ExcludedPorts {
		c.role, c.excluded = words.ExcludedPorts, false
	} else if !c.excluded && group.Warns() && words.OfHeading(c.group) > words.In {
		c.own, c.role = c.group+" "+c.own, words.Unread
	}
	mostlyHosts := 2*c.hosts > c.filled
	switch {
	case c.role == words.Surroundings && c.masks > 0 && 2*c.masks >= c.filled:
		c.role = words.Prefix
	case c.role == words.OutOfScope && c.hosts > 0 && c.yes+c.no+c.crosses == 0:
		c.role = words.ExcludedHost
	case (c.role == words.InScope || c.role == words.Label) && mostlyHosts:
		c.role = words.Host
	case (c.role == words.Unread || c.role == words.Remark) && c.insides > 0 && c.outsides > 0 && c.insides+c.outsides == c.filled && !words.Read(c.own).Warns():
		c.role = words.InOrOut
	case (c.role == words.Host || c.role == words.Surroundings) && c.hosts == 0 && c.saysYesOrNo():
		c.role = words.Unread // "Target: yes"
	case c.role == words.Label, c.role == words.Description:
		c.weight = description
	case c.role == words.Detail, c.role == words.AssetType:
		c.weight = detail
	}
}

func (c *column) holdsPorts() bool {
	return c.role == words.Ports || c.role == words.TCPPorts || c.role == words.UDPPorts
}

// chooseHosts decides whether a subnet or a domain is what the table lists, or only
// describes a host.
func (t *table) chooseHosts() {
	first, names, labels := -1, false, false
	for i, c := range t.columns {
		if (c.role == words.Host || c.role == words.First) && c.filled > 0 && !c.excluded {
			if names = names || c.names > 0 || c.hosts == 0; first < 0 {
				first = i
			}
		}
		labels = labels || c.role == words.Label && c.filled > 0
	}
	for i := range t.columns {
		c := &t.columns[i]
		if c.role != words.Surroundings {
			continue
		}
		if c.excluded || first < 0 && (!labels || !c.repeats || c.names == 0) || i < first && !names && c.names == c.filled && !c.repeats {
			c.role = words.Network
		}
	}
	// With no header for the hosts, they are where they are found.
	if !t.has(words.Host, words.First, words.Network, words.ExcludedHost) {
		for i := range t.columns {
			if c := &t.columns[i]; (c.role == words.Unread || c.role == words.Detail) && 2*c.hosts > c.filled && !c.strange && words.OfHeading(c.own) < words.Warns {
				c.role = words.Host
				return
			}
		}
	}
}

// questionColumn asks about a column that is not understood and may hold the scope.
func (r *sheetReader) questionColumn(t *table, c *column) {
	ask := func(text string, roles ...words.Role) {
		var meanings []string
		for _, role := range append(roles, words.Ignored) {
			meanings = append(meanings, string(role))
		}
		r.questions.add(Question{Place: r.place, Text: "the column " + quoted(c.name) + " " + text, Answers: choices(AboutColumn, c.describing[0].Which, meanings...)})
		c.role = words.Ignored
	}
	header, decided := words.Read(c.own), t.has(words.InScope, words.InOrOut)
	switch {
	case c.stated || c.role != words.Unread && c.role != words.Remark && c.role != words.InOrOut:
	case r.excluding() || c.excluded:
		if c.hosts > 0 && c.role == words.Unread {
			c.weight = remark
		}
	case c.role == words.InOrOut:
		if c.saysYesOrNo() {
			ask("says yes or no, but not to which", words.InScope, words.OutOfScope)
		}
	case c.saysYesOrNo() && (!decided || header.Warns() || header.HasUnknown() && !t.published):
		ask("says yes or no; does yes mean that a host is to be tested (in-scope), or that it is not?", words.InScope, words.OutOfScope)
	case c.saysYesOrNo():
		c.role = words.Ignored
	case c.role == words.Remark:
	case c.filled > 0 && c.usualPorts == c.filled && !t.published && c.own != "":
		ask("may hold ports", words.Ports, words.ExcludedPorts)
	case c.filled > 0 && c.lengths == c.filled && !t.published && c.own != "":
		ask("may hold the lengths of prefixes", words.Prefix)
	case c.filled == 0:
		if header.Excludes() && len(strings.Fields(c.own)) > 3 {
			ask("speaks of exclusions, and marks none")
		}
	case c.own == "" && c.filled < c.rows && 2*c.hosts > c.filled:
	case 2*c.hosts > c.filled && (c.strange || !header.Describes() || header.HasUnknown() || c.own == ""):
		ask("holds hosts, and its header "+quoted(c.own)+" is not understood", words.Host, words.ExcludedHost)
	case header.Warns() || header.LimitsPorts():
		c.weight = alarm
	case c.own == "" && c.masks == c.rows && c == &t.columns[0]:
		c.role = words.Detail // the rows' numbers
	case c.own != "" && (header.Describes() || c.capitalised == c.rows):
		c.weight = description
	}
}

// describe says how the columns were read.
func (t *table) describe() string {
	var parts []string
	for _, c := range t.columns {
		meaning := string(c.role)
		switch {
		case c.own == "" && c.filled == 0:
			continue
		case c.role == words.Network:
			meaning = string(words.Host)
		case c.role == words.Unread:
			meaning = string(words.Remark)
		}
		if c.excluded {
			meaning = "excluded " + meaning
		}
		parts = append(parts, quoted(c.name)+" as "+meaning)
	}
	return "columns read: " + strings.Join(parts, ", ")
}
