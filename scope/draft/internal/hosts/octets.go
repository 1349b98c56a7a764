package hosts

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"engage/scope"
)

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
