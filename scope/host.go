package scope

import (
	"fmt"
	"math/bits"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go4.org/netipx"
	"golang.org/x/net/idna"
)

// trim removes spaces of every kind, and the invisible marks that come along
// when text is copied from a document.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || r > 0x7f && unicode.Is(unicode.Cf, r) })
}

// dashes undoes what word processors do to a hyphen.
var dashes = strings.NewReplacer("\u2010", "-", "\u2011", "-", "\u2012", "-", "\u2013", "-", "\u2014", "-", "\u2212", "-")

// ParseEntry reads a host in any form that a scope file accepts. Ports is nil
// unless the text names one, as a URL does.
func ParseEntry(text string) (Entry, error) {
	e, f := parseHost(text)
	if f != nil {
		return Entry{}, f
	}
	return e, nil
}

func parseHost(text string) (Entry, *flaw) {
	text = trim(text)
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return rangeEntry(addr.Unmap(), addr.Unmap()), nil
	}
	switch {
	case text == "":
		return Entry{}, &flaw{"the host is empty", "write an address, a range or a name"}
	case len(text) > 2048:
		return Entry{}, &flaw{quote(text) + " is too long for a host", "write one host for each entry"}
	case strings.Contains(text, "://"):
		return parseURL(text)
	}
	if m := withPort.FindStringSubmatch(text); m != nil {
		return hostAndPort(m[1]+m[2], m[3])
	}
	return parseBareHost(text)
}

var (
	withPort = regexp.MustCompile(`^(?:\[([^\]]*:[^\]]*)\]|([^:]*\.[^:]*)):(\d+)$`)
	// Text that was meant as addresses must not pass as a name: an exclusion
	// of "192.0.2.l0" would exclude nothing.
	addressLike = regexp.MustCompile(`:|^[\d.*/\s,-]+$|^(\d+\.\d+\.\d+\.[^.]*){1,2}$|^\d+\.\d+\.\d+\.\d+[\s/,;]|^\d+(\.(\d+|[xX]+)){3}$`)
	leadingZero = regexp.MustCompile(`(^|[.:\s-])0\d+\.|\.0\d`)
	starred     = regexp.MustCompile(`^((?:\d+\.){1,3})\*(?:\.\*){0,2}$`)
	schemePorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ssh": "22"}
)

func parseBareHost(text string) (Entry, *flaw) {
	text = dashes.Replace(text)
	if addressLike.MatchString(text) {
		first, last, f := parseRange(text)
		if f != nil {
			return Entry{}, f
		}
		return rangeEntry(first, last), nil
	}
	domain, wildcard := strings.CutPrefix(text, "*.")
	name, f := parseName(domain)
	switch {
	case f != nil:
		return Entry{}, f
	case name == "localhost" || strings.HasSuffix(name, ".localhost"):
		return Entry{}, &flaw{quote(text) + " is loopback, which is never in scope", "write the address by which others reach the host"}
	case wildcard:
		return Entry{Host: "*." + name}, nil
	case !strings.Contains(name, "."):
		return Entry{}, &flaw{quote(text) + " is neither an address nor a full name", "add its domain: guests have no search list"}
	}
	return Entry{Host: name}, nil
}

func parseURL(text string) (Entry, *flaw) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) {
		return Entry{}, &flaw{quote(text) + " is not a valid URL", "write the host alone, and its ports under ports"}
	}
	if u.User != nil {
		return Entry{}, &flaw{"the URL for " + quote(u.Host) + " has a user name, which hides its host and may hold a password", "remove the part before the @"}
	}
	port := u.Port()
	if port == "" {
		port = schemePorts[u.Scheme]
	}
	if port == "" || u.Scheme == "udp" {
		return Entry{}, &flaw{"the TCP port of " + quote(text) + " is not known", "write the host alone, and its ports under ports"}
	}
	return hostAndPort(u.Hostname(), port)
}

func hostAndPort(host, port string) (Entry, *flaw) {
	e, f := parseBareHost(host)
	switch {
	case f != nil:
	case e.First != e.Last:
		f = &flaw{"the range " + e.Host + " has a port after it", "write it as {host: " + e.Host + ", ports: [...]}"}
	default:
		e.Ports, f = parsePorts(port, TCP)
	}
	return e, f
}

func rangeEntry(first, last netip.Addr) Entry {
	return Entry{Host: rangeString(first, last), First: first, Last: last}
}

// rangeString returns the shortest of an address, a prefix and FIRST-LAST.
func rangeString(first, last netip.Addr) string {
	if first == last {
		return first.String()
	}
	if p, ok := netipx.IPRangeFrom(first, last).Prefix(); ok {
		return p.String()
	}
	return first.String() + "-" + last.String()
}

