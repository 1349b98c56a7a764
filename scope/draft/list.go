package draft

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"engage/scope"
	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/hosts"
	"engage/scope/draft/internal/words"
)

var (
	commentMark = regexp.MustCompile(`^"?(?:#+|// |; |-- |REM )`)
	bullet      = regexp.MustCompile(`^(?:[-*+•·▪◦>] |\d{1,6}(?:[.)] |[,; ] ?))`)
	negation    = regexp.MustCompile(`(?:^|[\s,;])(?:[-–^]|//|\[ \] ?)$`)
	goesOn      = regexp.MustCompile(`^[\s,;&+]*[\pL\d]`)
	speaksPorts = regexp.MustCompile(`(?i)\b(?:ports?|tcp|udp)\b`)
)

// readLine reads a row that is under no header.
func (r *sheetReader) readLine(row cells.Row, text string) {
	mark := commentMark.FindString(text)
	if !hosts.In(text) {
		r.readHeading(strings.TrimSpace(text[len(mark):]), mark != "")
		return
	}
	c := &claim{}
	if r.hasPlus && strings.HasPrefix(text, "-") {
		c.exclude("the line has a minus, where others have a plus")
	}
	if rest := text[len(bullet.FindString(text)):]; hosts.In(rest) {
		text = rest
	}
	if mark != "" && !r.excluding() {
		r.readCommentedHosts(row, strings.TrimPrefix(text, mark))
		return
	}
	lead := r.readHosts(c, text, remark)
	labelled := strings.HasSuffix(lead, ":")
	if labelled && r.section.out != "" && words.OfHeading(lead) == words.In && words.EndsExclusions(lead) {
		r.startSection(section{})
	} else if labelled && words.OfHeading(lead) == words.In {
		r.section.doubt = nil
	}
	r.settle(c, row)
	if c.out != "" && !r.excluding() && (labelled || words.PointsOn(text)) {
		r.doubtWhatFollows(lead)
	}
}

// doubtWhatFollows is for "Excluded: 192.0.2.9", whose list may go on below.
func (r *sheetReader) doubtWhatFollows(lead string) {
	switch r.stated {
	case "":
		r.section.doubt = r.question("do the exclusions after "+quoted(lead)+" go on below this line? Its own hosts stay excluded", in, out)
	case out:
		r.section = section{out: "the tester says that the exclusions after " + quoted(lead) + " go on"}
	}
}

// readCommentedHosts reads a comment that names hosts. They are never targets by that.
func (r *sheetReader) readCommentedHosts(row cells.Row, text string) {
	found, rest := hosts.Without(text)
	if r.stated == out || words.OfRemark(rest) == words.Out {
		r.settle(&claim{hosts: found, out: "the comment says " + quoted(text)}, row)
		if words.Read(rest).Excludes() {
			r.doubtWhatFollows(rest)
		}
		return
	}
	if r.readHeading(rest, true); r.stated == in {
		return
	}
	r.row().explain("a comment")
	for _, h := range found {
		r.doubt(quoted(h.Text)+" is commented out, but a target opens it; is it to be tested?", r.answers.forRow(r.place, in, out),
			func(open *reach) bool { return open.opens(h) })
	}
}

// readHosts adds the hosts of a line or a cell to a claim, and weighs the text
// around them. It returns the text before the first.
func (r *sheetReader) readHosts(c *claim, text string, w weight) (lead string) {
	found, after := hosts.Find(text)
	r.doubtCommas(c, found)
	if len(found) == 1 && found[0].Text == text {
		c.hosts = append(c.hosts, found[0])
		return ""
	}
	var around []string
	list, tangled := &c.hosts, false
	for i, h := range found {
		between := words.Read(h.Before)
		switch {
		case negation.MatchString(h.Before):
			c.doubts = append(c.doubts, *r.question("the sign before "+quoted(h.Text)+" may exclude it; is the row to be tested?", in, out))
		case i > 0 && (between.IsExcept() || between.IsOut() && slices.ContainsFunc(found[0].Entries, isWide) && endsInWord(h.Before) && !hasLetters(after)):
			list = &c.carved
		default:
			around = append(around, h.Before)
			tangled = tangled || i > 0 && (!between.IsNothing() || strings.ContainsAny(h.Before, "([") && slices.ContainsFunc(found[0].Entries, isWide))
		}
		*list = append(*list, h)
	}
	rest := joinClauses(append(around, after))
	r.doubtExtent(c, found, rest)
	if speaksPorts.MatchString(rest) && c.ports == nil && list == &c.hosts {
		if ports, err := hosts.Ports(rest, hosts.BareProtocols(c.out != "" || r.excluding())); err == nil {
			c.ports, rest = ports, ""
		}
	}
	if c.note == "" && hasLetters(rest) {
		c.note = rest
	}
	switch stance := words.OfRemark(rest); {
	case list == &c.carved && (goesOn.MatchString(after) || shorthand.MatchString(rest)):
		c.doubts = append(c.doubts, *r.question(quoted(strings.TrimSpace(after))+" may exclude more; write the addresses out", in, out))
	case list == &c.carved && stance != words.Doubtful && joinClauses(around) == "":
		// what follows the last exception says why it is one
	case tangled && stance > words.In, c.published && stance >= words.Doubtful:
		c.doubts = append(c.doubts, *r.question("it is not clear of which hosts "+quoted(rest)+" is said; is the row to be tested?", in, out))
	default:
		r.weigh(c, rest, w, nil)
	}
	return strings.TrimSpace(found[0].Before)
}

