package draft

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"engage/scope"
	"engage/scope/draft/internal/hosts"
)

// A sourced entry knows its row in the account.
type sourced struct {
	scope.Entry
	row int
}

// begin opens the account of a row, to which all that is kept next belongs.
func (im *importer) begin(p Place, text string) {
	im.account = append(im.account, Row{Place: p, Text: text})
}

func (im *importer) row() *Row { return &im.account[len(im.account)-1] }

// maxQuestions is where a file turns out to be no list, such as a log.
const maxQuestions = 1000

// full reports whether the files have outgrown a scope, or any tester's patience.
func (im *importer) full() bool {
	return len(im.questions.list) >= maxQuestions || len(im.targets)+len(im.exclusions)+len(im.loose) > scope.MaxEntries
}

func (im *importer) keep(list *[]sourced, e scope.Entry, note string) {
	if im.full() {
		return
	}
	e.Reason = note
	if *list = append(*list, sourced{e, len(im.account) - 1}); im.full() {
		im.questions.add(Question{Place: im.row().Place, Text: fmt.Sprintf("the list comes to more than %d entries; merge addresses into ranges", scope.MaxEntries)})
	}
}

// shops are where an app or its source is got from. A link to one is no target.
var shops = regexp.MustCompile(`^(?:www\.)?(?:github\.com|gitlab\.com|bitbucket\.org|npmjs\.com|marketplace\.atlassian\.com|(?:play|chrome|chromewebstore)\.google\.com|(?:apps|itunes|testflight)\.apple\.com)$`)

// target keeps a host, on the given ports unless they are nil. What cannot be kept
// exactly is left out, which only makes the scope narrower.
func (im *importer) target(h hosts.Host, ports scope.Ports, note string) {
	if h.Network != nil && im.opts.Nmap {
		h.Entries = []scope.Entry{*h.Network}
	}
	if name, ok := strings.CutPrefix(h.Text, "*"); ok && h.Pattern == strings.ToLower(h.Text) {
		if h.Entries = slices.Concat(hosts.Parse(name).Entries, hosts.Parse("*."+name).Entries); len(h.Entries) > 0 {
			im.row().notice("narrowed: " + quoted(h.Text) + " is read as that name and those below it")
		}
	}
	if len(h.Entries) == 0 {
		im.row().notice(h.Err.Error())
	}
	for _, e := range h.Entries {
		if ports != nil && (e.Ports == nil || !h.Site || h.Path == "") {
			e.Ports = ports
		}
		if h.Path != "" {
			if shops.MatchString(e.Host) {
				im.row().notice(quoted(h.Text) + " is where an app or its source is kept, and no host of the client's")
				continue
			}
			if !h.Site || !e.IsName() || !plainPath(h.Path) {
				im.row().notice("the path of " + quoted(h.Text) + " cannot be enforced; add the host yourself if all of it is meant")
				continue
			}
			e.Paths = []string{h.Path}
		}
		im.keep(&im.targets, e, note)
	}
}

func plainPath(path string) bool {
	plain, err := url.PathUnescape(path)
	return err == nil && len(path) < 2000 && path[0] == '/' && !strings.Contains(plain, "..") && !strings.Contains(plain, "//") &&
		!strings.ContainsFunc(plain, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`*?#$\([{|^%;`, r) })
}

var lookalike = regexp.MustCompile(`[a-zA-Z][\p{Cyrillic}\p{Greek}]|[\p{Cyrillic}\p{Greek}][a-zA-Z]`)

// exclude shuts a host, on the given ports unless they are nil. What cannot be
// kept exactly is widened or, if it cannot be read, asked about.
func (im *importer) exclude(h hosts.Host, ports scope.Ports, note string) {
	if h.Network != nil {
		h.Entries = []scope.Entry{*h.Network}
		im.row().notice("widened: " + quoted(h.Text) + " may mean its whole network")
	}
	if lookalike.MatchString(h.Text) && im.answers.ofRow(im.row().Place) == "" {
		im.doubt(fmt.Sprintf("the exclusion %+.80q mixes alphabets, and may not be the name that it looks like; type it again", h.Text),
			im.answers.forRow(im.row().Place, out), func(*reach) bool { return true })
	}
	h.Entries = slices.Clone(h.Entries)
	for i := range h.Entries {
		e := &h.Entries[i]
		if h.Site && (e.Ports.Contains(scope.TCP, 80) || e.Ports.Contains(scope.TCP, 443)) {
			e.Ports = hosts.Union(e.Ports, hosts.WebPorts)
			im.row().explain("a site is shut on both web ports")
		}
		e.Ports = hosts.Union(e.Ports, ports)
	}
	switch {
	case len(h.Entries) > 0 && h.Path == "":
		for _, e := range h.Entries {
			im.keep(&im.exclusions, e, note)
		}
	case len(h.Entries) > 0 || h.Pattern != "":
		im.loose = append(im.loose, looseExclusion{h, len(im.account) - 1, note})
	case im.answers.ofRow(im.row().Place) != in:
		im.row().notice("the exclusion cannot be read, and could touch no target")
		im.doubt("this exclusion cannot be kept: "+h.Err.Error(), im.answers.forRow(im.row().Place, ignore),
			func(open *reach) bool { return open.mayHold(h.Text) })
	default:
		im.row().notice(quoted(h.Text) + " cannot be read, and the tester says that it excludes nothing")
	}
}

// entries gives each entry its file and row as its reason, drops repeats, and
// writes the entries into the account.
func (im *importer) entries(list []sourced, excluded bool) []scope.Entry {
	entries, first := make([]scope.Entry, 0, len(list)), make(map[string]int, len(list))
	for _, s := range list {
		row, text := &im.account[s.row], describe(s.Entry)
		if excluded {
			row.Exclude = append(row.Exclude, text)
		} else {
			row.Targets = append(row.Targets, text)
		}
		if earlier, repeated := first[text]; repeated {
			if earlier != s.row {
				row.explain("also at " + im.account[earlier].short().String())
			}
			continue
		}
		first[text] = s.row
		s.Reason = strings.TrimSuffix(fmt.Sprintf("%.400s: %.80s", row.short(), s.Reason), ": ")
		entries = append(entries, s.Entry)
	}
	return entries
}

func describe(e scope.Entry) string {
	text := e.Host + strings.Join(e.Paths, "")
	if e.Ports != nil && !e.Ports.IsAll() {
		text += " (" + e.Ports.String() + ")"
	}
	return text
}

// noteShutTargets tells of a target that another row excludes.
func (im *importer) noteShutTargets(open *reach) {
	for _, t := range im.targets {
		if open.shuts(t.Entry) {
			im.account[t.row].notice(t.Host + " is also excluded, and an exclusion wins")
		}
	}
}
