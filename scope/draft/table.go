package draft

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"engage/scope"
	"engage/scope/draft/internal/cells"
	"engage/scope/draft/internal/hosts"
	"engage/scope/draft/internal/words"
)

// A field is a filled cell with its column.
type field struct {
	*column
	text string
}

type fields []field

// first returns the text of the first field with the role.
func (fs fields) first(role words.Role) string {
	if i := slices.IndexFunc(fs, func(f field) bool { return f.role == role }); i >= 0 {
		return fs[i].text
	}
	return ""
}

// beyond is the column of a cell that has no header.
var beyond = column{weight: remark}

// readTableRow reads a row below a header.
func (r *sheetReader) readTableRow(row cells.Row) {
	var own, excluded fields
	for i, cell := range row.Cells {
		f := field{&beyond, cell}
		if i < len(r.table.columns) {
			f.column = &r.table.columns[i]
		}
		switch {
		case f.role == words.Ignored || words.IsBlank(cell) && !f.holdsPorts():
		case cell == "":
		case f.excluded || f.role == words.ExcludedHost || f.role == words.OutOfScope && hosts.In(cell):
			excluded = append(excluded, f)
		default:
			own = append(own, f)
		}
	}
	if len(excluded) == 0 && r.readAsLine(row, own) {
		return
	}
	for _, fs := range excluded.blocks() {
		r.readFields(row, fs, &claim{out: "in the column " + quoted(cmp.Or(fs[0].group, fs[0].name))})
	}
	for _, fs := range own.blocks() {
		if len(excluded) == 0 || slices.ContainsFunc(fs, func(f field) bool { return hosts.In(f.text) }) {
			c := &claim{}
			if row.Cell(0) == "" && r.table.carried != nil {
				c.doubts = append(c.doubts, *r.table.carried)
			}
			r.readFields(row, fs, c)
		}
	}
	r.carry(row)
}

// blocks parts the fields of tables that stand side by side.
func (fs fields) blocks() (all []fields) {
	for len(fs) > 0 {
		n := 1
		for n < len(fs) && (fs[n].block == fs[0].block || fs[n].column == &beyond) {
			n++
		}
		all, fs = append(all, fs[:n]), fs[n:]
	}
	return all
}

func (r *sheetReader) carry(row cells.Row) {
	t, cell := r.table, row.Cell(0)
	switch role := t.columns[0].role; {
	case cell == "" || role != words.Unread && role != words.AssetType && role != words.Label && role != words.Detail && role != words.Remark:
	case r.stated == "" && !r.excluding() && words.OfRemark(cell) == words.Out:
		t.carried = r.question("does "+quoted(cell)+" hold for the rows below it too? If so, write it into each", in)
	default:
		t.carried = nil
	}
}

// readAsLine reads a heading or a comment that stands among the rows, and reports
// whether the row is one.
func (r *sheetReader) readAsLine(row cells.Row, own fields) bool {
	text, filled := row.Text(), len(row.Filled())
	switch {
	case strings.Trim(text, "-:=; ") == "":
		r.row().Heading = true // the rule below a header in Markdown
	case strings.HasPrefix(text, "#") && !onlyNumbers.MatchString(strings.TrimPrefix(row.Filled()[0], "#")):
		r.readLine(row, text)
	case hasHost(row):
		if filled > 1 || len(own) == 0 || !words.Read(strings.SplitN(text, ":", 2)[0]).IsOut() {
			return false
		}
		r.readLine(row, text)
	case filled == 1 && r.sheet.Published:
		return false
	case filled == 1 && (len(own) == 0 || own[0].role != words.Host || len(strings.Fields(text)) > 1 || !strings.ContainsAny(text, "0123456789")),
		filled > 1 && words.OfHeading(row.Filled()[0]) == words.Out && !r.table.published && cmp.Or(own.first(words.InScope), own.first(words.InOrOut), own.first(words.OutOfScope)) == "":
		r.readHeading(strings.Join(row.Filled(), ", "), false)
	default:
		return false
	}
	return true
}

