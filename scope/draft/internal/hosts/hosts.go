// Package hosts finds the hosts and ports in text as people type it.
package hosts

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/scope"
)

// A Host is one word that was meant as a host. It has Entries, a Pattern or neither.
type Host struct {
	Text string
	// Before is the text between the previous host, or the start, and this one.
	// After is what follows the last host of a text.
	Before, After string
	// Entries have nil Ports unless the word gives some.
	Entries []scope.Entry
	// Site is set for a web site, and Path if the word means only a part of it.
	Site bool
	Path string
	// Pattern is a name with stars that no scope can hold, such as dev*.example.com.
	Pattern string
	// Network is the network around a word such as 192.0.2.133/29.
	Network *scope.Entry
	// Err says why there are no Entries.
	Err error
}

// WebPorts are those of a site that names none.
var WebPorts = scope.Ports{{Proto: scope.TCP, From: 80, To: 80}, {Proto: scope.TCP, From: 443, To: 443}}

const dotted = `\d+\.\d+\.\d+\.\d+`

var (
	// These join what is one host although it has spaces.
	spacedRange = regexp.MustCompile(`(?i)(` + dotted + `)(?: ?(?:[-–—~]|\.\.+) ?| (?:to|through|thru|bis|à|hasta|até|tot|t/m) )\.?(` + dotted + `|\d{1,3}(?:$|[ ,;)]))`)
	spacedMask  = regexp.MustCompile(`(?i)(\d)(?: ?/ ?|[ ,;]+(?:(?:net)?mask )?)(255\.\d+\.\d+\.\d+)`)
	spacedBits  = regexp.MustCompile(`(\d)(?:[ ,;]+/ ?|/ )(\d{1,3}(?:$|[^\d.]))`)
	defanged    = strings.NewReplacer("[.]", ".", "(.)", ".", "hxxp", "http", `\*`, "*", "。", ".", "、", ", ")

	// A word is nmap's octets with their commas, an IPv6 address in brackets, or
	// whatever lies between separators.
	word     = regexp.MustCompile(`[\d*-]+(?:\.[\d*-]+(?:,[\d-]+)*){3}(?:$|\s)|(?:\w+://)?\[[[:xdigit:]:.]*:[[:xdigit:]:.]*\][^\s,;|)]*|[^\s,;|()\[\]"<>“”«»（）` + "`" + `]+`)
	labelled = regexp.MustCompile(`^\pL[\pL-]{4,}[:=]|^(?i:ip|url|host|oos)[:=]`)

	addressLike = regexp.MustCompile(`^[\d*][\w*,-]*\.[\w*,-]+\.[\w*,-]+\.\S|^[[:xdigit:]:]*::|^(?:[[:xdigit:]]{1,4}:){6}|^[[:xdigit:]]{4}:[[:xdigit:]]+:|^\[.*:|^\d{2,3}\.\d{1,3}\.\d{1,3}(?:$|[/.])`)
	nameLike    = regexp.MustCompile(`^[^/]*[\pL\d*}]\.+(?:\pL{2}|xn--|\*(?:$|/))|^\w+://`)
	notAHost    = regexp.MustCompile(`(?i)^[^/]*@|^[^/]*\.(?:txt|csv|xlsx?|docx?|pdf|json|xml|ya?ml|js|exe|apk|ipa|php|html?)$|^(?:asp|vb|ado)\.net$|^\d\d?\.\d\d?\.(?:20)?\d\d$`)
	crossed     = regexp.MustCompile(`^\d+\.\d+\.(?:\d+|[xX]+)\.[xX]+$`)
	patterned   = regexp.MustCompile(`^[a-z0-9*._-]+$`)
	placeholder = regexp.MustCompile(`\{[^}]*\}|%\w+%|\*+`)
	angled      = regexp.MustCompile(`<[\w -]+>([.-][\w<{])`)
	portAtEnd   = regexp.MustCompile(`:\d+$`)
	portAndType = regexp.MustCompile(`(?i)^([^/]+):(\d+(?:-\d+)?(?:/(?:tcp|udp))?)$`)
)

