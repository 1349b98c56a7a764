package draft

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"engage/scope"
	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/hosts"
	"engage/scope/draft/internal/words"
)

// A claim is what a row says of its hosts, gathered cell by cell.
type claim struct {
	hosts []hosts.Host
	// carved are excluded from the hosts, as after "except". Those in mentioned only come up in a remark.
	carved, mentioned []hosts.Host
	// ports is nil for all.
	ports, shutPorts scope.Ports
	portsErr         error
	// out says why the hosts are excluded, if they are.
	out string
	// whole is set if they are excluded on every port, whatever ports the row has.
	whole bool
	// affirmed is set if the row itself says that it is in scope.
	affirmed bool
	// published is set for a row of a bug bounty programme, which always says so.
	published bool
	// doubts are asked if the hosts would become targets.
	doubts []Question
	// vague is a remark that is asked about if the host lies in a wider target: a
	// client has little other reason to list it again.
	vague string
	note  string
}

// A weight is how likely a text is to hold an order, by where it stands.
type weight int

const (
	// detail is an owner, a location or a type.
	detail weight = iota
	// description is a name, or says what a host is for.
	description
	// remark is a note, or any text beside a host in a list.
	remark
	// alarm is under a header such as "Restrictions".
	alarm
)

func (c *claim) exclude(why string) { c.out = cmp.Or(c.out, why) }

// excludeWhole is for a remark, which speaks of the host and not of the row's ports.
func (c *claim) excludeWhole(why string) {
	c.exclude(why)
	c.whole = true
}

func (c *claim) isWide() bool {
	return slices.ContainsFunc(c.hosts, func(h hosts.Host) bool { return slices.ContainsFunc(h.Entries, isWide) })
}

// weigh reads a text that stands beside the hosts of a claim. A column's answers
// are offered with the question.
func (r *sheetReader) weigh(c *claim, text string, w weight, column []Answer) {
	if words.IsBlank(text) {
		return
	}
	stated := r.answers.named(AboutRemark, r.place, text)
	if stated == out {
		c.excludeWhole("the tester says that " + quoted(text) + " excludes")
	}
	if stated != "" {
		return
	}
	if c.published && w != alarm {
		r.weighInstruction(c, text)
		return
	}
	found, rest := hosts.Without(text)
	reading := words.Read(rest)
	stance := reading.AsRemark(rest)
	if len(found) > 0 && c.isWide() && (reading.IsOut() || reading.IsExcept()) && !shorthand.MatchString(rest) {
		c.carved = append(c.carved, found...)
		return
	}
	if w > detail || stance >= words.Doubtful {
		c.mentioned = append(c.mentioned, found...)
	}
	switch {
	case stance == words.Out && !c.affirmed && len(found) == 0:
		c.excludeWhole("the row says " + quoted(text))
	case stance >= words.Doubtful, w == alarm && !reading.IsNothing() && words.AnswerOf(text) != words.No:
		r.doubtRemark(c, text, "may take the row, or a part of it, out of scope", unless(stance >= words.Doubtful || reading.Vetoes() || reading.NamesStranger(), column))
	case w == detail:
		if !c.affirmed && (reading.NamesStranger() || reading.Vetoes()) {
			r.doubtRemark(c, text, "may mean that the host is not to be tested", nil)
		}
	case reading.Vetoes(), w == remark && (reading.LimitsPorts() || c.isWide() && shorthand.MatchString(rest)):
		r.doubtRemark(c, text, "may take the row, or a part of it, out of scope", unless(reading.Vetoes(), column))
	case reading.IsActivity():
		r.row().notice("the remark " + quoted(text) + " is not enforced")
	case c.affirmed:
		if w == remark && (stance == words.Warns || reading.HasCondition()) {
			r.row().notice("the remark " + quoted(text) + " is not enforced")
		}
	case w == remark && (stance >= words.Unknown || isBareAnswer(text)), reading.NamesStranger(), reading.Negates():
		r.doubtRemark(c, text, "is not understood; is the row to be tested?", unless(reading.NamesStranger(), column))
	case stance >= words.Unknown || w == remark && reading.HasUnknown():
		c.vague = text
	}
}

// unless drops the answer that a column only describes, where that would not settle a cell.
func unless(known bool, column []Answer) []Answer {
	if known {
		return nil
	}
	return column
}