// doubtCommas asks about what nmap reads as more addresses, and a table as a second cell.
func (r *sheetReader) doubtCommas(c *claim, found []hosts.Host) {
	for _, h := range found {
		if r.opts.Nmap || r.stated != "" || !strings.Contains(h.Text, ",") || !h.MayBeTwoCells() {
			continue
		}
		text := "are the numbers after the comma in " + quoted(h.Text) + " more addresses, as nmap has it? If not, give the table a header"
		c.doubts = append(c.doubts, *r.question(text, in))
		if h.MayHaveLength() {
			r.doubt(text, r.answers.forRow(r.place, out), func(*reach) bool { return c.out != "" })
		}
	}
}

// joinClauses puts the texts between hosts together, without what only parts them.
func joinClauses(parts []string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.Trim(part, ` ,;|:#"'.&/()[]<>=–—-`+"`“”‘’«»"); part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ", ")
}

func hasLetters(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

func endsInWord(text string) bool {
	text = strings.TrimRight(text, " :")
	return strings.TrimRightFunc(text, unicode.IsLetter) != text
}

// doubtExtent asks where an exclusion may mean more than the hosts that were read,
// as "192.0.2.9 and 10" does.
func (r *sheetReader) doubtExtent(c *claim, found []hosts.Host, rest string) {
	last := found[len(found)-1]
	if r.stated == "" && len(c.carved) == 0 && len(last.Entries) > 0 && !last.Entries[0].IsName() && (onlyNumbers.MatchString(rest) || andAround.MatchString(last.After) || shorthand.MatchString(last.After)) {
		r.doubt(quoted(strings.TrimSpace(last.After))+" may exclude more than "+last.Text+"; write the addresses out, or answer that no more is meant", r.answers.forRow(r.place, out),
			func(open *reach) bool { return c.out != "" && open.mayHold(last.Text) })
	}
}

// doubtSpan asks whether two excluded addresses are the ends of a range.
func (r *sheetReader) doubtSpan(c *claim) {
	switch span, ok := spanOf(c.hosts); {
	case ok && r.stated == asRange:
		c.hosts = []hosts.Host{span}
	case ok && r.stated == "":
		r.doubt("are "+c.hosts[0].Text+" and "+c.hosts[1].Text+" two hosts (out), or the ends of a range?", r.answers.forRow(r.place, out, asRange),
			func(open *reach) bool { return open.opens(span) || open.none() })
	}
}

// spanOf returns the range between two addresses that stand side by side.
func spanOf(found []hosts.Host) (hosts.Host, bool) {
	if len(found) != 2 || found[1].Before == ", " || hasLetters(found[1].Before) && words.Read(found[1].Before).IsNothing() && !strings.Contains(strings.ToLower(found[0].Before), "between") {
		return hosts.Host{}, false
	}
	var ends [2]scope.Entry
	for i, h := range found {
		if len(h.Entries) != 1 || h.Entries[0].IsName() || isWide(h.Entries[0]) || h.Entries[0].Ports != nil {
			return hosts.Host{}, false
		}
		ends[i] = h.Entries[0]
	}
	near, _ := ends[0].First.Prefix(ends[0].First.BitLen() / 2) // half the bits are a valid length
	span := hosts.Parse(ends[0].Host + "-" + ends[1].Host)
	return span, len(span.Entries) == 1 && near.Contains(ends[1].First)
}
