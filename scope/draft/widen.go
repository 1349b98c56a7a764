package draft

import (
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"engage/scope"
	"engage/scope/draft/internal/hosts"
)

// A looseExclusion is one that no scope can hold: a path, or a name with inner stars.
type looseExclusion struct {
	hosts.Host
	row  int
	note string
}

// maxComparisons bounds the work of holding each loose exclusion against each name.
const maxComparisons = 20_000_000

// fitLooseExclusions widens each as far as the targets that it touches need.
func (im *importer) fitLooseExclusions() {
	if len(im.loose) == 0 {
		return
	}
	names := slices.DeleteFunc(slices.Clone(im.targets), func(t sourced) bool { return !t.IsName() })
	if len(names)*len(im.loose) > maxComparisons {
		im.questions.add(Question{Place: im.account[im.loose[0].row].Place, Text: "too many exclusions have a path or an inner star; exclude whole names"})
		return
	}
	hasAddresses, none := len(names) < len(im.targets), len(im.targets) == 0
	hasBelow, dropped := newReach(names, nil).parents, map[string]bool{}
	for _, x := range im.loose {
		var wider []scope.Entry
		touches := false
		if x.Pattern != "" {
			wider, touches = im.widenPattern(x, names, hasBelow, dropped)
		} else if hasAddresses || none || slices.ContainsFunc(names, x.touchesPath) {
			// A site may be at any of the addresses, or in a scope that is yet to be written.
			wider, touches = x.Entries, true
		}
		row := &im.account[x.row]
		switch {
		case touches:
			row.notice("widened: a scope cannot exclude " + quoted(x.Text) + " alone")
		case hasAddresses:
			row.notice(quoted(x.Text) + " matches no name that is a target; if such hosts are among the addresses, exclude them too")
		case none:
			im.questions.add(Question{Place: row.Place, Text: quoted(x.Text) + " can only be kept against targets; import them together", Answers: im.answers.forRow(row.Place, ignore)})
		default:
			row.explain(quoted(x.Text) + " touches no target")
		}
		for _, e := range wider {
			e.Reason = x.note
			im.exclusions = append(im.exclusions, sourced{e, x.row})
		}
	}
	im.targets = slices.DeleteFunc(im.targets, func(t sourced) bool { return dropped[t.Host] })
}

// covers reports whether a name or wildcard takes in another.
func covers(wide, name string) bool {
	return wide == name || wide[0] == '*' && strings.HasSuffix(name, wide[1:])
}

func (x looseExclusion) touchesPath(t sourced) bool {
	e := x.Entries[0]
	if !e.IsName() {
		return true // any name may lead there
	}
	if !covers(t.Host, e.Host) && !covers(e.Host, t.Host) {
		return false
	}
	if len(t.Paths) == 0 {
		return true
	}
	// Many servers ignore case, and whatever follows a star or an escape may match.
	shut, open := strings.ToLower(x.Path), strings.ToLower(t.Paths[0])
	if i := strings.IndexAny(shut, `*?#%{[(:\^.`); i >= 0 {
		shut = shut[:i]
	}
	return strings.HasPrefix(shut, open) || strings.HasPrefix(open, strings.TrimSuffix(shut, "/"))
}

// widenPattern returns the names and wildcards that shut a pattern within the targets.
// A wildcard that has other targets below it is added to dropped instead.
func (im *importer) widenPattern(x looseExclusion, names []sourced, hasBelow, dropped map[string]bool) (wider []scope.Entry, touches bool) {
	shut := map[string]bool{}
	for _, t := range names {
		pattern := x.Pattern
		if stem, ok := strings.CutSuffix(pattern, ".*"); ok { // example.* is example.com and example.co.uk
			ending, _ := publicsuffix.PublicSuffix(t.Host)
			if matched, _ := path.Match(pattern, t.Host); !matched { // a pattern has no character that could be malformed
				pattern = stem + "." + ending
			}
		}
		tail := pattern[strings.LastIndexByte(pattern, '*')+1:]
		switch matched, _ := path.Match(pattern, t.Host); {
		case !t.IsWildcard():
			if matched {
				shut[t.Host] = true
			}
		case tail == pattern:
			if covers(t.Host, pattern) {
				shut[pattern] = true
			}
		case strings.HasSuffix(tail, t.Host[1:]) && tail[strings.IndexByte(tail, '.'):] != t.Host[1:]:
			shut["*"+tail[strings.IndexByte(tail, '.'):]] = true
		case !strings.HasSuffix(tail, t.Host[1:]) && !strings.HasSuffix(t.Host[1:], tail):
		case hasBelow[t.Host]:
			// To exclude the whole wildcard would shut the names that are listed below it.
			dropped[t.Host] = true
			im.account[t.row].notice(t.Host + " cannot be opened without " + quoted(x.Text) + ", which is excluded; list the names that are meant")
			touches = true
		default:
			shut[t.Host] = true
		}
	}
	for _, host := range slices.Sorted(maps.Keys(shut)) {
		if e, err := scope.ParseEntry(host); err == nil { // what is no name cannot be reached
			wider = append(wider, e)
		}
	}
	return wider, touches || len(wider) > 0
}