// isBareAnswer reports a yes, a no or a number, of which no header says what it answers.
func isBareAnswer(text string) bool {
	return words.AnswerOf(text) == words.Yes && !strings.EqualFold(text, "ok") || onlyNumbers.MatchString(text)
}

var (
	onlyNumbers = regexp.MustCompile(`^(?i:[\s,;/&+-]|and|und|et)*\d{1,5}(?:(?i:[\s,;/&+-]|and|und|et)+\d{1,5})*$`)
	// shorthand is an address's last part, as in "192.0.2.9 and .10".
	shorthand = regexp.MustCompile(`(?:^|[\s,;&(/-])\.\d{1,3}\b`)
	oneLabel  = regexp.MustCompile(`^[a-z0-9.*-]+$`)
	andBelow  = regexp.MustCompile(`(?i)sub-?dom|sous-dom|(?:every|any)thing (?:below|under)`)
	andAround = regexp.MustCompile(`(?i)\b(?:whole|entire|its|their|and the|rest of)\b.*\b(?:subnet|network|range|vlan|segment)|onwards?|upwards?|and (?:up|above|below|following|the next)|\betc\b|\.\.\.|…`)
)

func (r *sheetReader) doubtRemark(c *claim, text, why string, column []Answer) {
	answers := choices(AboutRemark, text, in, out)
	if len(text) > 60 {
		answers = r.answers.forRow(r.place, in, out)
	}
	c.doubts = append(c.doubts, Question{Place: r.place, Text: quoted(text) + " " + why, Answers: append(answers, column...)})
}

// weighInstruction reads a programme's prose, which is mostly about kinds of findings.
// It matters where it plainly excludes the row, or speaks of excluding a host.
func (r *sheetReader) weighInstruction(c *claim, text string) {
	if found, rest := hosts.Without(text); len(found) > 0 && c.isWide() && words.Read(rest).IsOut() {
		c.carved = append(c.carved, found...)
		return
	} else if len(found) == 0 && words.Read(rest).IsOut() {
		r.doubtRemark(c, text, "takes a row out of scope that is said to be in it", nil)
		return
	}
	listing := false // after "Out of scope:" come the hosts that are
	for _, sentence := range words.Sentences(text) {
		found, rest := hosts.Without(sentence)
		reading := words.Read(rest)
		if reading.Excludes() || listing && len(found) > 0 || c.out != "" {
			c.mentioned = append(c.mentioned, found...)
		}
		if reading.Excludes() && c.out == "" {
			r.row().notice("the instruction speaks of exclusions, and is not enforced: read it")
		}
		listing = reading.Excludes() || listing && (len(found) > 0 || reading.IsNothing())
	}
}

// settle turns a claim into entries or questions.
func (r *sheetReader) settle(c *claim, row cells.Row) {
	r.seenHosts, r.section.empty = true, false
	if c.affirmed {
		r.title = nil
	}
	if row.Comment != "" {
		r.weigh(c, row.Comment, remark, nil)
	}
	if r.stated == out || r.stated == asRange {
		c.exclude("the tester says so")
		if r.stated == asRange && len(c.hosts) == 1 && len(c.mentioned) == 1 {
			c.hosts, c.mentioned = append(c.hosts, c.mentioned...), nil
		}
		c.carved, c.mentioned = append(c.carved, c.mentioned...), nil
	}
	c.exclude(r.section.out)
	c.exclude(r.whole.out)
	if row.Mark != "" && !r.settleKind(c, string(row.Mark), "the row is "+row.Mark.Words()) {
		return
	}
	for _, h := range c.carved {
		r.exclude(h, nil, c.note)
	}
	r.doubtMentions(c)
	if c.out != "" {
		r.keepExclusions(c)
	} else {
		r.keepTargets(c)
	}
}

// settleKind applies the tester's answer for all rows of a kind, or asks for it. It
// reports whether the row is still to be read.
func (r *sheetReader) settleKind(c *claim, kind, what string) bool {
	switch stated := r.answers.named(AboutRow, r.place, kind); {
	case c.out != "":
	case stated == "":
		c.doubts = append(c.doubts, Question{Place: r.place, Text: what + "; is " + r.subject(c) + " to be tested?", Answers: choices(AboutRow, r.answers.at(r.place, kind), in, out, ignore)})
	case r.stated == in || stated == in:
	case stated == ignore:
		r.row().notice(what + ", and the tester says that it is no part of the scope")
		return false
	default:
		c.excludeWhole(what + ", and the tester says that this excludes")
	}
	return true
}

