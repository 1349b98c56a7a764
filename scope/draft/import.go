package draft

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"engage/internal/textfile"
	"engage/scope"
)

// Options say how to read a list.
type Options struct {
	// Exclusions makes every host in the list an exclusion.
	Exclusions bool
	// Nmap reads 192.0.2.133/29 as nmap does: as the network that holds it.
	Nmap bool
	// WidenExclusions keeps an excluded URL path by excluding its whole port.
	WidenExclusions bool
}

// Import reads a plain or nmap list, a table in CSV, or Burp's scope JSON. The
// notes list each row that was left out. The error is always [scope.Problems].
func Import(data []byte, opts Options) (d *Draft, notes scope.Problems, err error) {
	if len(data) > scope.MaxBytes {
		return nil, nil, scope.Problems{{Line: 1, Cause: fmt.Sprintf("the file is larger than %d MiB", scope.MaxBytes>>20), Fix: "split it"}}
	}
	text, bad := textfile.Decode(data)
	if bad != nil {
		return nil, nil, scope.Problems{{Line: bad.Line, Cause: bad.Cause, Fix: "save it as CSV or plain text, in UTF-8"}}
	}
	text = fence.ReplaceAllString(text, "")
	r := &reader{opts: opts, excluding: opts.Exclusions}
	switch {
	case jsonStart.MatchString(text):
		r.burp(text)
	case scopeFile.MatchString(text):
		r.fail(1, "the file is a scope file already", "check it with: engage scope check FILE")
	case !r.table(text):
		r.list(text)
	}
	if len(r.errs) == 0 && len(r.draft.Targets)+len(r.draft.Exclude) == 0 {
		r.fail(1, "the file lists no host that can be used", "give one host on each line, or a table with a column named host, ip or url")
	}
	if len(r.errs) > 0 {
		return nil, r.notes, r.errs
	}
	return &r.draft, r.notes, nil
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*[{"])|"target"\s*:\s*\{`)
	fence     = regexp.MustCompile("(?m)^```\\w*$") // from a chat or a wiki
	scopeFile = regexp.MustCompile(`(?m)^authorization:`)
)

// A reader collects the entries of one file.
type reader struct {
	opts        Options
	draft       Draft
	notes, errs scope.Problems
	// excluding is set below a heading such as "Out of scope".
	excluding bool
	// asksScope is set in a table with a column that says what is in scope.
	asksScope bool
}

// maxProblems bounds the answer to a file of the wrong kind.
const maxProblems = 1000

func report(ps *scope.Problems, line int, cause, fix string) {
	if len(*ps) == maxProblems {
		cause, fix = fmt.Sprintf("there are more; only %d are shown", maxProblems), ""
	}
	if len(*ps) <= maxProblems {
		*ps = append(*ps, scope.Problem{Line: line, Cause: cause, Fix: fix})
	}
}

func (r *reader) note(line int, cause string)      { report(&r.notes, line, cause, "") }
func (r *reader) fail(line int, cause, fix string) { report(&r.errs, line, cause, fix) }

// unusable reports a row. Without a target a scope is only narrower; without an
// exclusion it would be wider than the client said.
func (r *reader) unusable(line int, excluded bool, why error) {
	if excluded {
		r.fail(line, "this exclusion cannot be kept: "+why.Error(), "")
	} else {
		r.note(line, "left out: "+why.Error())
	}
}

// full reports whether the draft has outgrown a scope.
func (r *reader) full() bool { return len(r.draft.Targets)+len(r.draft.Exclude) > scope.MaxEntries }

func (r *reader) keep(line int, excluded bool, entries []scope.Entry) {
	if r.full() {
		return
	}
	for _, e := range entries {
		if len(e.Paths) > 0 && !r.keepPath(line, excluded, &e) {
			continue
		}
		if excluded {
			r.draft.Exclude = append(r.draft.Exclude, e)
		} else {
			r.draft.Targets = append(r.draft.Targets, e)
		}
	}
	if r.full() {
		r.fail(line, fmt.Sprintf("the list comes to more than %d entries", scope.MaxEntries), "merge addresses into ranges")
	}
}

// keepPath deals with a URL that has a path. Only a named target can have one.
func (r *reader) keepPath(line int, excluded bool, e *scope.Entry) bool {
	what := fmt.Sprintf("the path %.80q of %s", e.Paths[0], e.Host)
	switch {
	case excluded && !r.opts.WidenExclusions:
		r.fail(line, "this exclusion cannot be kept: a scope cannot exclude "+what+" alone", "pass --widen-exclusions to exclude the whole port, or give the target only the paths that are allowed")
		return false
	case excluded:
		r.note(line, "the whole port is excluded, for "+what)
		e.Paths = nil
	case !e.IsName() || e.Paths[0][0] != '/' || strings.ContainsAny(e.Paths[0], `*?$\([|`) || strings.Contains(e.Paths[0], ".."):
		r.note(line, "left out: "+what+" cannot be enforced; add the host yourself if all of it is meant")
		return false
	}
	return true
}

// host reads one word of a list: a host as a scope has it, or as nmap does.
func (r *reader) host(word string) ([]scope.Entry, error) {
	if r.opts.Nmap {
		word = maskHostBits(word)
	}
	e, err := scope.ParseEntry(word)
	if err != nil {
		if entries, ok := octetRanges(word); ok {
			return entries, nil
		}
		if maskHostBits(word) != word {
			return nil, fmt.Errorf("%w, or pass --nmap for nmap's reading", err)
		}
		return nil, err
	}
	if u, err := url.Parse(word); err == nil && u.Host != "" {
		path := strings.TrimSuffix(u.EscapedPath(), "*")
		if u.RawQuery != "" {
			path += "?" + u.RawQuery
		}
		if path != "" && path != "/" {
			e.Paths = []string{path}
		}
	}
	return []scope.Entry{e}, nil
}

// Words with which clients take hosts out of scope.
const outWords = `out[\s_-]*of[\s_-]*scope|not[\s_-]+in[\s_-]+scope|exclu(?:de|ded|des|ding|sion|sions)|off[\s-]limits|(?:do not|don['’]t|never) (?:scan|test|touch)`

var (
	saysOut    = regexp.MustCompile(`(?i)\b(?:` + outWords + `|except)\b`)
	outHeading = regexp.MustCompile(`(?i)^\W*(?:` + outWords + `)(?: (?:hosts|targets|assets|addresses|ips|systems|list))?\W*$`)
	inHeading  = regexp.MustCompile(`(?i)^\W*(?:in[\s_-]*scope|included?|targets)(?: (?:hosts|targets|assets|addresses|ips|systems|list))?\W*$`)
	hostLike   = regexp.MustCompile(`\d\.\d+\.\d|[[:alnum:]*]\.[[:alpha:]]{2}|::|[[:xdigit:]]{4}:[[:xdigit:]]+:`)
)

// heading reports whether text starts a section, and starts it. Any prose that
// speaks of exclusions does, unless strict is set.
func (r *reader) heading(line int, text string, strict bool) bool {
	switch {
	case outHeading.MatchString(text) || !strict && saysOut.MatchString(text) && !hostLike.MatchString(text):
		if !r.excluding {
			r.note(line, fmt.Sprintf("the hosts below %.60q are read as exclusions", text))
		}
		r.excluding = true
	case inHeading.MatchString(text):
		r.excluding = r.opts.Exclusions
	default:
		return false
	}
	return true
}

// doubt refuses a remark that may take a target, or a part of one, out of scope.
func (r *reader) doubt(line int, remark string) {
	r.fail(line, fmt.Sprintf("the row says %.80q, so it may be an exclusion", remark), `move what is excluded below a line "Out of scope", or reword the remark`)
}

// tidy puts text on one line, without the spaces and invisible marks that come
// from documents.
func tidy(text string) string {
	return strings.Join(strings.FieldsFunc(strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
