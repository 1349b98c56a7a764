package draft

import (
	"net/netip"
	"slices"
	"sort"
	"strings"
	"unicode"

	"go4.org/netipx"

	"engage/scope"
	"engage/scope/draft/internal/hosts"
)

// A doubt is a question that is asked only if its answer could change what is open.
type doubt struct {
	question Question
	matters  func(*reach) bool
}

func (im *importer) doubt(text string, answers []Answer, matters func(*reach) bool) {
	im.doubts = append(im.doubts, doubt{Question{Place: im.row().Place, Text: text, Answers: answers}, matters})
}

// A reach is what the targets and exclusions of all the files come to.
type reach struct {
	// open and shut are addresses: those of the targets, and those excluded on every port.
	open, shut []netipx.IPRange
	// ranges are the targets of more than one address, by their start. The end of
	// each is the highest so far.
	ranges []netipx.IPRange
	// names holds the names and wildcards that are targets, and parents all above them.
	names, parents map[string]bool
	// labels holds the first label of each such name, and domains the last but one.
	labels, domains    map[string]bool
	shutNames          map[string]scope.Ports
	hasAddresses, wide bool
}

func newReach(targets, exclusions []sourced) *reach {
	r := &reach{names: map[string]bool{}, parents: map[string]bool{}, labels: map[string]bool{}, domains: map[string]bool{}, shutNames: map[string]scope.Ports{}}
	var open, shut netipx.IPSetBuilder
	for _, t := range targets {
		r.wide = r.wide || isWide(t.Entry)
		if t.IsName() {
			r.names[t.Host] = true
			labels := strings.Split(t.Host, ".")
			if r.domains[labels[len(labels)-2]] = true; len(labels) > 2 {
				r.labels[labels[0]] = true
			}
			for _, above := range wildcardsAbove(t.Host) {
				r.parents[above] = true
			}
			continue
		}
		r.hasAddresses = true
		open.AddRange(netipx.IPRangeFrom(t.First, t.Last))
		if t.First != t.Last {
			r.ranges = append(r.ranges, netipx.IPRangeFrom(t.First, t.Last))
		}
	}
	for _, x := range exclusions {
		if known, ok := r.shutNames[x.Host]; x.IsName() && (!ok || known != nil) {
			r.shutNames[x.Host] = x.Ports
		} else if !x.IsName() && x.Ports == nil {
			shut.AddRange(netipx.IPRangeFrom(x.First, x.Last))
		}
	}
	r.open, r.shut = rangesOf(&open), rangesOf(&shut)
	slices.SortFunc(r.ranges, func(a, b netipx.IPRange) int { return a.From().Compare(b.From()) })
	for i := 1; i < len(r.ranges); i++ {
		if before := r.ranges[i-1].To(); r.ranges[i].To().Less(before) {
			r.ranges[i] = netipx.IPRangeFrom(r.ranges[i].From(), before)
		}
	}
	return r
}

func rangesOf(b *netipx.IPSetBuilder) []netipx.IPRange {
	set, _ := b.IPSet() // errs only on invalid ranges
	return set.Ranges()
}

// firstReaching returns the first of some sorted, separate ranges that does not end
// before an address. The library's own searches go through them all.
func firstReaching(ranges []netipx.IPRange, addr netip.Addr) (netipx.IPRange, bool) {
	if i := sort.Search(len(ranges), func(i int) bool { return !ranges[i].To().Less(addr) }); i < len(ranges) {
		return ranges[i], true
	}
	return netipx.IPRange{}, false
}

func isWide(e scope.Entry) bool { return e.IsWildcard() || e.First != e.Last }

func wildcardsAbove(name string) (above []string) {
	name = strings.TrimPrefix(name, "*.")
	for i, c := range name {
		if c == '.' {
			above = append(above, "*"+name[i:])
		}
	}
	return above
}

// shuts reports whether exclusions take in all of an entry.
func (r *reach) shuts(e scope.Entry) bool {
	if !e.IsName() {
		shut, ok := firstReaching(r.shut, e.First)
		return ok && shut.Contains(e.First) && shut.Contains(e.Last)
	}
	return len(r.shutNames) > 0 && slices.ContainsFunc(append(wildcardsAbove(e.Host), e.Host), func(name string) bool {
		ports, ok := r.shutNames[name]
		return ok && (ports == nil || e.Ports != nil && slices.Equal(hosts.Union(ports, e.Ports), ports))
	})
}

// opens reports whether a host that a text mentions may be reached, in whole or in part.
func (r *reach) opens(h hosts.Host) bool {
	if len(h.Entries) == 0 {
		return r.mayHold(h.Text)
	}
	return slices.ContainsFunc(h.Entries, func(e scope.Entry) bool {
		if e.IsName() {
			return (r.names[e.Host] || r.parents[e.Host] || r.surrounds(e)) && !r.shuts(e)
		}
		open, ok := firstReaching(r.open, e.First)
		return ok && !e.Last.Less(open.From()) && !r.shuts(e)
	})
}

// surrounds reports whether an entry is open as a part of a wider target.
func (r *reach) surrounds(e scope.Entry) bool {
	return r.holds(e) && !r.shuts(e)
}

// holds reports whether an entry is a part of a wider target.
func (r *reach) holds(e scope.Entry) bool {
	if e.IsName() {
		return slices.ContainsFunc(wildcardsAbove(e.Host), func(w string) bool { return r.names[w] })
	}
	// endBefore is the highest end of the ranges whose start compares below the limit.
	endBefore := func(limit int) (end netip.Addr) {
		if n := sort.Search(len(r.ranges), func(i int) bool { return r.ranges[i].From().Compare(e.First) >= limit }); n > 0 {
			end = r.ranges[n-1].To()
		}
		return end
	}
	return endBefore(0).Compare(e.Last) >= 0 || endBefore(1).Compare(e.Last) > 0
}

// opensUnlisted reports whether a host is open only because a wider target is.
func (r *reach) opensUnlisted(h hosts.Host) bool {
	return slices.ContainsFunc(h.Entries, func(e scope.Entry) bool { return !r.names[e.Host] && r.surrounds(e) })
}

func (r *reach) none() bool { return !r.hasAddresses && len(r.names) == 0 }

// mayHold reports whether a host that cannot be read may be among the targets. With
// no targets it may, since the exclusions are then meant for another scope.
func (r *reach) mayHold(word string) bool {
	if r.hasAddresses || r.none() || !strings.ContainsFunc(word, unicode.IsLetter) {
		return true
	}
	return r.wide || slices.ContainsFunc(labelsOf(word), func(label string) bool { return r.domains[label] })
}

// mayMean reports whether words such as "the printers" or "db01" may stand for a target.
func (r *reach) mayMean(text string) bool {
	return r.wide || r.hasAddresses || r.none() || r.hasLabelIn(text)
}

// hasLabelIn reports whether a word of the text is a target's name without its domain.
func (r *reach) hasLabelIn(text string) bool {
	return slices.ContainsFunc(labelsOf(text), func(word string) bool { return r.labels[word] })
}

func labelsOf(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '-' })
}