// subject names a row in a question: by its first host, or else by its text.
func (r *sheetReader) subject(c *claim) string {
	if len(c.hosts) == 0 {
		return quoted(r.row().Text)
	}
	return quoted(c.hosts[0].Text)
}

// doubtMentions asks about the hosts in a remark that a wider target would open.
func (r *sheetReader) doubtMentions(c *claim) {
	if r.stated != "" || len(c.mentioned) == 0 {
		return
	}
	meanings := []string{in, out}
	if _, ok := spanOf(slices.Concat(c.hosts, c.mentioned)); ok && c.out != "" {
		meanings = append(meanings, asRange)
	}
	for _, h := range c.mentioned {
		if slices.ContainsFunc(c.hosts, func(own hosts.Host) bool { return own.Text == h.Text }) {
			continue
		}
		r.doubt("the row mentions "+quoted(h.Text)+", which a wider target opens; if it is not to be tested, exclude it with --exclude", r.answers.forRow(r.place, meanings...),
			func(open *reach) bool { return open.opensUnlisted(h) })
	}
}

func (r *sheetReader) keepExclusions(c *claim) {
	r.row().explain(c.out)
	r.doubtSpan(c)
	if c.portsErr != nil {
		r.row().notice("widened to every port: " + c.portsErr.Error())
	}
	if c.portsErr != nil || c.whole {
		c.ports = nil
	}
	below := sync.OnceValue(func() bool { return andBelow.MatchString(r.row().Text) })
	for _, h := range c.hosts {
		r.exclude(h, c.ports, c.note)
		if len(h.Entries) == 1 && h.Entries[0].IsName() && !h.Entries[0].IsWildcard() && below() {
			r.exclude(hosts.Parse("*."+h.Entries[0].Host), c.ports, c.note)
		}
	}
}

func (r *sheetReader) keepTargets(c *claim) {
	if r.stated != in {
		r.askBeforeTargets(c)
	}
	if c.portsErr != nil {
		r.row().notice(c.portsErr.Error())
		return
	}
	before := len(r.targets)
	for _, h := range c.hosts {
		r.target(h, c.ports, c.note)
		if c.shutPorts != nil && len(h.Entries) > 0 {
			r.exclude(hosts.Host{Text: h.Text, Entries: hosts.Bare(h.Entries)}, c.shutPorts, c.note)
		}
	}
	switch {
	case len(r.targets) == before:
	case r.stated == in:
		r.row().explain("the tester says so")
	case c.affirmed:
		r.row().explain("the row says that it is in scope")
	default:
		r.row().explain("listed, and not excluded")
	}
}

func (r *sheetReader) askBeforeTargets(c *claim) {
	for _, s := range []section{r.whole, r.section} {
		if s.doubt != nil && (s.grave || !c.affirmed) {
			r.questions.add(*s.doubt)
		}
	}
	for _, q := range c.doubts {
		r.questions.add(q)
	}
	vague := cmp.Or(c.vague, r.section.vague, r.whole.vague)
	if vague == "" || c.affirmed {
		return
	}
	for _, h := range c.hosts {
		if len(h.Entries) > 0 && !h.Entries[0].IsName() {
			e := h.Entries[0]
			r.doubt(e.Host+" lies in a wider target, and "+quoted(vague)+" is not understood; is it to be tested?", r.answers.forRow(r.place, in, out),
				func(open *reach) bool { return open.surrounds(e) })
		}
	}
}

// excludeByWords deals with an exclusion that names no host. A programme's are its
// rules, such as "anything not listed", and matter only if they may name a target.
func (r *sheetReader) excludeByWords(text string, published bool) {
	reading := words.Read(text)
	switch {
	case reading.IsNothing() && !strings.ContainsAny(text, "0123456789"), words.IsTheRest(text):
		r.row().explain("it excludes nothing that is listed")
		return
	case reading.IsActivity():
		r.row().notice("it names a way of testing, which a scope does not enforce")
		return
	}
	r.row().notice("the exclusion names no host, and is not enforced")
	r.doubt("the exclusion "+quoted(strings.TrimSpace(text))+" names no host; give its addresses or full names with --exclude", r.answers.forRow(r.place, ignore), func(open *reach) bool {
		if published {
			return len(strings.Fields(text)) <= 3 && open.hasLabelIn(text) || open.wide && (oneLabel.MatchString(text) || words.NamesStage(text))
		}
		return open.mayMean(text)
	})
}