func parseRange(text string) (first, last netip.Addr, f *flaw) {
	if m := starred.FindStringSubmatch(text); m != nil && strings.Count(text, ".") == 3 {
		text = fmt.Sprintf("%s/%d", strings.ReplaceAll(text, "*", "0"), 8*strings.Count(m[1], "."))
	}
	if addr, mask, ok := strings.Cut(text, "/"); ok {
		return parsePrefix(text, trim(addr), trim(mask))
	}
	from, to, ok := strings.Cut(text, "-")
	if first, f = parseAddr(trim(from), text); f != nil || !ok {
		return first.Unmap(), first.Unmap(), f
	}
	first, to = first.Unmap(), trim(to)
	if first.Is4() && !strings.ContainsAny(to, ".:") {
		written := first.String()
		to = written[:strings.LastIndexByte(written, '.')+1] + to
	}
	last, f = parseAddr(to, text)
	switch last = last.Unmap(); {
	case f != nil:
	case first.Is4() != last.Is4():
		f = &flaw{"the range " + quote(text) + " mixes IPv4 and IPv6", "write one entry for each family"}
	case last.Less(first):
		f = &flaw{"the range " + quote(text) + " runs backwards", "write the lower address first"}
	}
	return first, last, f
}

func parsePrefix(whole, addrText, mask string) (first, last netip.Addr, f *flaw) {
	addr, f := parseAddr(addrText, whole)
	if f != nil {
		return first, last, f
	}
	length := -1
	if n, ok := parsePort(mask); ok {
		length = int(n)
	} else if m, err := netip.ParseAddr(mask); err == nil && m.Is4() && addr.Is4() {
		b := m.As4()
		v := uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8 | uint32(b[3])
		if bits.LeadingZeros32(^v) == bits.OnesCount32(v) {
			length = bits.OnesCount32(v)
		}
	}
	if addr.Is4In6() && length >= 96 {
		addr, length = addr.Unmap(), length-96
	}
	p, err := addr.Prefix(length)
	switch {
	case err != nil:
		f = &flaw{quote(whole) + " has no valid prefix length or netmask", fmt.Sprintf("write a length from 0 to %d after the slash", addr.BitLen())}
	case p.Addr() != addr:
		f = &flaw{quote(whole) + " can be read two ways", fmt.Sprintf("write %s for the network, or %s for the one host", p, addr)}
	default:
		first, last = addr, netipx.PrefixLastIP(p)
	}
	return first, last, f
}

// parseAddr reads one address, a part of the entry whole.
func parseAddr(text, whole string) (netip.Addr, *flaw) {
	addr, err := netip.ParseAddr(text)
	switch {
	case err == nil && addr.Zone() == "":
		return addr, nil
	case err == nil:
		return addr, &flaw{quote(whole) + " names an interface", "remove the % and what follows; the uplink chooses the interface"}
	case leadingZero.MatchString(text):
		return addr, &flaw{quote(whole) + " has a leading zero, which some tools read as octal", bothReadings(text)}
	}
	return addr, &flaw{quote(whole) + " is not an address or a range", "write one for each entry, as in 192.0.2.7, 192.0.2.0/24 or 192.0.2.10-192.0.2.20"}
}

// bothReadings offers an address with leading zeros as decimal and as octal.
func bothReadings(text string) string {
	read := func(base int) string {
		octets := strings.Split(text, ".")
		for i, octet := range octets {
			n, err := strconv.ParseUint(octet, base, 8)
			if err != nil || len(octets) != 4 {
				return ""
			}
			octets[i] = strconv.FormatUint(n, 10)
		}
		return strings.Join(octets, ".")
	}
	decimal, octal := read(10), read(0)
	switch {
	case decimal == "":
		return "write it without leading zeros"
	case octal == "" || octal == decimal:
		return "write " + decimal
	}
	return "write " + decimal + " if it is decimal, or " + octal + " if it is octal"
}

// Underscores are outside IDNA's rules, but real in service and Windows names.
var idnaProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())

// NormalName returns the one form in which names are compared: lowercase ASCII
// labels with no final dot. It reports false for what is not a name.
func NormalName(name string) (string, bool) {
	normal, f := parseName(name)
	return normal, f == nil
}

func parseName(text string) (string, *flaw) {
	bad := func(why, fix string) (string, *flaw) {
		return "", &flaw{quote(text) + " is not a host name: " + why, fix}
	}
	if len(text) > 1024 {
		return bad("it is too long", "keep it to 253 characters")
	}
	name, err := idnaProfile.ToASCII(text)
	// The library encodes some text that it will not read back, such as invalid UTF-8.
	if err == nil && name != text {
		_, err = idnaProfile.ToASCII(name)
	}
	name = strings.TrimSuffix(name, ".")
	odd := strings.IndexFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
	})
	switch {
	case strings.Contains(text, "*"):
		return bad("a star stands only for whole labels at the front", `write it as in "*.example.com"`)
	case strings.Contains(text, "/"):
		return bad("it has a slash", "write the name alone, or a whole URL")
	case err != nil || odd >= 0:
		return bad("it has a character that names cannot have", "write one host for each entry, and put remarks after a # or under reason")
	case len(name) > 253:
		return bad("it is too long", "keep it to 253 characters")
	case strings.HasPrefix(name, "."):
		return bad("it starts with a dot", "write "+quote(name[1:])+" for the one name, or "+quote("*"+name)+" for those below it")
	}
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || label[0] == '-' || label[len(label)-1] == '-' {
			return bad("a label is empty, too long, or has a hyphen at one end", "check the spelling")
		}
	}
	// Resolvers read 0x7f.1 and its like as addresses.
	if label[0] >= '0' && label[0] <= '9' {
		return bad("its last label starts with a digit", "write an address as four decimal numbers")
	}
	return name, nil
}
