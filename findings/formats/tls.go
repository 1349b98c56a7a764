package formats

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"engage/findings"
	"engage/findings/internal/bound"
)

// This file judges a TLS service in one way, whichever tool described it.

const (
	useModernTLS = "Offer only TLS 1.2 and 1.3."
	useAEAD      = "Offer only suites with ECDHE key exchange and AES-GCM or ChaCha20-Poly1305."
)

var oldProtocols = map[string]findings.Finding{
	"SSLv2": {
		Weakness: "ssl-2", Title: "SSL 2.0 is accepted", Severity: findings.High,
		Description: "SSL 2.0 is broken, and exposes every other service that shares this key.",
		Remediation: useModernTLS, CWEs: []string{"CWE-327"},
		References: []string{"https://www.rfc-editor.org/rfc/rfc6176"},
	},
	"SSLv3": {
		Title: "SSL 3.0 is accepted", Severity: findings.High, CVEs: []string{"CVE-2014-3566"},
		Description: "SSL 3.0 is broken: someone on the path can recover secrets, such as cookies, through its padding.",
		Remediation: useModernTLS, CWEs: []string{"CWE-327"},
		References: []string{"https://www.rfc-editor.org/rfc/rfc7568"},
	},
	"TLSv1.0": {
		Weakness: "tls-1.0", Title: "TLS 1.0 is accepted", Severity: findings.Medium,
		Description: "TLS 1.0 is deprecated. Its handshake rests on MD5 and SHA-1, and it has no authenticated ciphers.",
		Remediation: useModernTLS, CWEs: []string{"CWE-327"},
		References: []string{"https://www.rfc-editor.org/rfc/rfc8996"},
	},
	"TLSv1.1": {
		Weakness: "tls-1.1", Title: "TLS 1.1 is accepted", Severity: findings.Medium,
		Description: "TLS 1.1 is deprecated. Its handshake rests on MD5 and SHA-1, and it has no authenticated ciphers.",
		Remediation: useModernTLS, CWEs: []string{"CWE-327"},
		References: []string{"https://www.rfc-editor.org/rfc/rfc8996"},
	},
}

// weakSuites are matched against a suite as "NAME (KEY EXCHANGE) - GRADE". A
// name is IANA's or OpenSSL's, and only nmap gives a grade. A
// suite counts under the first that matches, so a grade is a finding only
// where no named weakness explains it.
var weakSuites = []struct {
	pattern *regexp.Regexp
	finding findings.Finding
}{
	{regexp.MustCompile(`_NULL_|_anon_|_EXPORT|_DES(?:40)?_|_RC2_|^TLS_SHA\d+_SHA|\bNULL-|^A(?:EC)?DH-|^EXP|\bDES-CBC-|\bRC2-`), findings.Finding{
		Weakness: "tls-broken-suites", Variant: "broken", Title: "TLS suites without effective protection are accepted", Severity: findings.High,
		Description: "These suites do not encrypt, do not authenticate the server, or use keys short enough to search.",
	}},
	{regexp.MustCompile(`_RC4_|\bRC4-`), rc4Suites},
	{regexp.MustCompile(`_3DES_|_IDEA_|DES-CBC3-|3DES-|\bIDEA-`), sweet32Suites},
	{regexp.MustCompile(`\(dh (?:\d{1,3}|1\d{3})\)`), findings.Finding{
		Weakness: "tls-small-group", Variant: "dh", Title: "TLS uses a Diffie-Hellman group under 2048 bits", Severity: findings.Medium,
		Description: "A well-funded attacker can break a key exchange in a group this small, and read the session.",
	}},
	{regexp.MustCompile(` - [EF]$`), findings.Finding{
		Variant: "grade-e-f", Title: "TLS suites graded E or F are accepted", Severity: findings.High,
		Description: "Nmap gives these grades for a very weak key exchange, cipher or certificate signature.",
	}},
	{regexp.MustCompile(` - [CD]$`), findings.Finding{
		Variant: "grade-c-d", Title: "TLS suites graded C or D are accepted", Severity: findings.Medium,
		Description: "Nmap gives these grades for a weak key exchange or cipher.",
	}},
}

var rc4Suites = findings.Finding{
	Variant: "rc4", Title: "TLS suites with RC4 are accepted", Severity: findings.Medium,
	Description: "RC4's key stream is biased, so a secret that is sent many times can be recovered from the traffic.",
	CVEs:        []string{"CVE-2013-2566", "CVE-2015-2808"}, References: []string{"https://www.rfc-editor.org/rfc/rfc7465"},
	Remediation: useAEAD, CWEs: []string{"CWE-327"},
}

var sweet32Suites = findings.Finding{
	Variant: "sweet32", Title: "TLS suites with 64-bit blocks are accepted (Sweet32)", Severity: findings.Medium,
	Description: "The blocks of 3DES and IDEA collide on a long connection, which leaks plain text.",
	CVEs:        []string{"CVE-2016-2183"},
	Remediation: useAEAD, CWEs: []string{"CWE-327"},
}

// tlsFlaws are the faults that a tool tests for by name.
var tlsFlaws = map[string]findings.Finding{
	"heartbleed": {
		Title: "TLS service leaks its memory (Heartbleed)", Severity: findings.High, CVEs: []string{"CVE-2014-0160"},
		Description: "Anyone can read pieces of the server's memory, which may hold keys, passwords and sessions.",
		Remediation: "Update OpenSSL, and then replace the key and the secrets that passed through the service.",
	},
	"ccs-injection": {
		Title: "TLS service accepts an early ChangeCipherSpec", Severity: findings.High, CVEs: []string{"CVE-2014-0224"},
		Description: "Someone on the path can force weak keys, and read the session.", Remediation: "Update OpenSSL.",
	},
	"robot": {
		Weakness: "tls-robot", Title: "TLS service is an RSA padding oracle (ROBOT)", Severity: findings.High, CWEs: []string{"CWE-203"},
		Description: "Its answers let someone decrypt recorded sessions that used RSA key exchange.", Remediation: useAEAD,
	},
	"compression": {
		Title: "TLS compression is on (CRIME)", Severity: findings.Low, CVEs: []string{"CVE-2012-4929"},
		Description: "The length of compressed records can give away secrets, such as cookies.", Remediation: "Turn TLS compression off.",
	},
	"renegotiation": {
		Title: "TLS renegotiation is not secured", Severity: findings.Medium, CVEs: []string{"CVE-2009-3555"},
		Description: "Someone on the path can put data in front of a client's.", Remediation: "Update the TLS library, or turn renegotiation off.",
	},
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
			f.Remediation, f.CWEs, f.Evidence = useAEAD, []string{"CWE-327"}, strings.Join(suites, "\n")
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