// readFields reads the cells that speak of the same hosts.
func (r *sheetReader) readFields(row cells.Row, fs fields, c *claim) {
	kind := words.Letters(fs.first(words.AssetType))
	c.published = r.table.published || kind == "other" && r.table.has(words.InScope, words.InOrOut)
	c.note = cmp.Or(fs.first(words.Remark), fs.first(words.Description))
	if c.out == "" && !r.readVerdict(c, fs) {
		return
	}
	unnamed := r.readHostFields(c, fs)
	r.readPorts(c, fs)
	for _, f := range fs {
		switch f.role {
		case words.Unread, words.Remark, words.Description, words.Label, words.Detail, words.AssetType:
			r.weigh(c, f.text, f.weight, f.describing)
		}
	}
	if notAHost.MatchString(kind) {
		r.dropApps(c, fs.first(words.AssetType))
	}
	if len(c.hosts) > 0 || len(c.carved) > 0 {
		r.settle(c, row)
		return
	}
	r.settleHostless(c, row, cmp.Or(unnamed, fs.first(words.Label), r.row().Text), notAHost.MatchString(kind))
}

// settleHostless deals with a row that has no host where hosts belong.
func (r *sheetReader) settleHostless(c *claim, row cells.Row, name string, isApp bool) {
	r.section.empty = false
	excluded := c.out != "" || r.excluding() || r.stated == out
	switch {
	case excluded && len(c.mentioned) > 0 && !isApp && !c.published:
		c.hosts, c.mentioned = c.mentioned, nil
		r.settle(c, row)
	case isApp && (c.published || !excluded || r.row().Why != ""):
		r.row().explain("it is no host")
	case excluded:
		r.doubtMentions(c)
		r.excludeByWords(name, c.published)
	default:
		r.row().notice(quoted(name) + " is neither an address nor a full name")
		r.doubtMentions(c)
		if r.stated != "" || c.published || len(c.doubts) == 0 && row.Mark == "" || words.OfRemark(r.row().Text) < words.Warns && row.Mark == "" && !r.table.has(words.InScope) {
			return
		}
		r.doubt(quoted(r.row().Text)+" may be an exclusion, and names no host; give any addresses that it means with --exclude", r.answers.forRow(r.place, ignore),
			func(open *reach) bool { return open.wide })
	}
}

var (
	// notAHost matches the types of assets that are not on a network, by their letters.
	notAHost = regexp.MustCompile(`appid$|apk$|ipa$|^(?:testflight|sourcecode|opensource|(?:downloadable)?executables?|hardware|iot|device|smartcontract|aimodel|` +
		`(?:mobile)?(?:app(?:lication)?)?(?:android|ios)(?:app)?|mobile(?:app(?:lication)?)?)$`)
	// equipment is, in an inventory, on the network after all.
	equipment = regexp.MustCompile(`(?i)hardware|iot|device`)
)

// dropApps leaves out what only looks like a name, such as com.example.app. An
// address is a host, and an exclusion stays, whatever its type.
func (r *sheetReader) dropApps(c *claim, kind string) {
	excluded := c.out != "" || r.excluding()
	c.hosts = slices.DeleteFunc(c.hosts, func(h hosts.Host) bool {
		if len(h.Entries) == 0 && !hasLetters(h.Text) || len(h.Entries) > 0 && !h.Entries[0].IsName() {
			return false
		}
		if hosts.IsAppID(h.Text) || !excluded && (c.published || !equipment.MatchString(kind)) {
			r.row().explain(quoted(h.Text) + " is of the type " + quoted(kind) + ", and no host")
			return true
		}
		return false
	})
}