// Find returns the hosts in a text, and what follows the last.
func Find(text string) (found []Host, after string) {
	if !mayHoldHost(text) {
		return nil, text
	}
	if isPlain(text) {
		return []Host{Parse(text)}, ""
	}
	if strings.Contains(text, ">") {
		text = angled.ReplaceAllString(text, "{any}$1")
	}
	if strings.ContainsAny(text, "|{(") {
		text = writeOut(text)
	}
	if text = defanged.Replace(text); strings.ContainsAny(text, " ,;~") {
		text = spacedRange.ReplaceAllString(text, "$1-$2")
		text = spacedMask.ReplaceAllString(text, "$1/$2")
		text = spacedBits.ReplaceAllString(text, "$1/$2")
	}
	done := 0
	for _, at := range word.FindAllStringIndex(text, -1) {
		if start, end := bounds(text, at[0], at[1]); Like(text[start:end]) {
			h := Parse(text[start:end])
			h.Before, done = text[done:start], end
			found = append(found, h)
		}
	}
	if len(found) > 0 {
		found[len(found)-1].After = text[done:]
	}
	return found, text[done:]
}

var plainName = regexp.MustCompile(`^(?:[a-z0-9-]+\.)+(?:com|net|org|example)$`)

// mayHoldHost spares prose the search: a host has a dot or a colon with no space after it.
func mayHoldHost(text string) bool {
	for i := range len(text) - 1 {
		if (text[i] == '.' || text[i] == ':') && text[i+1] != ' ' {
			return true
		}
	}
	return strings.Contains(text, "。")
}

// isPlain spares most cells of a long list the search.
func isPlain(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || len(text) > 7 && plainName.MatchString(text)
}

// In reports whether [Find] finds a host in the text.
func In(text string) bool {
	if !mayHoldHost(text) {
		return false
	}
	if isPlain(text) {
		return true
	}
	found, _ := Find(text)
	return len(found) > 0
}

// Without returns the hosts in a text, and the text without them.
func Without(text string) (found []Host, rest string) {
	found, after := Find(text)
	var b strings.Builder
	for _, h := range found {
		b.WriteString(h.Before + " ")
	}
	return found, strings.TrimSpace(b.String() + after)
}

var (
	addressAndNumber = regexp.MustCompile(`^` + dotted + `(?:,\d+|(?:,(?:2[1235]|53|80|110|13[59]|143|161))+)$`)
	addressAndLength = regexp.MustCompile(`^` + dotted + `,(?:[89]|[12]\d|3[01])$`)
)

// MayBeTwoCells reports whether nmap's 192.0.2.5,80 may as well be an address and its port.
func (h Host) MayBeTwoCells() bool { return len(h.Entries) > 0 && addressAndNumber.MatchString(h.Text) }

// MayHaveLength reports whether nmap's 192.0.2.64,26 may as well be a network.
func (h Host) MayHaveLength() bool { return addressAndLength.MatchString(h.Text) }

// IsAppID reports whether a word is such as com.example.app.
func IsAppID(word string) bool {
	return !strings.Contains(word, "/") && (strings.HasPrefix(word, "com.") || strings.HasPrefix(word, "org."))
}

// Bare returns entries without their ports.
func Bare(entries []scope.Entry) []scope.Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Ports = nil
	}
	return entries
}

// bounds leaves out the punctuation and marks around a word.
func bounds(text string, start, end int) (int, int) {
	w := strings.TrimLeft(text[start+len(labelled.FindString(text[start:end])):end], "'‘!~+-–•#")
	if strings.HasPrefix(w, "//") && !strings.HasPrefix(text[start:], "//") {
		w = text[start:end] // what looked like a label is a scheme
	}
	if strings.HasPrefix(w, "**") {
		w = strings.TrimLeft(w, "*")
	}
	start = end - len(w)
	if before, _, ok := strings.Cut(w, "#"); ok && !strings.Contains(before, "/") {
		w = before
	}
	w = strings.TrimRight(w, " .'’!?~†‡")
	if !strings.HasSuffix(w, "::") {
		w = strings.TrimRight(w, ":")
	}
	if !strings.HasSuffix(w, ".*") && !strings.Contains(w, "/") {
		w = strings.TrimRight(w, "*")
	}
	return start, start + len(w)
}

