package draft

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"engage/scope"
)

var (
	comment = regexp.MustCompile(`(^|[^/])#`)
	bullet  = regexp.MustCompile(`^(?:[-*•·]|\d{1,4}[.)]) `)
	negated = regexp.MustCompile(`(^|\s)[!-][\w*]|^! `)

	// These join what is one host although it has spaces.
	spacedDash = regexp.MustCompile(`(\d) [-–—] (\d)`)
	spacedMask = regexp.MustCompile(`(\d)(?: ?/ ?| )(255\.\d+\.\d+\.\d+)`)
	spacedBits = regexp.MustCompile(`(\d) ?/ ?(\d)`)
)

// list reads hosts with spaces or lines between them, and # comments.
func (r *reader) list(text string) {
	line := 0
	for row := range strings.Lines(text) {
		if line++; r.full() {
			return
		}
		remark := ""
		if m := comment.FindStringIndex(row); m != nil {
			row, remark = row[:m[1]-1], tidy(row[m[1]:])
		}
		if row = bullet.ReplaceAllString(tidy(row), ""); strings.Trim(row, `-=_*,;|" `) == "" {
			if !r.heading(line, remark, true) && !r.excluding && saysOut.MatchString(remark) {
				r.doubt(line, remark)
			}
			continue
		}
		entries, err := r.hosts(row)
		switch {
		case err != nil && r.heading(line, row, false):
		case !r.excluding && (saysOut.MatchString(remark) || err != nil && (saysOut.MatchString(row) || negated.MatchString(row))):
			r.doubt(line, strings.TrimSpace(row+" "+remark))
		case err != nil:
			r.unusable(line, r.excluding && mayNameHost(row), err)
		default:
			r.keep(line, r.excluding, entries)
		}
	}
}

// mayNameHost tells a mistyped or short host from a sentence.
func mayNameHost(text string) bool { return hostLike.MatchString(text) || !strings.Contains(text, " ") }

// hosts reads all the hosts in a row or a cell, or none: a word that is no host
// may change the meaning of those beside it.
func (r *reader) hosts(text string) ([]scope.Entry, error) {
	if strings.Contains(text, " ") {
		text = spacedDash.ReplaceAllString(text, "$1-$2")
		text = spacedMask.ReplaceAllString(text, "$1/$2")
		text = spacedBits.ReplaceAllString(text, "$1/$2")
	}
	var all []scope.Entry
	for _, word := range strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || c == ';' || c == '|' }) {
		if word = strings.Trim(word, `,"'`); word == "" {
			continue
		}
		entries, err := r.host(word)
		// A comma is nmap's, within an octet, or else stands between hosts.
		if err != nil && strings.Contains(word, ",") {
			entries, err = r.hosts(strings.ReplaceAll(word, ",", ";"))
		}
		if err != nil {
			return nil, err
		}
		if all = append(all, entries...); len(all) > scope.MaxEntries {
			break
		}
	}
	return all, nil
}

func maskHostBits(word string) string {
	if p, err := netip.ParsePrefix(word); err == nil && p != p.Masked() {
		return p.Masked().String()
	}
	return word
}

// maxOctetRanges bounds what one word may stand for: *.*.*.1 is millions.
const maxOctetRanges = 1 << 16

// octetRanges reads nmap's 198.51.100.30,32,40-45 and 10.0.1-5.*.
func octetRanges(word string) ([]scope.Entry, bool) {
	parts := strings.Split(word, ".")
	if len(parts) != 4 {
		return nil, false
	}
	var octets [4][]byte
	for i, part := range parts {
		if octets[i] = octetValues(part); octets[i] == nil {
			return nil, false
		}
	}
	var runs [][2]byte
	for _, v := range octets[3] {
		if n := len(runs) - 1; n >= 0 && runs[n][1]+1 == v {
			runs[n][1] = v
		} else {
			runs = append(runs, [2]byte{v, v})
		}
	}
	if len(octets[0])*len(octets[1])*len(octets[2])*len(runs) > maxOctetRanges {
		return nil, false
	}
	var b netipx.IPSetBuilder
	for _, x := range octets[0] {
		for _, y := range octets[1] {
			for _, z := range octets[2] {
				for _, run := range runs {
					b.AddRange(netipx.IPRangeFrom(netip.AddrFrom4([4]byte{x, y, z, run[0]}), netip.AddrFrom4([4]byte{x, y, z, run[1]})))
				}
			}
		}
	}
	set, _ := b.IPSet() // errs only on invalid ranges
	var entries []scope.Entry
	for _, r := range set.Ranges() {
		e, err := scope.ParseEntry(r.String())
		if err != nil {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, true
}

// octetValues returns the sorted values of one octet, or nil if it is invalid.
func octetValues(text string) []byte {
	number := func(s string, absent int) int {
		if s == "" {
			return absent
		}
		n, err := strconv.Atoi(s)
		if err != nil || n > 255 || strconv.Itoa(n) != s {
			return -1
		}
		return n
	}
	var values []byte
	for item := range strings.SplitSeq(text, ",") {
		if item == "*" {
			item = "-"
		}
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		from, to := number(first, 0), number(last, 255)
		if item == "" || from < 0 || to < from || len(values) > 4096 {
			return nil
		}
		for v := from; v <= to; v++ {
			values = append(values, byte(v))
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