// readVerdict reads the columns that say whether a row is in scope. It reports whether
// the row is still to be read.
func (r *sheetReader) readVerdict(c *claim, fs fields) bool {
	c.affirmed = r.sheet.Published
	said := false
	for _, f := range fs {
		if f.role != words.InScope && f.role != words.OutOfScope && f.role != words.InOrOut {
			if c.published && f.role == words.Remark && words.Letters(f.text) == "outofscope" { // Intigriti's tier
				c.exclude(quoted(f.name) + " says " + quoted(f.text))
			}
			continue
		}
		said = said || f.role != words.OutOfScope
		answer, says := words.AnswerOf(f.text), func() string { return quoted(f.name) + " says " + quoted(f.text) }
		if answer == words.Cross && (f.role == words.OutOfScope || f.role == words.InScope && f.yes == 0 && strings.EqualFold(f.text, "x")) {
			answer = words.Yes
		}
		switch {
		case answer == words.Outside, answer == words.Yes && f.role == words.OutOfScope,
			f.role == words.InScope && (answer == words.No || words.SaysNo(f.text) || answer == words.Cross && !strings.EqualFold(f.text, "x")):
			c.exclude(says())
		case answer == words.Inside, answer == words.Yes && f.role == words.InScope, answer == words.No && f.role == words.OutOfScope:
			c.affirmed = true
		default:
			r.weighVerdict(c, f, says())
		}
	}
	if !said && !r.sheet.Published && r.table.has(words.InScope, words.InOrOut) && !r.excluding() {
		return r.settleKind(c, "blank", "the row does not say whether it is in scope")
	}
	return true
}

// weighVerdict reads more than a plain yes or no.
func (r *sheetReader) weighVerdict(c *claim, f field, says string) {
	switch stated := r.answers.named(AboutRemark, r.place, f.text); {
	case stated == in:
	case stated == out, words.OfRemark(f.text) == words.Out, f.role == words.OutOfScope && words.SaysYes(f.text) && !words.Read(f.text).HasCondition():
		c.exclude(says)
	default:
		r.doubtRemark(c, f.text, "under "+quoted(f.name)+" does not say plainly whether the row is to be tested", nil)
	}
}

// readHostFields adds the hosts of a row to the claim. It returns the text of a
// cell that should hold a host and does not.
func (r *sheetReader) readHostFields(c *claim, fs fields) (unnamed string) {
	if first, last := fs.first(words.First), fs.first(words.Last); hosts.In(first) && last != "" {
		c.hosts = append(c.hosts, hosts.Parse(first+"-"+last))
	} else if text := cmp.Or(first, last); hosts.In(text) {
		r.readHosts(c, text, remark)
	}
	for _, f := range fs {
		switch f.role {
		case words.Host, words.Network, words.ExcludedHost, words.OutOfScope:
		default:
			continue
		}
		switch before := len(c.hosts); {
		case hosts.In(f.text):
			r.readHosts(c, f.text, remark)
			r.applyPrefix(c, c.hosts[before:], f.role, fs.first(words.Prefix))
		case f.role != words.OutOfScope:
			unnamed = cmp.Or(unnamed, f.text)
			r.weigh(c, f.text, description, nil)
		}
	}
	for _, f := range fs {
		if f.role != words.Surroundings || !hosts.In(f.text) {
			continue
		}
		found, _ := hosts.Find(f.text)
		switch {
		case len(c.hosts) == 0 && unnamed == "" && fs.first(words.Label) == "":
			r.readHosts(c, f.text, remark)
		case (c.out != "" || r.excluding()) && f.names > 0 && len(hosts.Parse(unnamed+"."+f.text).Entries) > 0:
			c.hosts = append(c.hosts, hosts.Parse(unnamed+"."+f.text))
		case c.out != "" && f.names > 0 && !f.repeats:
			c.mentioned = append(c.mentioned, found...)
		default:
			r.row().explain(quoted(f.name) + " only describes the host")
		}
	}
	return unnamed
}

