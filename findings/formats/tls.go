package formats

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
	"engage/findings/library"
)

// This file judges a TLS service in one way, whichever tool described it.

var oldProtocols = map[string]findings.Finding{
	"SSLv2":   weakness("ssl-2", "ssl-2"),
	"SSLv3":   library.Check("ssl-3"),
	"TLSv1.0": weakness("tls-1.0", "tls-1.0"),
	"TLSv1.1": weakness("tls-1.1", "tls-1.1"),
}

// weakSuites are matched against a suite as "NAME (KEY EXCHANGE) - GRADE". A
// name is IANA's or OpenSSL's, and only nmap gives a grade. A
// suite counts under the first that matches, so a grade is a finding only
// where no named weakness explains it.
var weakSuites = []struct {
	pattern *regexp.Regexp
	finding findings.Finding
}{
	{regexp.MustCompile(`_NULL_|_anon_|_EXPORT|_DES(?:40)?_|_RC2_|^TLS_SHA\d+_SHA|\bNULL-|^A(?:EC)?DH-|^EXP|\bDES-CBC-|\bRC2-`), asVariant("broken", weakness("tls-broken-suites", "tls-broken-suites"))},
	{regexp.MustCompile(`_RC4_|\bRC4-`), rc4Suites},
	{regexp.MustCompile(`_3DES_|_IDEA_|DES-CBC3-|3DES-|\bIDEA-`), sweet32Suites},
	{regexp.MustCompile(`\(dh (?:\d{1,3}|1\d{3})\)`), asVariant("dh", weakness("tls-small-group", "tls-small-group"))},
	{regexp.MustCompile(` - [EF]$`), asVariant("grade-e-f", library.Check("tls-grade-e-f"))},
	{regexp.MustCompile(` - [CD]$`), asVariant("grade-c-d", library.Check("tls-grade-c-d"))},
}

var (
	rc4Suites     = asVariant("rc4", library.Check("tls-rc4"))
	sweet32Suites = asVariant("sweet32", library.Check("tls-sweet32"))
)

// tlsFlaws are the faults that a tool tests for by name.
var tlsFlaws = map[string]findings.Finding{
	"heartbleed":    library.Check("heartbleed"),
	"ccs-injection": library.Check("tls-ccs-injection"),
	"robot":         weakness("tls-robot", "tls-robot"),
	"compression":   library.Check("tls-compression"),
	"renegotiation": library.Check("tls-renegotiation"),
}

// A tlsService is what a scanner saw of one service.
type tlsService struct {
	asset        findings.Asset
	answered     bool
	protocols    map[string]bool // those that were tried, and whether each was accepted
	suites       [][2]string     // those accepted, each after its protocol
	flaws        map[string]bool // those of tlsFlaws that were tested
	certificates []certificate
}

func (t *tlsService) accept(protocol, suite string, dhBits int) {
	if dhBits > 0 {
		suite += " (dh " + strconv.Itoa(dhBits) + ")"
	}
	t.protocols[protocol], t.suites = true, append(t.suites, [2]string{protocol, suite})
}

func (t *tlsService) oldProtocols() (found []findings.Finding) {
	for _, name := range slices.Sorted(maps.Keys(oldProtocols)) {
		var suites []string
		for _, s := range t.suites {
			if s[0] == name {
				suites = append(suites, s[1])
			}
		}
		f := oldProtocols[name]
		f.Variant, f.Evidence = name, "The service completed a "+name+" negotiation"+labelled(" with:\n", strings.Join(suites, "\n"), bound.Evidence)
		if len(suites) > 0 || t.protocols[name] {
			found = append(found, f)
		}
	}
	return found
}

func (t *tlsService) weakSuites() (found []findings.Finding) {
	weak := make([][]string, len(weakSuites))
	for _, s := range t.suites {
		for i, class := range weakSuites {
			if class.pattern.MatchString(s[1]) {
				weak[i] = append(weak[i], s[0]+": "+s[1])
				break
			}
		}
	}
	for i, suites := range weak {
		if f := weakSuites[i].finding; len(suites) > 0 {
			f.Evidence = strings.Join(suites, "\n")
			found = append(found, f)
		}
	}
	return found
}

// tls hands over a service, its weaknesses, and the protocols and flaws that were
// ruled out. A service that accepted nothing may only have been unreachable.
func (p *parser) tls(t tlsService) {
	answered := t.answered || len(t.certificates) > 0 || slices.Contains(slices.Collect(maps.Values(t.protocols)), true)
	if answered {
		p.gather(findings.Service{Asset: t.asset, TLS: true})
	}
	hand := func(check string, f findings.Finding) {
		f.Asset, f.Check = t.asset, check
		p.finding(f)
	}
	for _, f := range t.oldProtocols() {
		hand(f.Variant, f)
	}
	for _, f := range t.weakSuites() {
		hand("suites", f)
	}
	for _, name := range slices.Sorted(maps.Keys(t.flaws)) {
		if f := tlsFlaws[name]; t.flaws[name] {
			f.Evidence = "The scanner's test for " + name + " found the service vulnerable."
			hand(name, f)
		}
	}
	for _, c := range t.certificates {
		p.certificate(t.asset, c)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(t.protocols)), slices.Sorted(maps.Keys(t.flaws))) {
		if answered {
			p.check(findings.Check{Asset: t.asset, ID: name})
		}
	}
}