// Like reports whether a word was meant as a host, be it mistyped.
func Like(word string) bool {
	return strings.ContainsAny(word, ".:") && (addressLike.MatchString(word) || nameLike.MatchString(word)) && !notAHost.MatchString(word)
}

// Parse reads one word: a host as a scope has it, or as nmap or a browser does.
func Parse(word string) Host {
	h := Host{Text: word}
	if crossed.MatchString(word) {
		word = strings.NewReplacer("xxx", "*", "XXX", "*", "x", "*", "X", "*").Replace(word)
	}
	scheme, rest, isURL := strings.Cut(word, "://")
	if !isURL {
		scheme, rest = "", word
	}
	e, err := scope.ParseEntry(word)
	if err == nil && !isURL {
		h.Entries = []scope.Entry{e}
		return h
	}
	if entries, ok := octetRanges(word); ok {
		h.Entries = entries
		return h
	}
	if p, bad := netip.ParsePrefix(withLength(word)); bad == nil {
		if network, bad := scope.ParseEntry(p.Masked().String()); bad == nil {
			h.Network, h.Err = &network, fmt.Errorf("%w, or pass --nmap for nmap's reading", err)
			return h
		}
	}
	if m := portAndType.FindStringSubmatch(word); m != nil {
		if e, bad := scope.ParseEntry(m[1]); bad == nil && e.Ports.UnmarshalText([]byte(m[2])) == nil {
			h.Entries = []scope.Entry{e}
			return h
		}
	}
	h.Err = err
	h.readSite(strings.ToLower(scheme), rest)
	return h
}

// withLength writes the netmask of a word as a prefix length.
func withLength(word string) string {
	addr, mask, _ := strings.Cut(word, "/")
	if ones, bits := net.IPMask(net.ParseIP(mask).To4()).Size(); bits > 0 {
		return addr + "/" + strconv.Itoa(ones)
	}
	return word
}

var prefixLength = regexp.MustCompile(`^(?:/\d{1,3})+$|^/` + dotted + `$`)

// readSite reads a URL, whose scheme may be missing, or a pattern.
func (h *Host) readSite(scheme, rest string) {
	host, path := rest, ""
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		host, path = rest[:i], rest[i:]
	}
	if scheme == "" && prefixLength.MatchString(path) {
		return // nmap's name/30, or a mistyped network
	}
	anyScheme := scheme == "" && path != "" || scheme == "*" || scheme == "http*"
	h.Site = anyScheme || scheme == "http" || scheme == "https" || scheme == "ws" || scheme == "wss"
	if path = strings.TrimRight(path, "*"); path != "/" && !strings.HasPrefix(path, "/#") {
		h.Path = path
	}
	text := host
	if scheme != "" && !anyScheme {
		text = scheme + "://" + host
	}
	e, err := scope.ParseEntry(text)
	if err == nil {
		if e.Ports == nil {
			e.Ports = WebPorts
		}
		h.Entries, h.Err = []scope.Entry{e}, nil
		return
	}
	pattern := placeholder.ReplaceAllString(strings.ToLower(portAtEnd.ReplaceAllString(host, "")), "*")
	if strings.HasPrefix(pattern, ".") {
		pattern = "*" + pattern
	}
	switch _, bad := scope.ParseEntry(host); {
	case bad == nil:
		h.Pattern = pattern // of a scheme whose port is not known
	case strings.Contains(pattern, "*") && patterned.MatchString(pattern) && strings.ContainsAny(pattern, "abcdefghijklmnopqrstuvwxyz"):
		h.Pattern = pattern
	}
	if h.Err == nil || h.Site {
		h.Err = err
	}
}