// applyPrefix makes networks of addresses. Beside an address that starts none, as in
// an inventory of hosts, a mask only describes.
func (r *sheetReader) applyPrefix(c *claim, found []hosts.Host, role words.Role, prefix string) {
	prefix = strings.TrimSuffix(strings.TrimLeft(prefix, "/ "), ".0")
	if strings.Count(prefix, ".") == 2 {
		prefix += ".0"
	}
	for i, h := range found {
		if prefix == "" || len(h.Entries) != 1 || h.Entries[0].IsName() || isWide(h.Entries[0]) {
			continue
		}
		network := hosts.Parse(h.Text + "/" + prefix)
		switch {
		case network.Network == nil || role == words.Network:
			found[i] = network
		case r.stated == asRange:
			found[i] = hosts.Parse(network.Network.Host)
		case r.stated == "":
			r.doubt("is "+h.Text+" alone excluded (out), or all of "+network.Network.Host+" (range)?", r.answers.forRow(r.place, out, asRange),
				func(open *reach) bool {
					return c.out != "" && (open.holds(h.Entries[0]) || open.none())
				})
		}
	}
}

var exceptPorts = regexp.MustCompile(`(?i)[ ,(]+(?:except(?: for)?|excluding|but(?: not)?) `)

// readPorts reads the columns of ports and protocols.
func (r *sheetReader) readPorts(c *claim, fs fields) {
	protocols, err := hosts.Protocols(fs.first(words.Protocol))
	c.portsErr = err
	var ports scope.Ports
	given, all := false, false
	for _, f := range fs {
		bare := protocols
		switch {
		case f.role == words.ExcludedPorts:
			r.readShutPorts(c, f)
			continue
		case f.role == words.Unread && f.own == "" && (c.out != "" || r.excluding()) && onlyNumbers.MatchString(f.text) && r.table.has(words.Ports):
			all = true // a list of ports that had no quotes around it
			continue
		case !f.holdsPorts():
			continue
		case f.role == words.TCPPorts:
			bare = []string{"tcp"}
		case f.role == words.UDPPorts:
			bare = []string{"udp"}
		case bare == nil:
			bare = hosts.BareProtocols(c.out != "" || r.excluding())
		}
		if answer := words.AnswerOf(f.text); answer == words.Blank || answer == words.No {
			given = given || f.role != words.Ports || words.Letters(f.text) == "none" || answer == words.No
			continue
		}
		if parts := exceptPorts.Split(f.text, 2); len(parts) == 2 && c.out == "" && !r.excluding() {
			r.readShutPorts(c, field{f.column, parts[1]})
			f.text = parts[0]
		}
		some, err := hosts.Ports(f.text, bare)
		if err != nil && words.OfRemark(f.text) >= words.Warns {
			r.doubtRemark(c, f.text, "is no list of ports, and may take the row out of scope", nil)
		}
		given, all, ports, c.portsErr = true, all || some == nil, hosts.Union(ports, some), cmp.Or(c.portsErr, err)
	}
	if !given && protocols != nil && c.portsErr == nil {
		given = true
		ports, c.portsErr = hosts.PortsOfProtocols(fs.first(words.Protocol))
		all = ports == nil
	}
	if given && !all && ports == nil && c.portsErr == nil {
		c.portsErr = hosts.ErrNoPorts
	}
	if given && !all {
		c.ports = ports
	}
}

// readShutPorts reads excluded ports. One of no stated protocol is shut for both.
func (r *sheetReader) readShutPorts(c *claim, f field) {
	if words.AnswerOf(f.text) == words.No {
		return
	}
	ports, err := hosts.Ports(f.text, hosts.BareProtocols(true))
	if err != nil {
		r.row().notice("widened to every port: " + err.Error())
	}
	if c.shutPorts = hosts.Union(c.shutPorts, ports); ports == nil {
		c.excludeWhole(quoted(f.name) + " says " + quoted(f.text))
	}
	c.whole = true // a row that is excluded and also excludes ports is not narrowed by either
}
